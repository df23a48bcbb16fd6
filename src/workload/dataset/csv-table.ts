import { CsvError, Parser } from 'csv-parse';
import type { UserError } from '../../core/errors.js';
import { type DatasetFile, readText } from './bytes.js';
import { columnRole, plainName } from './columns.js';
import { type CsvLayout, csvOptions } from './csv-layout.js';
import {
  BadRow,
  badDataset,
  MAX_ROW_BYTES,
  quoted,
  type RawRow,
  rowTooLarge,
  type Table,
} from './table.js';

const QUOTE_FIX = 'Close the quote, and double any quote inside a value.';

function lineBreaks(cell: string): number {
  let breaks = 0;
  for (let at = cell.indexOf('\n'); at !== -1; at = cell.indexOf('\n', at + 1)) breaks++;
  return breaks;
}

/** A column whose name is missing or taken is known by its number. */
function columnNames(header: readonly string[]): string[] {
  const names = header.map((name, at) =>
    name === '' || header.indexOf(name) !== at ? `column ${at + 1}` : name,
  );
  // pandas and R write their row numbers first, under no name.
  const hasIndex = header[0] === '' && Boolean(header[1]) && !header.includes('index');
  return hasIndex ? ['index', ...names.slice(1)] : names;
}

function rowOf(cells: readonly string[], names: readonly string[], layout: CsvLayout): unknown {
  if (cells.length > names.length && cells.slice(names.length).some((cell) => cell !== '')) {
    const counts = `${cells.length} cells where the table has ${names.length}`;
    return new BadRow(`it has ${counts}; a value that holds the delimiter needs quotes`);
  }
  const row: Record<string, string> = {};
  for (const [column, name] of names.entries()) {
    const cell = cells[column] ?? '';
    const isPadding = cell === '' && layout.above >= 0 && layout.header[column] === '';
    if (!isPadding) row[name] = cell;
  }
  return row;
}

/**
 * The parser lets a stray quote stand, as in `"Hi" he said`, and then keeps the opening one. If such
 * a cell spans lines or leaves a quote open, rows have been joined or split.
 */
function hasBrokenQuote(cell: string, raw: string): boolean {
  if (!cell.startsWith('"') || raw.includes(`"${cell.replaceAll('"', '""')}"`)) return false;
  return /[\r\n]/.test(cell) || cell.split('"').length % 2 === 0;
}

function unclosedQuote(path: string, line: number): UserError {
  return badDataset(path, {
    problem: `has a quote that is never closed, on line ${line}`,
    fix: QUOTE_FIX,
  });
}

function explain(path: string, line: number, error: unknown): unknown {
  if (!(error instanceof CsvError)) return error;
  if (error.code === 'CSV_MAX_RECORD_SIZE') return rowTooLarge(path, line);
  if (error.code === 'CSV_QUOTE_NOT_CLOSED') return unclosedQuote(path, line);
  return badDataset(path, { problem: `is not valid CSV, on line ${line}`, fix: QUOTE_FIX });
}

async function* csvRows(file: DatasetFile, layout: CsvLayout): AsyncGenerator<RawRow[]> {
  const { header, above, delimiter } = layout;
  const names = columnNames(header);
  const parser = new Parser({
    ...csvOptions(delimiter),
    raw: true,
    max_record_size: MAX_ROW_BYTES,
  });
  let batch: RawRow[] = [];
  let records = 0;
  let nextLine = 1;
  let brokenQuote: UserError | null = null;

  parser.on('data', ({ record, raw }: { record: string[]; raw: string }) => {
    const line = nextLine++;
    const cells = record.map((cell) => {
      if (hasBrokenQuote(cell, raw)) brokenQuote ??= unclosedQuote(file.path, nextLine - 1);
      const text = cell.includes('\r') ? cell.replace(/\r\n?/g, '\n') : cell;
      nextLine += lineBreaks(text);
      return text.trim();
    });
    // Concatenated files repeat their header.
    const isData = cells.some((cell, column) => cell !== '' && cell !== header[column]);
    if (records++ > above && isData) batch.push({ line, value: rowOf(cells, names, layout) });
  });
  const ended = new Promise((resolve) => parser.on('end', resolve).on('error', resolve));

  for await (const { bytes } of readText(file)) {
    const error = await new Promise((resolve) => parser.write(bytes, resolve));
    if (brokenQuote || error) throw brokenQuote ?? explain(file.path, nextLine, error);
    yield batch;
    batch = [];
  }
  parser.end();
  const error = await ended;
  if (brokenQuote || error) throw brokenQuote ?? explain(file.path, nextLine, error);
  yield batch;
}

export function csvTable(file: DatasetFile, layout: CsvLayout): Table {
  const names = layout.header.filter((name) => columnRole(name) !== null).map(plainName);
  const twice = names.find((name, at) => names.indexOf(name) !== at);
  if (twice !== undefined) {
    throw badDataset(file.path, {
      problem: `has two columns named ${quoted(twice)}, on line ${layout.above + 1}`,
      fix: 'Rename or remove one of them.',
    });
  }
  const { decimalMark, above, doubt } = layout;
  const titleLines = Math.max(0, above);
  return { decimalMark, titleLines, headerDoubt: doubt, batches: csvRows(file, layout) };
}
