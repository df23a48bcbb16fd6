/** Interprets a row's fields, whichever file format it came from. */

import { isJsonObject, type JsonObject } from '../../core/json.js';
import type { MediaPart } from '../../core/turn.js';
import type { DatasetSpec } from '../../core/workload.js';
import { placeMedia, takeMedia } from '../media/row-media.js';
import { MAX_TOKENS } from '../sessions/script.js';
import { batchContent, batchFields } from './batch-row.js';
import { type Columns, findColumns, firstGiven, readTime } from './columns.js';
import { idNumber } from './ids.js';
import { isLog, type LogSettings } from './log-entry.js';
import { readLogEntry } from './log-row.js';
import { readMessages } from './messages.js';
import { readCount } from './numbers.js';
import { readRequestRow } from './request-row.js';
import type { Row } from './row.js';
import { lengthsContent, type RowContent, textColumn, textContent } from './row-content.js';
import { withColumns } from './sent-columns.js';
import { BadRow, type DecimalMark, quoted } from './table.js';
import { textOnlyRow } from './text-only.js';
import { kindByName, type UnsentKind, unusedFields } from './unsent.js';

export interface RowSettings
  extends Pick<DatasetSpec, 'task' | 'columns' | 'uncarriedMedia' | 'isTextOnly'>,
    LogSettings {
  readonly column: string | null;
  readonly decimalMark: DecimalMark | null;
}

export const EMPTY_ROW = {
  column: null,
  messages: [],
  body: null,
  inputTokens: null,
  outputTokens: null,
  hashIds: [],
  model: null,
  session: null,
  isTrace: false,
  time: null,
  unsent: [],
} as const;

function readOutputTokens(
  row: JsonObject,
  columns: Columns,
  mark: DecimalMark | null,
): number | null {
  const column = firstGiven(row, columns.outputTokens);
  if (column === undefined) return null;
  const tokens = readCount(column, row[column], mark, MAX_TOKENS);
  if (tokens === 0) throw new BadRow(`${quoted(column)} is 0, as for a request that failed`);
  return tokens;
}

/** The kind of a field that a row's content was not read from. */
function unusedKind(name: string, columns: Columns, content: RowContent): UnsentKind {
  // A row that is a whole conversation has its session's id as a label.
  if (columns.session.includes(name)) return content.format === 'prompts' ? 'session' : 'label';
  const { reply, inputTokens, outputTokens, time } = columns;
  const isResult = [reply, inputTokens, outputTokens, time].some((names) => names.includes(name));
  return isResult || content.format === 'loadgen' ? 'label' : kindByName(name);
}

function readFields(row: JsonObject, columns: Columns, settings: RowSettings): Row {
  const batch = settings.task && batchContent(row, settings.task, settings.column);
  const text = batch?.column ?? textColumn(row, columns, settings.column);
  const content =
    batch ??
    (text === undefined
      ? lengthsContent(row, columns, settings.decimalMark)
      : textContent(row, columns, text));
  const outputTokens = readOutputTokens(row, columns, settings.decimalMark);
  if (text === undefined && outputTokens === null && columns.outputTokens.length > 0) {
    throw new BadRow('it has no output length');
  }

  const isTrace = text === undefined || outputTokens !== null;
  const time = readTime(row, columns, text);
  const session = isTrace ? firstGiven(row, columns.session) : undefined;
  const model = columns.model.find((name) => typeof row[name] === 'string' && row[name] !== '');

  const used = [
    ...content.used,
    firstGiven(row, columns.outputTokens),
    time?.column,
    session,
    model,
  ];
  const unused = unusedFields(row, used).map((name) => ({
    kind: unusedKind(name, columns, content),
    name,
  }));
  return {
    format: content.format,
    column: content.column,
    sendMode: content.sendMode,
    messages: content.messages ?? EMPTY_ROW.messages,
    body: null,
    inputTokens: content.inputTokens ?? null,
    outputTokens,
    hashIds: content.hashIds ?? EMPTY_ROW.hashIds,
    model: model === undefined ? null : String(row[model]),
    session: session === undefined || session === text ? null : idNumber(row[session]),
    isTrace,
    time,
    unsent: unused.concat(content.unsent ?? []),
  };
}

/** A row may have media and no text, as for a transcription. Its other fields are then no prompt. */
function readWithMedia(
  fields: JsonObject,
  media: readonly MediaPart[],
  { column, uncarriedMedia = [] }: RowSettings,
  read: (value: unknown) => Row,
): Row {
  const { prompt, messages, batch } = findColumns(Object.keys(fields));
  const hasText = column !== null || firstGiven(fields, [...prompt, ...messages, ...batch]);
  // With none of its media sent, the row is text, so a lone field such as `caption` is the prompt.
  const isText =
    Object.keys(fields).length > 0 && media.every(({ kind }) => uncarriedMedia.includes(kind));
  const row = read(hasText || isText ? fields : { ...fields, prompt: `<${media[0]?.kind}>` });
  if (row.sendMode === 'lengths') throw new BadRow('it has media, but only the length of its text');
  return { ...row, messages: placeMedia(row.messages, media, fields) };
}

/** Creates the reader for one file's rows. It throws `BadRow` for an unusable row. */
export function rowReader(settings: RowSettings): (value: unknown) => Row {
  let lastNames: readonly string[] = [];
  let columns = findColumns(lastNames);
  const known = new Map<string, Columns>();

  const read = (value: unknown): Row => {
    if (value instanceof BadRow) throw value;
    if (typeof value === 'string' && settings.column === null) {
      const messages = readMessages([{ role: 'user', content: value }], () => {});
      return { ...EMPTY_ROW, format: 'prompts', sendMode: 'conversation', messages };
    }
    if (Array.isArray(value)) {
      const isBatch = settings.task !== undefined && typeof value[0] === 'string';
      return read(isBatch ? { texts: value } : { messages: value });
    }
    if (!isJsonObject(value)) throw new BadRow('it is not an object with fields');
    const taken = takeMedia(value, settings.column);
    if (taken !== null) return readWithMedia(taken.rest, taken.media, settings, read);

    const names = Object.keys(value);
    if (names.length !== lastNames.length || names.some((name, at) => name !== lastNames[at])) {
      const key = names.join('\n');
      columns = known.get(key) ?? findColumns(names);
      lastNames = names;
      if (known.size < 100) known.set(key, columns);
    }
    const isPlain = settings.column !== null || columns.prompt.length + columns.messages.length > 0;
    const request = isPlain ? undefined : columns.batch.find((name) => isJsonObject(value[name]));
    if (request === undefined) return readFields(value, columns, settings);
    const ofBatch = batchFields(value[request] as JsonObject, settings.task);
    return readRequestRow(value, columns, request, read, ofBatch);
  };
  const readRow = settings.columns === undefined ? read : withColumns(read, settings.columns);
  if (settings.isTextOnly) return (value) => readRow(textOnlyRow(value, settings.column));
  return isLog(settings) ? (entry) => readLogEntry(entry, readRow) : readRow;
}
