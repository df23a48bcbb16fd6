/** Interprets a row's fields, whichever file format it came from. */
import { crc32 } from 'node:zlib';
import { isJsonObject, type JsonObject } from '../../core/json.js';
import type { Message } from '../../core/turn.js';
import { closest, printable } from '../../io/text.js';
import { MAX_TOKENS } from '../sessions/script.js';
import { type Columns, columnRole, findColumns, plainName } from './columns.js';
import { asList, readMessages } from './messages.js';
import { readCount } from './numbers.js';
import { BadRow, type DecimalMark, quoted } from './table.js';

/**
 * How a row is sent.
 * - `lengths`: it has only lengths, and synthetic text is generated.
 * - `conversation`: turn by turn; without `--multi-turn`, its first turn alone.
 * - `question`: it ends with the user's message, and without `--multi-turn` is sent whole.
 * - `request`: always whole.
 */
export const SEND_MODES = ['lengths', 'conversation', 'question', 'request'] as const;

export interface Row {
  /** Such as `ShareGPT`, `prompts` or `Mooncake`. */
  readonly format: string;
  /** The field that its text or its input length came from. */
  readonly column: string | null;
  readonly sendMode: (typeof SEND_MODES)[number];
  readonly messages: readonly Message[];
  readonly body: JsonObject | null;
  readonly inputTokens: number | null;
  readonly outputTokens: number | null;
  readonly hashIds: readonly number[];
  readonly model: string | null;
  readonly session: number | null;
  /** Null unless the row is from a trace: a prompt's creation date is not an arrival time. */
  readonly time: { readonly column: string; readonly value: unknown } | null;
}

export interface RowSettings {
  readonly column: string | null;
  readonly decimalMark: DecimalMark | null;
}

/** The row has no field that could be the prompt. */
export class NoPrompt extends BadRow {}

const EMPTY_ROW = {
  column: null,
  messages: [],
  body: null,
  inputTokens: null,
  outputTokens: null,
  hashIds: [],
  model: null,
  session: null,
  time: null,
} as const;

/** Trace formats, by their name for the input length. */
const TRACES: Readonly<Record<string, string>> = {
  inputlength: 'Mooncake',
  contexttokens: 'Azure',
  requesttokens: 'BurstGPT',
};

/** The fields of a batch request that the run sets itself. */
const SET_BY_RUN =
  /^(model|messages|prompt|input|system|instructions|stream(_options)?|max_(completion_|output_)?tokens)$/;

const NOT_A_PROMPT = /(^|[^a-z])(id|type|url)$/i;

function isGiven(value: unknown): boolean {
  return value !== undefined && value !== null && value !== '';
}

function firstGiven(row: JsonObject, names: readonly string[]): string | undefined {
  return names.find((name) => isGiven(row[name]));
}

/** Maps an id, which may be text, to a number. */
function idNumber(id: unknown): number {
  const number = typeof id === 'string' && /^\d+$/.test(id) ? Number(id) : id;
  if (typeof number === 'number' && Number.isSafeInteger(number) && number >= 0) return number;
  const text = String(id);
  return (crc32(`${text}${text}`) % 2 ** 21) * 2 ** 32 + crc32(text);
}

function missingPrompt(row: JsonObject, wanted: string | null): NoPrompt {
  const names = Object.keys(row);
  const guess = wanted === null ? null : closest(wanted, names);
  const lack = wanted === null ? 'nothing is named like a prompt' : `there is no ${quoted(wanted)}`;
  const hint = guess === null ? '' : ` (perhaps ${quoted(guess)})`;
  return new NoPrompt(`${lack}${hint} among: ${printable(names.join(', '), 200)}`);
}

/** The field that holds the text, if any does. */
function textColumn(row: JsonObject, columns: Columns, wanted: string | null): string | undefined {
  if (wanted !== null) {
    const names = Object.keys(row);
    const found = wanted in row ? wanted : names.find((it) => plainName(it) === plainName(wanted));
    if (found === undefined) throw missingPrompt(row, wanted);
    return found;
  }
  // The text in a run's export is the reply.
  if (columns.time.some((name) => plainName(name) === 'duems')) return undefined;
  const named =
    columns.messages.find((name) => asList(row[name]) !== null) ??
    columns.prompt.find((name) => row[name] !== undefined && row[name] !== null);
  if (named !== undefined || columns.inputTokens.length > 0) return named;

  const isText = (value: unknown): boolean =>
    typeof value === 'string' && !/^[\d\s.,:/+TZ-]+$/.test(value);
  const others = Object.keys(row).filter(
    (name) => isText(row[name]) && !NOT_A_PROMPT.test(name) && columnRole(name) === null,
  );
  if (others.length !== 1) throw missingPrompt(row, null);
  return others[0];
}

function promptMessages(row: JsonObject, columns: Columns, column: string): Message[] {
  const text = (name: string | undefined): string => {
    const value = name === undefined || name === column ? '' : row[name];
    return typeof value === 'string' ? value : '';
  };
  const prompt = row[column] ?? '';
  if (typeof prompt === 'object') throw new BadRow(`${quoted(column)} is not text`);
  if (!/\S/.test(String(prompt))) throw new BadRow(`${quoted(column)} is empty`);
  // Alpaca has the instruction and its input in separate fields.
  const isTask = plainName(column) === 'instruction';
  const material = isTask ? text(columns.prompt.find((name) => plainName(name) === 'input')) : '';
  return readMessages([
    { role: 'system', content: text(columns.system[0]) },
    { role: 'user', content: material === '' ? prompt : `${prompt}\n\n${material}` },
    { role: 'assistant', content: text(columns.reply[0]) },
  ]);
}

type Content = Pick<Row, 'format' | 'column' | 'sendMode'> & Partial<Row>;

function textContent(row: JsonObject, columns: Columns, column: string): Content {
  const value = row[column];
  const isPromptText = typeof value === 'string' && !columns.messages.includes(column);
  const list = isPromptText && !/^\s*\[\s*\{\s*"(role|from)"/.test(value) ? null : asList(value);
  if (list === null) {
    const messages = promptMessages(row, columns, column);
    return { format: 'prompts', column, sendMode: 'conversation', messages };
  }
  const system = row[columns.system[0] ?? ''];
  const opening = typeof system === 'string' ? [{ role: 'system', content: system }] : [];
  const messages = readMessages([...opening, ...list]);
  const isShareGpt = /^conversations?$/.test(plainName(column));
  const isAnswered = messages.some((message) => message.role === 'assistant');
  const isQuestion = !isShareGpt && isAnswered && messages.at(-1)?.role === 'user';
  const sendMode = isQuestion ? 'question' : 'conversation';
  return { format: isShareGpt ? 'ShareGPT' : 'messages', column, sendMode, messages };
}

function lengthsContent(row: JsonObject, columns: Columns, mark: DecimalMark | null): Content {
  const column = firstGiven(row, columns.inputTokens);
  if (column === undefined) throw new BadRow('it has no input length');
  const inputTokens = readCount(column, row[column], mark, MAX_TOKENS);
  if (inputTokens === 0) throw new BadRow(`${quoted(column)} is 0`);

  const ids = firstGiven(row, columns.hashIds);
  const hashIds = ids === undefined ? [] : asList(row[ids])?.map(idNumber);
  if (hashIds === undefined) throw new BadRow(`${quoted(ids)} is not a list`);
  const isExport = columns.time.some((name) => plainName(name) === 'duems');
  const format = isExport ? 'loadgen' : (TRACES[plainName(column)] ?? 'lengths');
  return { format, column, sendMode: 'lengths', inputTokens, hashIds };
}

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

function readFields(row: JsonObject, columns: Columns, settings: RowSettings): Row {
  const text = textColumn(row, columns, settings.column);
  const content =
    text === undefined
      ? lengthsContent(row, columns, settings.decimalMark)
      : textContent(row, columns, text);
  const outputTokens = readOutputTokens(row, columns, settings.decimalMark);
  if (text === undefined && outputTokens === null && columns.outputTokens.length > 0) {
    throw new BadRow('it has no output length');
  }

  const isTrace = text === undefined || outputTokens !== null;
  const time = isTrace ? firstGiven(row, columns.time) : undefined;
  const session = isTrace ? firstGiven(row, columns.session) : undefined;
  const model = row[columns.model[0] ?? ''];
  return {
    format: content.format,
    column: content.column,
    sendMode: content.sendMode,
    messages: content.messages ?? EMPTY_ROW.messages,
    body: null,
    inputTokens: content.inputTokens ?? null,
    outputTokens,
    hashIds: content.hashIds ?? EMPTY_ROW.hashIds,
    model: typeof model === 'string' && model !== '' ? model : null,
    session: session === undefined || session === text ? null : idNumber(row[session]),
    time: time === undefined ? null : { column: time, value: row[time] },
  };
}

function readBatchRequest(request: JsonObject, read: (value: unknown) => Row): Row {
  const entries = Object.entries(request);
  const row = read(Object.fromEntries(entries.filter(([name]) => SET_BY_RUN.test(name))));
  const rest = entries.filter(([name]) => !SET_BY_RUN.test(name));
  const body = rest.length === 0 ? null : Object.fromEntries(rest);
  return { ...row, format: 'OpenAI batch', column: null, sendMode: 'request', body };
}

/** Creates the reader for one file's rows. It throws `BadRow` for an unusable row. */
export function rowReader(settings: RowSettings): (value: unknown) => Row {
  let lastNames: readonly string[] = [];
  let columns = findColumns(lastNames);
  const known = new Map<string, Columns>();

  const read = (value: unknown): Row => {
    if (value instanceof BadRow) throw value;
    if (typeof value === 'string' && settings.column === null) {
      const messages = readMessages([{ role: 'user', content: value }]);
      return { ...EMPTY_ROW, format: 'prompts', sendMode: 'conversation', messages };
    }
    if (Array.isArray(value)) return read({ messages: value });
    if (!isJsonObject(value)) throw new BadRow('it is not an object with fields');

    const names = Object.keys(value);
    if (names.length !== lastNames.length || names.some((name, at) => name !== lastNames[at])) {
      const key = names.join('\n');
      columns = known.get(key) ?? findColumns(names);
      lastNames = names;
      if (known.size < 100) known.set(key, columns);
    }
    const request = settings.column === null ? value[columns.batch[0] ?? ''] : null;
    const isBatch = isJsonObject(request) && columns.prompt.length + columns.messages.length === 0;
    return isBatch ? readBatchRequest(request, read) : readFields(value, columns, settings);
  };
  return read;
}
