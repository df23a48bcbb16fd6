/** Detects a table's delimiter, header and decimal mark from a sample. */
import { parse } from 'csv-parse/sync';
import { columnRole, plainName } from './columns.js';
import type { DecimalMark } from './table.js';

const DELIMITERS = [',', ';', '\t', '|'];
const SAMPLE_RECORDS = 300;
const MAX_TITLE_RECORDS = 20;
/** A table of one column is parsed with a delimiter that does not occur in text. */
const NO_DELIMITER = '\x1f';

export interface CsvLayout {
  readonly delimiter: string;
  /** How many records precede the header. */
  readonly above: number;
  readonly header: readonly string[];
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

interface Candidate {
  readonly delimiter: string;
  readonly above: number;
  readonly header: string[];
  readonly rows: string[][];
  readonly known: number;
  /** The share of the following rows whose cell count is consistent with the header. */
  readonly regularity: number;
}

function candidates(text: string, delimiter: string, column: string | null): Candidate[] {
  const records = sampleRecords(text, delimiter);
  const isKnown = (cell: string): boolean =>
    columnRole(cell) !== null || (column !== null && plainName(cell) === plainName(column));

  return records.slice(0, MAX_TITLE_RECORDS).flatMap((header, above) => {
    if (filled(header) === 0 || header.some((cell) => cell.length > 80)) return [];
    const rows = records.slice(above + 1).filter((cells) => filled(cells) > 0);
    const isRegular = (cells: string[]): boolean =>
      cells.length >= filled(header) && filled(cells) <= header.length;
    const regularity = rows.length === 0 ? 1 : rows.filter(isRegular).length / rows.length;
    // Prose can have "Question" or "time" between commas, but column names do not end in punctuation.
    const known = header.filter((cell) => isKnown(cell) && !/[.!?:]$/.test(cell)).length;
    return [{ delimiter, above, header, rows, known, regularity }];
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

/** The most likely layout; null if no line could be a header. */
export function findCsvLayout(text: string, column: string | null): CsvLayout | null {
  const [, declared] = /^"?sep=(.)"?\n/i.exec(text) ?? [];
  const all = (declared ? [declared] : DELIMITERS).flatMap((delimiter) =>
    candidates(text, delimiter, column),
  );
  const [best] = all.sort((one, other) => rank(other) - rank(one));
  if (best === undefined) return null;

  const { above, header, rows } = best;
  const isLone = header.length === 1;
  const isSentence = isLone && best.known === 0 && (above > 0 || !/^[\w-]+$/.test(header[0] ?? ''));
  if (isSentence) return null;
  return {
    delimiter: isLone ? NO_DELIMITER : best.delimiter,
    above,
    header,
    isSure: declared !== undefined || isCertainTable(best),
    decimalMark: findDecimalMark(header, rows, best.delimiter),
  };
}
