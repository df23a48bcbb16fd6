/**
 * Rewrites a row as the first release read it: without tool definitions and media, and with tool
 * calls and results as text. A study that it began must keep sending the same requests.
 */
import { isJsonObject, type JsonObject } from '../../core/json.js';
import { isMediaPart, takeMedia } from '../media/row-media.js';
import { findColumns } from './columns.js';
import { asList } from './messages.js';
import { BadRow } from './table.js';

const TEXT_ROLES = new Map([
  ['tool', 'user'],
  ['function', 'user'],
  ['observation', 'user'],
  ['function_call', 'assistant'],
]);

function isText(content: unknown): boolean {
  if (Array.isArray(content)) return content.every(isText);
  return !isJsonObject(content) || (typeof content.text === 'string' && !isMediaPart(content));
}

function textMessage(item: unknown): unknown {
  if (!isJsonObject(item)) return item;
  const speaker = item.role ?? item.from ?? item.speaker;
  if (typeof speaker !== 'string') return item;

  const content = item.content ?? item.value ?? item.text;
  if (!isText(content)) throw new BadRow('a message holds something other than text');
  const calls = Array.isArray(item.tool_calls) ? JSON.stringify(item.tool_calls) : content;
  const role = TEXT_ROLES.get(speaker.trim().toLowerCase()) ?? speaker;
  return { role, content: content || calls };
}

function withTextMessages(fields: JsonObject, column: string | null): JsonObject {
  const { messages, prompt, batch } = findColumns(Object.keys(fields));
  const entries = Object.entries(fields).map(([name, value]) => {
    if (batch.includes(name) && isJsonObject(value)) return [name, withTextMessages(value, null)];
    const isPrompt = name === column || prompt.includes(name);
    const isList = messages.includes(name) || (isPrompt && Array.isArray(value));
    return [name, (isList && asList(value)?.map(textMessage)) || value];
  });
  return Object.fromEntries(entries);
}

export function textOnlyRow(row: unknown, column: string | null): unknown {
  if (Array.isArray(row)) return row.map(textMessage);
  if (!isJsonObject(row) || row instanceof BadRow) return row;

  const fields = takeMedia(row, column)?.rest ?? row;
  const { tools } = findColumns(Object.keys(fields));
  const kept = Object.entries(fields).filter(([name]) => name === column || !tools.includes(name));
  return withTextMessages(Object.fromEntries(kept), column);
}
