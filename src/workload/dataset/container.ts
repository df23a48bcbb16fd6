/** Detects a dataset's file format from its content. The extension only breaks ties. */

import { tryParseJson } from '../../core/json.js';
import type { Container, DatasetSpec, SessionFormat } from '../../core/workload.js';
import { hasArrivals, hasSessionTimes, sessionFormatOf } from '../replay/formats.js';
import { BadRows } from './bad-rows.js';
import { type DatasetFile, notText, openDatasetFile, sampleText } from './bytes.js';
import { datasetFiles } from './folder.js';
import { jsonTable, textTable } from './json-table.js';
import { headerHint, isLog, type LogSettings } from './log-entry.js';
import { asLog } from './log-table.js';
import type { Row } from './row.js';
import { rowReader } from './row-reader.js';
import { badDataset, type Table } from './table.js';

const SAMPLE_LINES = 20;
/** Enough to get past a damaged start, and few enough to reject a wrong file quickly. */
const MAX_ROWS_TRIED = 1000;
const UNPACK = 'Unpack it. Only gzip is read directly.';
const FORMATS = 'Give JSON, JSONL, CSV, Parquet or plain text.';

const UNSUPPORTED_FORMATS: readonly (readonly [start: string, kind: string, fix: string])[] = [
  ['PK\x03\x04', 'a zip archive or an Excel workbook', 'Unpack it, or save the sheet as CSV.'],
  ['\xd0\xcf\x11\xe0', 'an Excel workbook', 'Save the sheet as CSV.'],
  ['\x28\xb5\x2f\xfd', 'compressed with Zstandard', UNPACK],
  ['\xfd7zXZ', 'compressed with xz', UNPACK],
  ['BZh91AY', 'compressed with bzip2', UNPACK],
  ['%PDF-', 'a PDF document', FORMATS],
  ['{\\rtf', 'a rich-text document', 'Save it as plain text.'],
  ['version https://git-lfs', 'a Git LFS pointer, not the data', 'Run git lfs pull.'],
];

/** The start of the file as text. Rejects a file in a format that is not read. */
async function checkedSample(file: DatasetFile): Promise<string> {
  const start = file.sample.toString('latin1', 0, 32);
  const [, kind, fix] = UNSUPPORTED_FORMATS.find(([magic]) => start.startsWith(magic)) ?? [];
  if (kind !== undefined) throw badDataset(file.path, { problem: `is ${kind}`, fix });

  const text = await sampleText(file);
  if (/^\s*<(!doctype html|html)/i.test(text)) {
    throw badDataset(file.path, { problem: 'is a web page', fix: 'Download the raw file.' });
  }
  if (text.includes('\0')) throw notText(file.path);
  if (text.trim() === '') throw badDataset(file.path, { problem: 'is empty', fix: FORMATS });
  return text;
}

function isJsonRow(line: string): boolean {
  return /^[[{]/.test(line) && tryParseJson(line) !== undefined;
}

function jsonContainer(text: string, extension: string): Container | null {
  const lines = text
    .trimStart()
    .split(/\n+/, SAMPLE_LINES)
    .filter((line) => line.trim() !== '');
  const [first = '', second = ''] = lines;
  if (/^\s*\[\s*([[{"\]]|$)/.test(text)) {
    return isJsonRow(first) && isJsonRow(second.trim()) ? 'jsonl' : 'json';
  }
  // Unindented rows further down mean JSONL whose first lines are damaged or a title.
  if (isJsonRow(first) || lines.filter(isJsonRow).length * 2 >= lines.length) return 'jsonl';
  if (/^\s*\{\s*["']/.test(text)) return 'json';
  // A comment, a title or a Markdown fence may precede a list.
  if (/^(.*\n){1,5}\[\s*\{\s*"\w/.test(text) || extension === 'json') return 'json';
  return extension === 'jsonl' || extension === 'ndjson' ? 'jsonl' : null;
}

export async function detectContainer(
  file: DatasetFile,
  column: string | null,
): Promise<Container> {
  if (file.sample.toString('latin1', 0, 4) === 'PAR1') return 'parquet';
  const text = await checkedSample(file);

  const extension = /\.(\w+?)(\.gz)?$/.exec(file.path.toLowerCase())?.[1] ?? '';
  const json = jsonContainer(text, extension);
  if (json !== null) return json;

  const { findCsvLayout } = await import('./csv-layout.js');
  const layout = findCsvLayout(text, column);
  const isNamedSo = extension === 'csv' || extension === 'tsv' || column !== null;
  return layout !== null && (layout.isSure || isNamedSo) ? 'csv' : 'text';
}

export async function openTable(
  file: DatasetFile,
  container: Container,
  column: string | null,
): Promise<Table> {
  if (container === 'parquet') return (await import('./parquet-table.js')).parquetTable(file);
  if (container === 'json' || container === 'jsonl') return jsonTable(file, container === 'jsonl');
  if (container === 'text') return textTable(file);

  const { findCsvLayout } = await import('./csv-layout.js');
  const layout = findCsvLayout(await sampleText(file), column);
  if (layout !== null) return (await import('./csv-table.js')).csvTable(file, layout);
  throw badDataset(file.path, { problem: 'has no header line', fix: 'Add one.' });
}

export interface DatasetKind {
  readonly container: Container;
  /** Whether most rows have a time. */
  readonly hasTimes: boolean;
  /** Whether most have a time and a length, which makes the time an arrival. */
  readonly isTrace: boolean;
  readonly hasBatches: boolean;
  /** The first row's values of the columns that the back end sends. */
  readonly firstColumns: Row['columns'];
  /** The format of recorded sessions that its rows are in, if any. */
  readonly sessions?: SessionFormat;
}

function sessionKind(container: Container, values: readonly unknown[]): DatasetKind | null {
  const sessions = sessionFormatOf(values);
  if (sessions === null) return null;
  const hasTimes = hasSessionTimes(sessions, values);
  const isTrace = hasTimes && hasArrivals(sessions, values);
  return { container, hasTimes, isTrace, hasBatches: false, firstColumns: undefined, sessions };
}

/** Detects the kind of dataset from its first good rows, which in a folder are its first file's. */
export async function sniffDataset(
  path: string,
  column: string | null,
  encoding?: string,
  needs: Pick<DatasetSpec, 'task' | 'columns' | 'isTextOnly'> & LogSettings = {},
): Promise<DatasetKind> {
  const [first = path] = (await datasetFiles(path)).paths;
  const file = await openDatasetFile(first, encoding);
  const hint = headerHint(column, needs);
  const container = await detectContainer(file, hint);
  const table = asLog(await openTable(file, container, hint), { ...needs, path });
  const read = rowReader({ ...needs, column, decimalMark: table.decimalMark });
  const bad = new BadRows(first, container);

  for await (const batch of table.batches) {
    const mayBeSessions =
      column === null && (needs.task ?? needs.columns ?? needs.isTextOnly) === undefined;
    const recorded =
      mayBeSessions &&
      !isLog(needs) &&
      sessionKind(
        container,
        batch.map(({ value }) => value),
      );
    if (recorded) return recorded;

    const rows = batch.slice(0, MAX_ROWS_TRIED).flatMap(({ line, value }) => {
      try {
        return [read(value)];
      } catch (error) {
        bad.add(error, { line });
        return [];
      }
    });
    if (rows.length > 0) {
      const timed = rows.filter((row) => row.time !== null);
      const areMost = (some: readonly Row[]): boolean => some.length * 2 >= rows.length;
      const isTrace = areMost(timed.filter((row) => row.isTrace || needs.fields?.time));
      const isLinked = mayBeSessions && needs.fields?.session !== undefined;
      // A verbatim body is never joined to others.
      const isWhole = needs.verbatim === true && needs.task !== undefined;
      const hasBatches =
        isWhole || rows.some(({ messages }) => messages.at(-1)?.role === 'document');
      return {
        container,
        hasTimes: areMost(timed),
        isTrace,
        hasBatches,
        firstColumns: rows[0]?.columns,
        sessions: isLinked ? 'log' : undefined,
      };
    }
    if (bad.count >= MAX_ROWS_TRIED) break;
  }
  throw bad.refusal(0, file.encodingDoubt);
}
