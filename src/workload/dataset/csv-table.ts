import { CsvError, Parser } from 'csv-parse';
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

function lineBreaks(cell: string): number {
  let breaks = 0;
  for (let at = cell.indexOf('\n'); at !== -1; at = cell.indexOf('\n', at + 1)) breaks++;
  return breaks;
}

function rowOf(cells: readonly string[], header: readonly string[]): unknown {
  if (cells.length > header.length && cells.slice(header.length).some((cell) => cell !== '')) {
    const counts = `${cells.length} cells where the header has ${header.length}`;
    return new BadRow(`it has ${counts}; a value that holds the delimiter needs quotes`);
  }
  const row: Record<string, string> = {};
  for (const [column, name] of header.entries()) {
    if (name !== '') row[name] = cells[column] ?? '';
  }
  return row;
}

function explain(path: string, line: number, error: unknown): unknown {
  if (!(error instanceof CsvError)) return error;
  if (error.code === 'CSV_MAX_RECORD_SIZE') return rowTooLarge(path, line);
  const isUnclosed = error.code === 'CSV_QUOTE_NOT_CLOSED';
  return badDataset(path, {
    problem: `${isUnclosed ? 'has a quote that is never closed' : 'is not valid CSV'}, on line ${line}`,
    fix: 'Close the quote, and double any quote inside a value.',
  });
}

async function* csvRows(file: DatasetFile, layout: CsvLayout): AsyncGenerator<RawRow[]> {
  const { header, above, delimiter } = layout;
  const parser = new Parser({ ...csvOptions(delimiter), max_record_size: MAX_ROW_BYTES });
  let batch: RawRow[] = [];
  let records = 0;
  let nextLine = 1;

  parser.on('data', (raw: string[]) => {
    const line = nextLine++;
    const cells = raw.map((cell) => {
      const text = cell.includes('\r') ? cell.replace(/\r\n?/g, '\n') : cell;
      nextLine += lineBreaks(text);
      return text.trim();
    });
    // Concatenated files repeat their header.
    const isData = cells.some((cell, column) => cell !== '' && cell !== header[column]);
    if (records++ > above && isData) batch.push({ line, value: rowOf(cells, header) });
  });
  const ended = new Promise((resolve) => parser.on('end', resolve).on('error', resolve));

  for await (const { bytes } of readText(file)) {
    const error = await new Promise((resolve) => parser.write(bytes, resolve));
    if (error) throw explain(file.path, nextLine, error);
    yield batch;
    batch = [];
  }
  parser.end();
  const error = await ended;
  if (error) throw explain(file.path, nextLine, error);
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
  const { decimalMark, above } = layout;
  return { decimalMark, titleLines: above, batches: csvRows(file, layout) };
}
