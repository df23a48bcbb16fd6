/** Messages as Ollama's own chat API takes them. Its tools have the form of OpenAI's. */

import { type JsonObject, tryParseJson } from '../../core/json.js';
import type { Message, ToolCall } from '../../core/turn.js';
import { ollamaImages } from './media.js';

function ollamaCall({ id, name, arguments: args }: ToolCall): JsonObject {
  return { id, function: { name, arguments: tryParseJson(args) } };
}

/** A result names its tool, which is what Ollama's templates match it by. */
export function ollamaMessages(messages: readonly Message[]): JsonObject[] {
  let calls: readonly ToolCall[] = [];
  return messages.map(({ role, content, toolCalls, toolCallId, media }) => {
    calls = toolCalls ?? calls;
    if (role !== 'tool')
      return { role, content, images: ollamaImages(media), tool_calls: toolCalls?.map(ollamaCall) };
    const name = calls.find((call) => call.id === toolCallId)?.name;
    return { role, content, tool_name: name, tool_call_id: toolCallId };
  });
}
