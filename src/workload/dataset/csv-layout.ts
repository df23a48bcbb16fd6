/** Detects a table's delimiter, header and decimal mark from a sample. */
import { parse } from 'csv-parse/sync';
import { columnRole, plainName } from './columns.js';
import { type DecimalMark, quoted } from './table.js';

const DELIMITERS = [',', ';', '\t', '|'];
const SAMPLE_RECORDS = 300;
const MAX_TITLE_RECORDS = 20;
/** A table of one column is parsed with a delimiter that does not occur in text. */
const NO_DELIMITER = '\x1f';

export interface CsvLayout {
  readonly delimiter: string;
  /** How many records precede the header; -1 if there is none. */
  readonly above: number;
  /** The header's cells as they stand. */
  readonly header: readonly string[];
  /** Why the header, or the lines above it, may be rows. */
  readonly doubt: string | null;
  /** Whether the sample is certainly a table, and not prose with commas. */
  readonly isSure: boolean;
  readonly decimalMark: DecimalMark | null;
}

export function csvOptions(delimiter: string): Record<string, unknown> {
  return {
    delimiter,
    record_delimiter: ['\r\n', '\n', '\r'],
    relax_column_count: true,
    relax_quotes: true,
    // The parser would trim tabs too, and so shift the columns after an empty cell.
    ltrim: delimiter !== '\t',
  };
}

function sampleRecords(text: string, delimiter: string): string[][] {
  const options = { ...csvOptions(delimiter), to: SAMPLE_RECORDS, skip_records_with_error: true };
  const records: string[][] = parse(text, options);
  return records.map((cells) => cells.map((cell) => cell.trim()));
}

function filled(cells: readonly string[]): number {
  return cells.filter((cell) => cell !== '').length;
}

function markShownBy(cell: string): DecimalMark | null {
  const decimal = /^-?(?:(?:0|\d{4,}|\d+[., ]\d{3})([.,])\d+|\d+([.,])(?:\d{1,2}|\d{4,}))$/.exec(
    cell,
  );
  const [, first, second] = decimal ?? [];
  const mark = first ?? second;
  // A mark that comes twice, as in 1.234.567, groups thousands.
  const isRepeated = mark !== undefined && cell.indexOf(mark) !== cell.lastIndexOf(mark);
  if (mark === undefined) return null;
  return (mark === ',') !== isRepeated ? ',' : '.';
}

/** Counts are integers, so the mark in 1,234 is a thousands separator and the other is decimal. */
function markShownByCount(cell: string): DecimalMark | null {
  const [, mark] = /^[1-9]\d{0,2}([.,])(?!000)\d{3}$/.exec(cell) ?? [];
  if (mark === undefined) return null;
  return mark === ',' ? '.' : ',';
}

function findDecimalMark(
  header: readonly string[],
  rows: readonly string[][],
  delimiter: string,
): DecimalMark | null {
  const roles = header.map(columnRole);
  const marks = new Set<DecimalMark | null>();
  for (const cells of rows) {
    for (const [column, cell] of cells.entries()) {
      const role = roles[column];
      if (role === 'inputTokens' || role === 'outputTokens') marks.add(markShownByCount(cell));
      if (role !== 'prompt' && role !== 'reply') marks.add(markShownBy(cell));
    }
  }
  marks.delete(null);
  if (marks.size > 0) return marks.size === 1 ? ([...marks][0] ?? null) : null;
  const hasComma = rows.some((cells) => cells.some((cell) => /^\d+,\d+$/.test(cell)));
  return delimiter === ',' && !hasComma ? '.' : null;
}

function isTitle(cells: readonly string[]): boolean {
  return filled(cells) > 0 && !/^sep=.?$/i.test(cells[0] ?? '');
}

interface Candidate {
  readonly delimiter: string;
  readonly above: number;
  readonly header: string[];
  readonly rows: string[][];
  /** The records above the header that hold text. */
  readonly titles: string[][];
  readonly known: number;
  /** The share of the following rows whose cell count is consistent with the header. */
  readonly regularity: number;
}

function candidates(text: string, delimiter: string, column: string | null): Candidate[] {
  const records = sampleRecords(text, delimiter);
  // Prose can have "Question" or "time" between commas, but column names do not end in punctuation.
  const isKnown = (cell: string): boolean =>
    (columnRole(cell) !== null && !/[.!?:]$/.test(cell)) ||
    (column !== null && plainName(cell) === plainName(column));

  return records.slice(0, MAX_TITLE_RECORDS).flatMap((header, above) => {
    if (filled(header) === 0 || header.some((cell) => cell.length > 80)) return [];
    const rows = records.slice(above + 1).filter((cells) => filled(cells) > 0);
    const isRegular = (cells: string[]): boolean =>
      cells.length >= filled(header) && filled(cells) <= header.length;
    const regularity = rows.length === 0 ? 1 : rows.filter(isRegular).length / rows.length;
    const known = header.filter(isKnown).length;
    const titles = records.slice(0, above).filter(isTitle);
    return [{ delimiter, above, header, rows, titles, known, regularity }];
  });
}

function rank({ known, header, regularity, above }: Candidate): number {
  const width = regularity >= 0.8 ? filled(header) : 0;
  return known * 1e6 + Math.min(width, 90) * 1e4 + (MAX_TITLE_RECORDS - above) * 100 + regularity;
}

function isCertainTable({ known, header, rows, regularity, above }: Candidate): boolean {
  const width = filled(header);
  if (above > 0 && rows.length === 0) return false;
  if (width === 1)
    return above <= 2 && ['prompt', 'messages'].includes(columnRole(header.join('')) ?? '');
  if (known * 2 > width) return true;
  const areNames = header.every(
    (cell) => /^[^.!?]{0,40}$/.test(cell) && cell.split(' ').length < 4,
  );
  if (known > 0) return regularity >= 0.8 && (areNames || rows.length >= 10);
  return above === 0 && areNames && regularity === 1 && rows.length >= 3;
}

function isNumeric(cell = ''): boolean {
  return /^[+-]?\d[\d.,:/ TZ+-]*$/.test(cell);
}

/** Whether a line without a known name can still be a header: it has no number and no sentence. */
function mayBeHeader({ header, rows }: Candidate): boolean {
  if (header.length === 1) return /^[\w-]+$/.test(header[0] ?? '') && !isNumeric(header[0]);
  const isName = (cell: string): boolean => !isNumeric(cell) && !/[.!?。？！]$/.test(cell);
  const isShort = (cell: string): boolean => cell.split(' ').length < 4;
  return header.every(isName) && (header.every(isShort) || headsNumbers(header, rows));
}

/** Whether some name stands above a column of numbers, so that its line is unlike the rows. */
function headsNumbers(header: readonly string[], rows: readonly string[][]): boolean {
  return header.some((name, at) => name !== '' && rows.every((cells) => isNumeric(cells[at])));
}

function doubtAbout({ header, rows, titles, known, above, delimiter }: Candidate): string | null {
  const line = `line ${above + 1}, ${quoted(header.join(delimiter))}`;
  const fix = 'add a first line that names the columns, such as "prompt".';
  // A title has fewer cells than the table has columns.
  const rowLike = titles.filter((cells) => filled(cells) >= filled(header));
  if (rowLike.length > 0 || (known === 0 && titles.length > 0)) {
    const first = quoted(titles[0]?.join(delimiter));
    return `The header was taken to be ${line}, and the lines above it, from ${first}, are not sent. If they are rows, ${fix}`;
  }
  if (known > 0 || headsNumbers(header, rows)) return null;
  return `The header was taken to be ${line}, which is not sent. If it is a row, ${fix}`;
}

/** Null unless the rows are all equally wide, or most of them are and have a column of numbers. */
function headerlessWidth(rows: readonly string[][]): number | null {
  const { length } = rows[Math.floor(rows.length / 2)] ?? [];
  const alike = rows.filter((cells) => cells.length === length);
  const hasNumbers = alike[0]?.some((_, at) => alike.every((cells) => isNumeric(cells[at])));
  const isTable = alike.length === rows.length || (hasNumbers && alike.length * 2 > rows.length);
  if (length < 2 || !isTable) return null;
  return Math.max(...alike.map((cells) => cells.findLastIndex((cell) => cell !== '') + 1));
}

/** The layout of a table that starts with a row; null if it is better read as lines of text. */
function headerlessLayout(text: string, delimiters: readonly string[]): CsvLayout | null {
  const layout = { above: -1, doubt: null, isSure: false };
  for (const delimiter of delimiters) {
    const rows = sampleRecords(text, delimiter).filter((cells) => filled(cells) > 0);
    const width = headerlessWidth(rows);
    if (width === null) continue;
    const header = Array<string>(width).fill('');
    return { ...layout, delimiter, header, decimalMark: findDecimalMark(header, rows, delimiter) };
  }
  const isQuoted = /^"/m.test(text);
  return isQuoted ? { ...layout, delimiter: NO_DELIMITER, header: [''], decimalMark: null } : null;
}

/** The most likely layout; null if the text is no table. */
export function findCsvLayout(text: string, column: string | null): CsvLayout | null {
  const [, declared] = /^"?sep=(.)"?\n/i.exec(text) ?? [];
  const delimiters = declared ? [declared] : DELIMITERS;
  const all = delimiters.flatMap((delimiter) => candidates(text, delimiter, column));
  const [best] = all.sort((one, other) => rank(other) - rank(one));
  if (best === undefined) return headerlessLayout(text, delimiters);

  const { above, header, rows, known, titles } = best;
  const isLone = header.length === 1;
  const isBelowRows = titles.some((cells) => filled(cells) >= filled(header));
  if (known === 0 && (isBelowRows || !mayBeHeader(best))) return headerlessLayout(text, delimiters);
  return {
    delimiter: isLone ? NO_DELIMITER : best.delimiter,
    above,
    header,
    doubt: doubtAbout(best),
    isSure: declared !== undefined || isCertainTable(best),
    decimalMark: findDecimalMark(header, rows, best.delimiter),
  };
}
