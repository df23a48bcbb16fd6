/** Interprets a row's fields, whichever file format it came from. */
import { stringify } from 'lossless-json';
import { isJsonObject, type JsonObject } from '../../core/json.js';
import type { Message } from '../../core/turn.js';
import { closest, printable } from '../../io/text.js';
import { MAX_TOKENS } from '../sessions/script.js';
import { type Columns, columnRole, findColumns, plainName } from './columns.js';
import { idNumber } from './ids.js';
import { asList, type ReportUnsent, readMessages } from './messages.js';
import { readCount } from './numbers.js';
import { hasLargeInteger } from './row-json.js';
import { BadRow, type DecimalMark, quoted } from './table.js';
import { kindByName, type UnsentKind, type UnsentPart, unusedFields } from './unsent.js';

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
  /** Whether it has lengths. Otherwise its time may be a creation date, and not an arrival. */
  readonly isTrace: boolean;
  readonly time: { readonly column: string; readonly value: unknown } | null;
  /** Whatever it holds that is not sent as it stands, its time aside. */
  readonly unsent: readonly UnsentPart[];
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
  isTrace: false,
  time: null,
  unsent: [],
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

function isExport(columns: Columns): boolean {
  return columns.time.some((name) => plainName(name) === 'duems');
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
    const found = Object.hasOwn(row, wanted)
      ? wanted
      : names.find((it) => plainName(it) === plainName(wanted));
    if (found === undefined) throw missingPrompt(row, wanted);
    return found;
  }
  // The text in a run's export is the reply.
  if (isExport(columns)) return undefined;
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

type Content = Pick<Row, 'format' | 'column' | 'sendMode'> &
  Partial<Row> & {
    /** The fields that it was read from. */
    readonly used: readonly (string | undefined)[];
  };

function reportUnder(column: string, unsent: UnsentPart[]): ReportUnsent {
  return (kind, path) => unsent.push({ kind, name: `${column}[].${path}` });
}

/** The field with the system prompt, as text or as a list of parts. */
function systemColumn(row: JsonObject, columns: Columns, column: string): string | undefined {
  const isText = (value: unknown): boolean => typeof value === 'string' || Array.isArray(value);
  return columns.system.find((name) => name !== column && isText(row[name]));
}

function promptContent(row: JsonObject, columns: Columns, column: string): Content {
  const prompt = row[column] ?? '';
  if (typeof prompt === 'object') throw new BadRow(`${quoted(column)} is not text`);
  if (!/\S/.test(String(prompt))) throw new BadRow(`${quoted(column)} is empty`);

  const hasText = (name: string): boolean => name !== column && typeof row[name] === 'string';
  const system = systemColumn(row, columns, column);
  const reply = columns.reply.find(hasText);
  // Alpaca has the instruction and its input in separate fields.
  const isTask = plainName(column) === 'instruction';
  const input = columns.prompt.find((it) => isTask && plainName(it) === 'input' && hasText(it));
  const material = input === undefined ? '' : row[input];

  const unsent: UnsentPart[] = [];
  const list = [
    { role: 'system', content: system && row[system] },
    { role: 'user', content: material === '' ? prompt : `${prompt}\n\n${material}` },
    { role: 'assistant', content: reply && row[reply] },
  ];
  const messages = readMessages(list, reportUnder(system ?? column, unsent));
  const used = [column, system, reply, input];
  return { format: 'prompts', column, sendMode: 'conversation', messages, used, unsent };
}

function listContent(row: JsonObject, columns: Columns, column: string, list: unknown[]): Content {
  const system = systemColumn(row, columns, column);
  const opening = system === undefined ? [] : [{ role: 'system', content: row[system] }];
  const unsent: UnsentPart[] = [];
  const report = reportUnder(column, unsent);
  const messages = readMessages([...opening, ...list], report);

  const isBatch = list.length > 1 && list.every((item) => typeof item === 'string');
  if (isBatch && columns.prompt.includes(column)) unsent.push({ kind: 'turns', name: column });
  const lastAsked = messages.findLastIndex((message) => message.role === 'user');
  const late = messages.slice(lastAsked + 1).find((message) => message.role !== 'assistant');
  if (late !== undefined) report('unasked', `role=${late.role}`);

  const isShareGpt = /^conversations?$/.test(plainName(column));
  const isAnswered = messages.some((message) => message.role === 'assistant');
  const isQuestion = !isShareGpt && isAnswered && lastAsked === messages.length - 1;
  const sendMode = isQuestion ? 'question' : 'conversation';
  const format = isShareGpt ? 'ShareGPT' : 'messages';
  return { format, column, sendMode, messages, used: [column, system], unsent };
}

function textContent(row: JsonObject, columns: Columns, column: string): Content {
  const value = row[column];
  const isPromptText = typeof value === 'string' && !columns.messages.includes(column);
  const list = isPromptText && !/^\s*\[\s*\{\s*"(role|from)"/.test(value) ? null : asList(value);
  return list === null
    ? promptContent(row, columns, column)
    : listContent(row, columns, column, list);
}

function lengthsContent(row: JsonObject, columns: Columns, mark: DecimalMark | null): Content {
  const column = firstGiven(row, columns.inputTokens);
  if (column === undefined) throw new BadRow('it has no input length');
  const inputTokens = readCount(column, row[column], mark, MAX_TOKENS);
  if (inputTokens === 0) throw new BadRow(`${quoted(column)} is 0`);

  const ids = firstGiven(row, columns.hashIds);
  const hashIds = ids === undefined ? [] : asList(row[ids])?.map(idNumber);
  if (hashIds === undefined) throw new BadRow(`${quoted(ids)} is not a list`);
  const format = isExport(columns) ? 'loadgen' : (TRACES[plainName(column)] ?? 'lengths');
  return { format, column, sendMode: 'lengths', inputTokens, hashIds, used: [column, ids] };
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

/** The kind of a field that a row's content was not read from. */
function unusedKind(name: string, columns: Columns, content: Content): UnsentKind {
  // A row that is a whole conversation has its session's id as a label.
  if (columns.session.includes(name)) return content.format === 'prompts' ? 'session' : 'label';
  const { reply, inputTokens, outputTokens, time } = columns;
  const isResult = [reply, inputTokens, outputTokens, time].some((names) => names.includes(name));
  return isResult || content.format === 'loadgen' ? 'label' : kindByName(name);
}

function readTime(row: JsonObject, columns: Columns, text?: string): Row['time'] {
  const column = firstGiven(row, columns.time);
  return column === undefined || column === text ? null : { column, value: row[column] };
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

/** A request is sent whole, so no message is left out and a list of inputs becomes one. */
function withinRequest(field: string, { kind, name }: UnsentPart): UnsentPart[] {
  if (kind === 'unasked' && !name.endsWith('assistant')) return [];
  const path = `${field}.${name}`;
  if (name.startsWith('stream')) return [{ kind: 'label', name: path }];
  return [{ kind: kind === 'turns' ? 'joined' : kind, name: path }];
}

/** Reads a row that holds a request's body in `field`, as in a batch file or a gateway's log. */
function readRequestRow(
  outer: JsonObject,
  columns: Columns,
  field: string,
  read: (value: unknown) => Row,
): Row {
  const entries = Object.entries(outer[field] as JsonObject);
  const row = read(Object.fromEntries(entries.filter(([name]) => SET_BY_RUN.test(name))));
  const rest = entries.filter(([name]) => !SET_BY_RUN.test(name));
  const time = readTime(outer, columns);

  const unsent = row.unsent.flatMap((part) => withinRequest(field, part));
  for (const name of unusedFields(outer, [field, time?.column])) {
    const isLabel = /^(method|url)$/i.test(name) || columns.reply.includes(name);
    const kind = isLabel ? 'label' : kindByName(name);
    unsent.push({ kind: columns.session.includes(name) ? 'session' : kind, name });
  }

  // Back ends serialise a body with JSON.stringify, which has no form for a bigint.
  const large = rest.filter(([, value]) => hasLargeInteger(value));
  for (const [name] of large) unsent.push({ kind: 'rounded', name: `${field}.${name}` });
  const exact = rest.length === 0 ? null : Object.fromEntries(rest);
  const body: JsonObject | null = large.length === 0 ? exact : JSON.parse(stringify(exact) ?? '');

  const request = { format: 'OpenAI batch', column: null, sendMode: 'request' } as const;
  return { ...row, ...request, body, isTrace: false, time, unsent };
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
    if (Array.isArray(value)) return read({ messages: value });
    if (!isJsonObject(value)) throw new BadRow('it is not an object with fields');

    const names = Object.keys(value);
    if (names.length !== lastNames.length || names.some((name, at) => name !== lastNames[at])) {
      const key = names.join('\n');
      columns = known.get(key) ?? findColumns(names);
      lastNames = names;
      if (known.size < 100) known.set(key, columns);
    }
    const isPlain = settings.column !== null || columns.prompt.length + columns.messages.length > 0;
    const request = isPlain ? undefined : columns.batch.find((name) => isJsonObject(value[name]));
    return request === undefined
      ? readFields(value, columns, settings)
      : readRequestRow(value, columns, request, read);
  };
  return read;
}
