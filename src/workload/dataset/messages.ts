/** Parses lists of chat messages in the formats that datasets use. */
import { stringify } from 'lossless-json';
import { isJsonObject, type JsonObject } from '../../core/json.js';
import type { Message } from '../../core/turn.js';
import { columnRole } from './columns.js';
import { parseRowJson } from './row-json.js';
import { BadRow, quoted } from './table.js';
import { holdsSomething, kindByName, type UnsentKind, unusedFields } from './unsent.js';

export const ROLES = ['user', 'assistant', 'system', 'developer'] as const;

const SPEAKERS = {
  // A tool's result is sent as the user's text, since a message here has only a role and text.
  user: ['user', 'human', 'prompter', 'tool', 'function', 'observation'],
  assistant: ['assistant', 'gpt', 'chatgpt', 'bing', 'bard', 'bot', 'model', 'ai', 'function_call'],
  system: ['system'],
  developer: ['developer'],
};
const TOOL_SPEAKERS = ['tool', 'function', 'observation', 'function_call'];

const ROLE_OF = new Map(ROLES.flatMap((role) => SPEAKERS[role].map((name) => [name, role])));

/** Told of each part of a message that is not sent as it stands, by its path within the message. */
export type ReportUnsent = (kind: UnsentKind, path: string) => void;

/** The value as a list, parsing JSON text as found in a table's cell; else null. */
export function asList(value: unknown): unknown[] | null {
  const isJsonText = typeof value === 'string' && /^\s*\[\s*[{"\d\]-]/.test(value);
  const list = isJsonText ? parseRowJson(value) : value;
  return Array.isArray(list) ? list : null;
}

/** Null for a part that is left out. LLaMA-Factory's parts have `value` in place of `text`. */
function partText(part: JsonObject, report: ReportUnsent): string | null {
  const { type = 'text' } = part;
  if (type === 'reasoning' || type === 'thinking') {
    report('reasoning', `content[type=${type}]`);
    return null;
  }
  const hasValue = (type === 'text' || type === 'tool_call') && typeof part.text !== 'string';
  const field = hasValue ? 'value' : 'text';
  const text = part[field];
  if (typeof text !== 'string') {
    const kind = quoted(part.type ?? Object.keys(part).join(', '));
    throw new BadRow(`a message has a part that is not text: ${kind}`);
  }

  if (type === 'tool_call') report('toolText', 'content[type=tool_call]');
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

function readRole(speaker: unknown, report: ReportUnsent): string {
  const name = String(speaker).trim().toLowerCase();
  const role = ROLE_OF.get(name);
  if (role === undefined) throw new BadRow(`a message has the unknown role ${quoted(speaker)}`);
  if (TOOL_SPEAKERS.includes(name)) report('toolText', `role=${name}`);
  return role;
}

/** A message's text, or else its tool calls as JSON. */
function readContent(item: JsonObject, field: string | undefined, report: ReportUnsent): string {
  const content = item[field ?? ''];
  if (field === 'texts' && Array.isArray(content) && content.length > 1) report('joined', field);
  const text = textOf(content, report) ?? '';
  if (!holdsSomething(item.tool_calls)) return text;

  const hasText = /\S/.test(text);
  report(hasText ? 'toolCalls' : 'toolText', 'tool_calls');
  return hasText ? text : (stringify(item.tool_calls) ?? '');
}

const TEXT_FIELDS = ['content', 'value', 'text', 'texts'];

function readMessage(given: unknown, report: ReportUnsent): Message[] {
  const isJsonText = typeof given === 'string' && given.startsWith('{');
  const parsed = (isJsonText ? parseRowJson(given) : undefined) ?? given;
  if (typeof parsed === 'string') return [{ role: 'user', content: parsed }];
  if (!isJsonObject(parsed)) throw new BadRow('a message is neither text nor an object');

  const isUsual =
    ('from' in parsed && 'value' in parsed) || ('role' in parsed && 'content' in parsed);
  const item = isUsual ? parsed : withLowerCaseKeys(parsed);
  const speaker = firstOf(item, ['role', 'from', 'speaker']);
  const field = firstOf(item, TEXT_FIELDS);
  if (speaker === undefined) {
    const asked = firstOf(item, ['human', 'user']);
    if (asked !== undefined) return readPair(item, asked, report);
    // In AIPerf's turns, text without a role is the user's.
    if (!field?.startsWith('text')) throw new BadRow('a message has neither "role" nor "from"');
  }

  const role = speaker === undefined ? 'user' : readRole(item[speaker], report);
  if (!TEXT_FIELDS.some((name) => name in item) && !Array.isArray(item.tool_calls)) {
    throw new BadRow('a message has no "content" or "value"');
  }
  reportUnused(item, [speaker, field, 'tool_calls'], report);
  return [{ role, content: readContent(item, field, report) }];
}

/**
 * Drops empty messages and any reply before the first user message, and merges consecutive replies:
 * chat templates reject all three.
 */
export function readMessages(list: readonly unknown[], report: ReportUnsent): Message[] {
  const messages: Message[] = [];
  let isAsked = false;
  for (const message of list.flatMap((item) => readMessage(item, report))) {
    const isReply = message.role === 'assistant';
    if (!/\S/.test(message.content)) continue;
    if (isReply && !isAsked) {
      report('unasked', 'role=assistant');
      continue;
    }

    isAsked ||= message.role === 'user';
    const last = messages.at(-1);
    if (isReply && last?.role === 'assistant') {
      messages[messages.length - 1] = { ...last, content: `${last.content}\n\n${message.content}` };
    } else {
      messages.push(message);
    }
  }
  if (!isAsked) throw new BadRow('it has no message from a user');
  return messages;
}
