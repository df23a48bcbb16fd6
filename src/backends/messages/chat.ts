/** Messages and tools as OpenAI's chat completions take them. */

import type { JsonObject } from '../../core/json.js';
import type { Message, ToolCall, ToolDefinition } from '../../core/turn.js';
import { chatParts } from './media.js';

export function chatTool(tool: ToolDefinition): JsonObject {
  return { type: 'function', function: tool };
}

function chatCall({ id, name, arguments: args }: ToolCall): JsonObject {
  return { id, type: 'function', function: { name, arguments: args } };
}

/** With `usesParts`, text is a list of one part, as vLLM's benchmark sends it. */
export function chatMessage(message: Message, usesParts: boolean): JsonObject {
  const { role, content: text, toolCalls, toolCallId } = message;
  if (message.media !== undefined) return { role, content: chatParts(message) };
  const content = usesParts ? [{ type: 'text', text }] : text;
  if (toolCalls !== undefined) {
    return { role, content: text === '' ? null : content, tool_calls: toolCalls.map(chatCall) };
  }
  return role === 'tool' ? { role, tool_call_id: toolCallId, content } : { role, content };
}
