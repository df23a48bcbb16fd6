/** Finds what a row sends: a prompt, a list of messages, or only a length. */

import { isJsonObject, type JsonObject } from '../../core/json.js';
import { closest, printable } from '../../io/text.js';
import { isMediaPart } from '../media/row-media.js';
import { MAX_TOKENS } from '../sessions/script.js';
import { type Columns, columnRole, firstGiven, isExport, plainName } from './columns.js';
import { idNumber } from './ids.js';
import { asList, endsRequest, readMessages } from './messages.js';
import { readCount } from './numbers.js';
import type { Row } from './row.js';
import { BadRow, type DecimalMark, quoted } from './table.js';
import { toolsMessage } from './tools.js';
import { holdsSomething, type ReportUnsent, type UnsentPart } from './unsent.js';

/** The row has no field that could be the prompt. */
export class NoPrompt extends BadRow {}

/** Trace formats, by their name for the input length. */
const TRACES: Readonly<Record<string, string>> = {
  inputlength: 'Mooncake',
  contexttokens: 'Azure',
  requesttokens: 'BurstGPT',
};

const NOT_A_PROMPT = /(^|[^a-z])(id|type|url|role)$/i;

function missingPrompt(row: JsonObject, wanted: string | null): NoPrompt {
  const names = Object.keys(row);
  const guess = wanted === null ? null : closest(wanted, names);
  const lack = wanted === null ? 'nothing is named like a prompt' : `there is no ${quoted(wanted)}`;
  const hint = guess === null ? '' : ` (perhaps ${quoted(guess)})`;
  return new NoPrompt(`${lack}${hint} among: ${printable(names.join(', '), 200)}`);
}

/** The field that holds the text, if any does. */
export function textColumn(
  row: JsonObject,
  columns: Columns,
  wanted: string | null,
): string | undefined {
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
  const [only] = others;
  if (only === undefined || others.length > 1) throw missingPrompt(row, null);
  // A single word beside a list of objects is a setting of a format that is not read.
  const hasObjects = Object.values(row).some((it) => Array.isArray(it) && isJsonObject(it[0]));
  if (hasObjects && /^[\w-]+$/.test(String(row[only]))) throw missingPrompt(row, null);
  return only;
}

export type RowContent = Pick<Row, 'format' | 'column' | 'sendMode'> &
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

function promptContent(row: JsonObject, columns: Columns, column: string): RowContent {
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

function listContent(
  row: JsonObject,
  columns: Columns,
  column: string,
  list: unknown[],
): RowContent {
  const system = systemColumn(row, columns, column);
  const opening = system === undefined ? [] : [{ role: 'system', content: row[system] }];
  const unsent: UnsentPart[] = [];
  const report = reportUnder(column, unsent);
  const messages = readMessages([...opening, ...list], report);

  const isBatch = list.length > 1 && list.every((item) => typeof item === 'string');
  if (isBatch && columns.prompt.includes(column)) unsent.push({ kind: 'turns', name: column });
  const lastAsked = messages.findLastIndex((_, at) => endsRequest(messages, at));
  const late = messages.slice(lastAsked + 1).find((message) => message.role !== 'assistant');
  if (late !== undefined) report('unasked', `role=${late.role}`);

  const isShareGpt = /^conversations?$/.test(plainName(column));
  const isAnswered = messages.some((message) => message.role === 'assistant');
  const isQuestion = !isShareGpt && isAnswered && lastAsked === messages.length - 1;
  const sendMode = isQuestion ? 'question' : 'conversation';
  const format = isShareGpt ? 'ShareGPT' : 'messages';
  return { format, column, sendMode, messages, used: [column, system], unsent };
}

export function textContent(row: JsonObject, columns: Columns, column: string): RowContent {
  const value = row[column];
  const isPromptText = typeof value === 'string' && !columns.messages.includes(column);
  // vLLM's image datasets give the parts of one message.
  if (Array.isArray(value) && value.some(isMediaPart) && !columns.messages.includes(column)) {
    return listContent(row, columns, column, [{ role: 'user', content: value }]);
  }
  const list = isPromptText && !/^\s*\[\s*\{\s*"(role|from)"/.test(value) ? null : asList(value);
  const content =
    list === null ? promptContent(row, columns, column) : listContent(row, columns, column, list);

  const field = columns.tools.find((name) => name !== column && holdsSomething(row[name]));
  if (field === undefined) return content;
  const unsent = [...(content.unsent ?? [])];
  const tools = toolsMessage(row[field], (kind, path) => unsent.push({ kind, name: field + path }));
  const messages = [...tools, ...(content.messages ?? [])];
  return { ...content, messages, used: [...content.used, field], unsent };
}

export function lengthsContent(
  row: JsonObject,
  columns: Columns,
  mark: DecimalMark | null,
): RowContent {
  const column = firstGiven(row, columns.inputTokens);
  if (column === undefined) throw new BadRow('it has no input length');
  const inputTokens = readCount(column, row[column], mark, MAX_TOKENS);
  if (inputTokens === 0) throw new BadRow(`${quoted(column)} is 0`);

  const ids = firstGiven(row, columns.hashIds);
  const hashIds = ids === undefined ? [] : asList(row[ids])?.map(idNumber);
  if (hashIds === undefined) throw new BadRow(`${quoted(ids)} is not a list`);
  const trace = 'parent_chat_id' in row ? 'Bailian' : TRACES[plainName(column)];
  const format = isExport(columns) ? 'loadgen' : (trace ?? 'lengths');
  return { format, column, sendMode: 'lengths', inputTokens, hashIds, used: [column, ids] };
}
