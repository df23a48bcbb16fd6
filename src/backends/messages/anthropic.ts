/** Messages and tools as Anthropic's Messages API takes them. */

import { type JsonObject, tryParseJson } from '../../core/json.js';
import type { Message, ToolCall, ToolDefinition } from '../../core/turn.js';
import { anthropicParts } from './media.js';

const NO_PARAMETERS = { type: 'object', properties: {} };

export function anthropicTool(tool: ToolDefinition): JsonObject {
  const { name, description, parameters, strict } = tool;
  const hasSchema = parameters !== undefined && Object.keys(parameters).length > 0;
  return { name, description, input_schema: hasSchema ? parameters : NO_PARAMETERS, strict };
}

/** The API allows fewer characters in an id than other servers write, as in `functions.bash:0`. */
function allowedId(id = ''): string {
  return id.replace(/[^\w-]/g, (character) => `_${character.charCodeAt(0).toString(16)}`);
}

function useBlock({ id, name, arguments: args }: ToolCall): JsonObject {
  return { type: 'tool_use', id: allowedId(id), name, input: tryParseJson(args) };
}

/** The API refuses a text block of only white space. */
function blocksOf(message: Message): JsonObject[] {
  const { role, content, toolCalls = [], toolCallId } = message;
  if (message.media !== undefined) return anthropicParts(message);
  if (role === 'tool')
    return [{ type: 'tool_result', tool_use_id: allowedId(toolCallId), content }];
  const text = /\S/.test(content) ? [{ type: 'text', text: content }] : [];
  return [...text, ...toolCalls.map(useBlock)];
}

const isSystem = ({ role }: Message): boolean => role === 'system' || role === 'developer';

export function anthropicSystem(messages: readonly Message[]): string | undefined {
  const texts = messages.filter(isSystem).map((message) => message.content);
  return texts.join('\n\n') || undefined;
}

/** All the results of one reply, and any user text after them, must be in one user message. */
export function anthropicMessages(messages: readonly Message[]): JsonObject[] {
  const sent: JsonObject[] = [];
  let results: JsonObject[] | null = null;
  for (const message of messages.filter((it) => !isSystem(it))) {
    const { role, content } = message;
    if (results !== null && role !== 'assistant') {
      results.push(...blocksOf(message));
    } else if (role === 'tool') {
      results = blocksOf(message);
      sent.push({ role: 'user', content: results });
    } else {
      results = null;
      const isText = message.toolCalls === undefined && message.media === undefined;
      sent.push({ role, content: isText ? content : blocksOf(message) });
    }
  }
  return sent;
}
