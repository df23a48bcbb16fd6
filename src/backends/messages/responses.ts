/** Messages and tools as OpenAI's Responses API takes them. */

import type { JsonObject } from '../../core/json.js';
import type { Message, ToolCall, ToolDefinition } from '../../core/turn.js';
import { responsesParts } from './media.js';

/** Unlike chat completions, this API requires `parameters` and is strict by default. */
export function responsesTool(tool: ToolDefinition): JsonObject {
  const { parameters = null, strict = false } = tool;
  return { type: 'function', ...tool, parameters, strict };
}

function callItem({ id, name, arguments: args }: ToolCall): JsonObject {
  return { type: 'function_call', call_id: id, name, arguments: args };
}

/** Calls and results are items of their own, beside the messages. */
function itemsOf(message: Message): JsonObject[] {
  const { role, content, toolCalls, toolCallId } = message;
  if (message.media !== undefined) return [{ role, content: responsesParts(message) }];
  if (role === 'tool') {
    return [{ type: 'function_call_output', call_id: toolCallId, output: content }];
  }
  // llama.cpp refuses an assistant's message without the type, which the API makes optional.
  const text = role === 'assistant' ? { type: 'message', role, content } : { role, content };
  if (toolCalls === undefined) return [text];
  return [...(content === '' ? [] : [text]), ...toolCalls.map(callItem)];
}

export function responsesInput(messages: readonly Message[]): unknown {
  const items = messages.flatMap(itemsOf);
  const [first] = items;
  const isLoneText = items.length === 1 && typeof first?.content === 'string';
  return isLoneText && first.role === 'user' ? first.content : items;
}
