/** Parses lists of chat messages in the formats that datasets use. */
import { isJsonObject, type JsonObject, tryParseJson } from '../../core/json.js';
import type { Message } from '../../core/turn.js';
import { BadRow, quoted } from './table.js';

export const ROLES = ['user', 'assistant', 'system', 'developer'] as const;

const SPEAKERS = {
  // A tool's result is sent as the user's text, since a message here has only a role and text.
  user: ['user', 'human', 'prompter', 'tool', 'function', 'observation'],
  assistant: ['assistant', 'gpt', 'chatgpt', 'bing', 'bard', 'bot', 'model', 'ai', 'function_call'],
  system: ['system'],
  developer: ['developer'],
};

const ROLE_OF = new Map(ROLES.flatMap((role) => SPEAKERS[role].map((name) => [name, role])));

/** The value as a list, parsing JSON text as found in a table's cell; else null. */
export function asList(value: unknown): unknown[] | null {
  const isJsonText = typeof value === 'string' && /^\s*\[\s*[{"\d\]]/.test(value);
  const list = isJsonText ? tryParseJson(value) : value;
  return Array.isArray(list) ? list : null;
}

function textOf(content: unknown): string {
  if (typeof content === 'string') return content;
  if (content === null || content === undefined) return '';
  if (typeof content === 'number') return String(content);
  if (Array.isArray(content)) return content.map(textOf).join('\n');
  if (isJsonObject(content) && typeof content.text === 'string') return content.text;
  throw new BadRow('a message holds something other than text, such as an image');
}

function withLowerCaseKeys(item: JsonObject): JsonObject {
  const entries = Object.entries(item).map(([key, value]) => [key.trim().toLowerCase(), value]);
  return Object.fromEntries(entries);
}

function readMessage(given: unknown): Message[] {
  const isJsonText = typeof given === 'string' && given.startsWith('{');
  const parsed = (isJsonText ? tryParseJson(given) : undefined) ?? given;
  if (typeof parsed === 'string') return [{ role: 'user', content: parsed }];
  if (!isJsonObject(parsed)) throw new BadRow('a message is neither text nor an object');

  const isUsual =
    ('from' in parsed && 'value' in parsed) || ('role' in parsed && 'content' in parsed);
  const item = isUsual ? parsed : withLowerCaseKeys(parsed);
  const speaker = item.role ?? item.from ?? item.speaker;
  if (speaker === undefined) {
    const [asked, answered] = [item.human ?? item.user, item.assistant ?? item.gpt];
    if (asked === undefined) throw new BadRow('a message has neither "role" nor "from"');
    return [
      { role: 'user', content: textOf(asked) },
      { role: 'assistant', content: textOf(answered) },
    ];
  }
  const role = ROLE_OF.get(String(speaker).trim().toLowerCase());
  if (role === undefined) throw new BadRow(`a message has the unknown role ${quoted(speaker)}`);
  const calls = Array.isArray(item.tool_calls) ? JSON.stringify(item.tool_calls) : '';
  const field = ['content', 'value', 'text'].find((name) => name in item);
  if (field === undefined && calls === '')
    throw new BadRow('a message has no "content" or "value"');
  return [{ role, content: textOf(item[field ?? '']) || calls }];
}

/**
 * Drops empty messages and any reply before the first user message, and merges consecutive replies:
 * chat templates reject all three.
 */
export function readMessages(list: readonly unknown[]): Message[] {
  const messages: Message[] = [];
  let isAsked = false;
  for (const message of list.flatMap(readMessage)) {
    const isReply = message.role === 'assistant';
    if (!/\S/.test(message.content) || (isReply && !isAsked)) continue;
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
