/** The formats that are split into rows without a library: JSON, JSONL and plain text. */

import { isJsonObject, type JsonObject } from '../../core/json.js';
import { sessionFormatOf } from '../replay/formats.js';
import { type DatasetFile, readText } from './bytes.js';
import { columnRole } from './columns.js';
import { itemSources, sourceAt } from './json-source.js';
import { parseRowJson } from './row-json.js';
import { LineSplitter, type RowBytes, type Splitter, ValueSplitter } from './splitters.js';
import { BadRow, badDataset, type RawRow, type Table } from './table.js';
import { unusedFields } from './unsent.js';

async function* splitRows(
  file: DatasetFile,
  splitter: Splitter,
  read: (row: RowBytes, isInPlace: boolean) => RawRow[],
): AsyncGenerator<RawRow[]> {
  let isInPlace = false;
  for await (const chunk of readText(file)) {
    isInPlace = chunk.isInPlace;
    yield splitter.push(chunk.bytes).flatMap((row) => read(row, isInPlace));
  }
  if (splitter instanceof ValueSplitter && splitter.isTruncated) {
    const [open] = splitter.end();
    throw badDataset(file.path, {
      problem: 'ends before its JSON list is closed',
      evidence: open && `The unfinished row starts on line ${open.line}, at byte ${open.offset}.`,
      fix: 'If it was cut short, fetch it again. Else look there for a missing quote or bracket.',
    });
  }
  yield splitter.end().flatMap((row) => read(row, isInPlace));
}

/** The field that holds the rows, in an object that only wraps them, as in `{"data": [...]}`. */
function wrappingField(value: JsonObject): string | null {
  const entries = Object.entries(value);
  const lists = entries.filter(([, inner]) => Array.isArray(inner));
  const [name, list] = lists[0] ?? [];
  if (lists.length !== 1 || name === undefined || !Array.isArray(list)) return null;
  if (list.some((item) => isJsonObject(item) && Object.values(item).some(Array.isArray))) {
    const hasMessages = list.some((it) => isJsonObject(it) && ('role' in it || 'from' in it));
    return hasMessages || name === 'turns' || name === 'texts' ? null : name;
  }
  return /^(data|rows|items|prompts|requests|examples|samples|records)$/i.test(name) &&
    !entries.some(([other]) => other !== name && columnRole(other) === 'prompt')
    ? name
    : null;
}

function unwrap(value: unknown, line: number, text: string): RawRow[] | null {
  if (!isJsonObject(value) || sessionFormatOf([value]) !== null) return null;
  const field = wrappingField(value);
  if (field === null) return null;
  const outerFields = unusedFields(value, [field]);
  const sourceOf = itemSources(() => sourceAt(text, field));
  return (value[field] as unknown[]).map((inner, index) => {
    return { line, value: inner, outerFields, source: () => sourceOf(index) };
  });
}

/** A `BadRow` for text that cannot be a row. */
function parsed(text: string): unknown {
  try {
    const value = parseRowJson(text);
    return value === undefined ? new BadRow('it is not valid JSON') : value;
  } catch (error) {
    if (error instanceof BadRow) return error;
    throw error;
  }
}

function jsonRows(
  { bytes, line, offset }: RowBytes,
  isInPlace: boolean,
  mayWrap: boolean,
): RawRow[] {
  const text = bytes.toString();
  if (text.trim() === '') return [];
  const value = parsed(text);
  const wrapped = mayWrap ? unwrap(value, line, text) : null;
  if (wrapped !== null) return wrapped;
  const span = isInPlace ? { offset, length: bytes.length } : undefined;
  return [{ line, value, span, source: () => bytes.toString().trim() }];
}

export function jsonTable(file: DatasetFile, isLines: boolean): Table {
  const splitter = isLines
    ? new LineSplitter(file.path, file.sample)
    : new ValueSplitter(file.path);
  let rows = 0;
  const read = (row: RowBytes, isInPlace: boolean): RawRow[] =>
    jsonRows(row, isInPlace, rows++ === 0);
  return { decimalMark: '.', batches: splitRows(file, splitter, read) };
}

export function textTable(file: DatasetFile): Table {
  const read = ({ bytes, line }: RowBytes): RawRow[] => {
    const value = bytes.toString().trim();
    return value === '' ? [] : [{ line, value }];
  };
  return {
    decimalMark: null,
    batches: splitRows(file, new LineSplitter(file.path, file.sample), read),
  };
}
