/** Parses lists of chat messages in the formats that datasets use. */

import { isJsonObject, type JsonObject, listOf } from '../../core/json.js';
import { isToolMessage, TOOLS_ROLE } from '../../core/tools.js';
import type { Message, ToolCall } from '../../core/turn.js';
import { isMediaPart, placeMedia, readMixedParts, takeMedia } from '../media/row-media.js';
import { columnRole } from './columns.js';
import { parseRowJson } from './row-json.js';
import { BadRow, quoted } from './table.js';
import { pairTools, withCallIds } from './tool-pairs.js';
import { isCallPart, isResultPart, jsonText, readCalls, readResult } from './tools.js';
import { holdsSomething, kindByName, type ReportUnsent, unusedFields } from './unsent.js';

export const ROLES = [
  'user',
  'assistant',
  'system',
  'developer',
  'tool',
  TOOLS_ROLE,
  'query',
  'document',
] as const;

/** ShareGPT's speaker for a message whose text is tool calls. */
const CALLER = 'function_call';

const SPEAKERS = {
  user: ['user', 'human', 'prompter'],
  assistant: ['assistant', 'gpt', 'chatgpt', 'bing', 'bard', 'bot', 'model', 'ai', CALLER],
  system: ['system'],
  developer: ['developer'],
  tool: ['tool', 'function', 'observation', 'ipython'],
};

const ROLE_OF = new Map(
  Object.entries(SPEAKERS).flatMap(([role, names]) => names.map((name) => [name, role])),
);

/** The value as a list, parsing JSON text as found in a table's cell; else null. */
export function asList(value: unknown): unknown[] | null {
  const isJsonText = typeof value === 'string' && /^\s*\[\s*[{"\d\]-]/.test(value);
  const list = isJsonText ? parseRowJson(value) : value;
  return Array.isArray(list) ? list : null;
}

/** Null for a part that is left out. In place of `text`, LLaMA-Factory has `value` and OpenTelemetry `content`. */
function partText(part: JsonObject, report: ReportUnsent): string | null {
  const { type = 'text' } = part;
  if (type === 'reasoning' || type === 'thinking') {
    report('reasoning', `content[type=${type}]`);
    return null;
  }
  if (isMediaPart(part)) {
    report('media', `content[type=${type}]`);
    return null;
  }
  const others = type === 'text' ? ['value', 'content'] : [];
  const field = ['text', ...others].find((name) => typeof part[name] === 'string') ?? 'text';
  const text = part[field];
  if (typeof text !== 'string') {
    const kind = quoted(part.type ?? Object.keys(part).join(', '));
    throw new BadRow(`a message has a part that is not text: ${kind}`);
  }

  for (const name of unusedFields(part, ['type', field])) {
    report(kindByName(name), `content[].${name}`);
  }
  return text;
}

function textOf(content: unknown, report: ReportUnsent): string | null {
  if (typeof content === 'string') return content;
  if (content === null || content === undefined) return '';
  if (isJsonObject(content)) return partText(content, report);
  if (!Array.isArray(content)) return String(content);
  return content.flatMap((part) => textOf(part, report) ?? []).join('\n');
}

function withLowerCaseKeys(item: JsonObject): JsonObject {
  const entries = Object.entries(item).map(([key, value]) => [key.trim().toLowerCase(), value]);
  return Object.fromEntries(entries);
}

function firstOf(item: JsonObject, names: readonly string[]): string | undefined {
  return names.find((name) => item[name] !== undefined && item[name] !== null);
}

function reportUnused(
  item: JsonObject,
  used: readonly (string | undefined)[],
  report: ReportUnsent,
): void {
  for (const name of unusedFields(item, used)) {
    report(columnRole(name) === 'outputTokens' ? 'turnLength' : kindByName(name), name);
  }
}

/** A question with its answer, as in `{"human": "…", "assistant": "…"}`. */
function readPair(item: JsonObject, asked: string, report: ReportUnsent): Message[] {
  const answered = firstOf(item, ['assistant', 'gpt']);
  reportUnused(item, [asked, answered], report);
  return [
    { role: 'user', content: textOf(item[asked], report) ?? '' },
    { role: 'assistant', content: textOf(item[answered ?? ''], report) ?? '' },
  ];
}

/** `part` is a result's own object, or the `tool` message that is one. */
function resultMessage(part: JsonObject, report: ReportUnsent): Message {
  const { id, output } = readResult(part, report);
  // A result may be any JSON value. Only a list of typed parts is read as content.
  const isParts = Array.isArray(output) && output.every((it) => isJsonObject(it) && isPart(it));
  const isData = typeof output === 'object' && output !== null && !isParts;
  const content = isData ? jsonText(output) : (textOf(output, report) ?? '');
  return { role: 'tool', content, toolCallId: id };
}

function isPart({ type, source, text, value, content }: JsonObject): boolean {
  return typeof type === 'string' && (source ?? text ?? value ?? content) !== undefined;
}

/** Anthropic and OpenTelemetry hold calls and results among a message's parts. */
function readParts(
  role: string,
  content: unknown,
  calls: ToolCall[],
  report: ReportUnsent,
): Message[] {
  const parts = listOf(content);
  const results = parts.filter(isResultPart).map((part) => resultMessage(part, report));
  const toolCalls = [...calls, ...readCalls(parts.filter(isCallPart), report)];
  if (toolCalls.length > 0 && role !== 'assistant') {
    throw new BadRow(`a message with the role ${quoted(role)} has tool calls`);
  }

  const others = parts.filter((part) => !isResultPart(part) && !isCallPart(part));
  if (results.length > 0 && others.length === 0) return results;
  const message =
    role === 'user' && others.some(isMediaPart)
      ? { role, ...readMixedParts(others, (part) => textOf(part, report) ?? '') }
      : { role, content: textOf(others, report) ?? '' };
  return [...results, toolCalls.length === 0 ? message : { ...message, toolCalls }];
}

const TEXT_FIELDS = ['content', 'value', 'text', 'texts', 'parts'];
const CALL_FIELDS = ['tool_calls', CALLER];

function readSpoken(
  item: JsonObject,
  speaker: string | undefined,
  report: ReportUnsent,
): Message[] {
  const name = speaker === undefined ? 'user' : String(item[speaker]).trim().toLowerCase();
  const role = ROLE_OF.get(name);
  if (role === undefined)
    throw new BadRow(`a message has the unknown role ${quoted(item[speaker ?? ''])}`);
  if (![...TEXT_FIELDS, ...CALL_FIELDS, 'tool_results'].some((field) => field in item)) {
    throw new BadRow('a message has no "content" or "value"');
  }

  const field = firstOf(item, TEXT_FIELDS);
  const content = item[field ?? ''];
  if (role === 'tool' && holdsSomething(item.tool_results)) {
    reportUnused(item, [speaker, 'tool_results'], report);
    return listOf(item.tool_results).map((it) =>
      resultMessage(isJsonObject(it) ? it : { content: it }, report),
    );
  }
  if (role === 'tool' && !listOf(content).some(isResultPart)) {
    const { [speaker ?? '']: _, ...result } = item;
    return [resultMessage(result, report)];
  }

  const callField = CALL_FIELDS.find((it) => holdsSomething(item[it]));
  reportUnused(
    item,
    [speaker, field, callField, item.type === 'message' ? 'type' : undefined],
    report,
  );
  if (name === CALLER) {
    const calls = readCalls(content, (kind) => report(kind, `role=${CALLER}`));
    if (calls.length > 0) return readParts(role, '', calls, report);
  }
  if (field === 'texts' && Array.isArray(content) && content.length > 1) report('joined', field);
  const calls = callField ? readCalls(item[callField], (kind) => report(kind, callField)) : [];
  return readParts(role, content, calls, report);
}

function readMessage(given: unknown, report: ReportUnsent): Message[] {
  const isJsonText = typeof given === 'string' && given.startsWith('{');
  const parsed = (isJsonText ? parseRowJson(given) : undefined) ?? given;
  if (typeof parsed === 'string') return [{ role: 'user', content: parsed }];
  if (!isJsonObject(parsed)) throw new BadRow('a message is neither text nor an object');

  const isUsual =
    ('from' in parsed && 'value' in parsed) || ('role' in parsed && 'content' in parsed);
  const item = isUsual ? parsed : withLowerCaseKeys(parsed);
  const speaker = firstOf(item, ['role', 'from', 'speaker']);
  if (speaker === undefined) {
    // In the Responses API, calls and results are items beside the messages.
    if (item.type === 'reasoning') {
      report('reasoning', 'type=reasoning');
      return [];
    }
    if ([isCallPart, isResultPart].some((is) => is(item)))
      return readParts('assistant', item, [], report);
    const asked = firstOf(item, ['human', 'user']);
    if (asked !== undefined) return readPair(item, asked, report);
    // In AIPerf's turns, text without a role is the user's.
    if (!firstOf(item, TEXT_FIELDS)?.startsWith('text')) {
      throw new BadRow('a message has neither "role" nor "from"');
    }
  }

  // Ollama and AIPerf list a message's media beside its text.
  const isUser = speaker === undefined || ROLE_OF.get(String(item[speaker])) === 'user';
  const taken = isUser ? takeMedia(item) : null;
  if (taken === null) return readSpoken(item, speaker, report);
  return placeMedia(readSpoken(taken.rest, speaker, report), taken.media, taken.rest);
}

function joinReplies(first: Message, second: Message): Message {
  const content = [first.content, second.content].filter((text) => text !== '').join('\n\n');
  const toolCalls = [...(first.toolCalls ?? []), ...(second.toolCalls ?? [])];
  return toolCalls.length === 0 ? { ...first, content } : { ...first, content, toolCalls };
}

/**
 * Reads messages that may be only part of a conversation. Drops empty messages and merges
 * consecutive replies, as chat templates reject both.
 */
export function parseMessages(list: readonly unknown[], report: ReportUnsent): Message[] {
  const messages: Message[] = [];
  for (const message of list.flatMap((item) => readMessage(item, report))) {
    if (!/\S/.test(message.content) && !isToolMessage(message) && !message.media) continue;
    const last = messages.at(-1);
    if (message.role === 'assistant' && last?.role === 'assistant') {
      messages[messages.length - 1] = joinReplies(last, message);
    } else {
      messages.push(message);
    }
  }
  return messages.some(isToolMessage) ? withCallIds(messages) : messages;
}

/** Reads a whole conversation. Chat templates reject a reply before the first user message. */
export function readMessages(list: readonly unknown[], report: ReportUnsent): Message[] {
  const parsed = parseMessages(list, report);
  const messages = parsed.some(isToolMessage) ? pairTools(parsed, report) : parsed;
  const firstAsked = messages.findIndex((message) => message.role === 'user');
  if (firstAsked === -1) throw new BadRow('it has no message from a user');

  const isUnasked = ({ role }: Message, at: number): boolean =>
    at < firstAsked && (role === 'assistant' || role === 'tool');
  if (!messages.some(isUnasked)) return messages;
  report('unasked', 'role=assistant');
  return messages.filter((message, at) => !isUnasked(message, at));
}

/** Whether a request is sent after this message: a user's, or the last of a reply's results. */
export function endsRequest(messages: readonly Pick<Message, 'role'>[], at: number): boolean {
  const [role, next] = [messages[at]?.role, messages[at + 1]?.role];
  return role === 'user' || (role === 'tool' && next !== 'tool' && next !== 'user');
}

export function requestsIn(messages: readonly Pick<Message, 'role'>[]): number {
  return messages.filter((_, at) => endsRequest(messages, at)).length;
}
