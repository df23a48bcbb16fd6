import type { ReplySink } from '../core/backend.js';
import { isJsonObject, type JsonObject } from '../core/json.js';
import { asCount, asList, asObject, asText, isDone, readEvent, reportFinish } from './frame.js';

/** Content is text or, from some servers, a list of typed parts. */
function readContent(content: unknown, reply: ReplySink): void {
  if (typeof content === 'string') {
    reply.text(content);
    return;
  }
  for (const part of asList(content)) {
    const { text, thinking } = asObject(part);
    reply.text(asText(text));
    reply.aside(asText(thinking));
    for (const thought of asList(thinking)) reply.aside(asText(asObject(thought).text));
  }
}

function readCall(call: unknown, reply: ReplySink): void {
  const { name, arguments: given } = asObject(call);
  reply.aside(asText(name) + (isJsonObject(given) ? JSON.stringify(given) : asText(given)));
}

function readMessage(message: JsonObject, reply: ReplySink): void {
  // Some releases of vLLM send the same reasoning under both names.
  const reasoning = message.reasoning || message.reasoning_content;
  if (reasoning) reply.aside(asText(reasoning));
  if (message.content) readContent(message.content, reply);
  if (message.refusal) reply.text(asText(message.refusal));
  if (message.function_call) readCall(message.function_call, reply);
  for (const call of asList(message.tool_calls)) readCall(asObject(call).function, reply);
}

function readChoice(choice: JsonObject, reply: ReplySink): void {
  const message = choice.delta ?? choice.message;
  if (isJsonObject(message)) readMessage(message, reply);
  else reply.text(asText(choice.text));
  reportFinish(choice.finish_reason, reply);
}

function readUsage(usage: JsonObject, reply: ReplySink): void {
  // Ollama puts an all-zero usage on chunks that come before the real one.
  if (usage.prompt_tokens === 0 && usage.completion_tokens === 0) return;
  reply.usage(
    asCount(usage.prompt_tokens),
    asCount(usage.completion_tokens),
    asCount(asObject(usage.prompt_tokens_details).cached_tokens),
  );
}

/** Reads a chunk, or a whole reply, of the chat or the completions route. */
export function readCompletion(completion: JsonObject, reply: ReplySink): void {
  for (const choice of asList(completion.choices)) readChoice(asObject(choice), reply);
  if (isJsonObject(completion.usage)) readUsage(completion.usage, reply);
}

export function decodeOpenAiStream(frame: Buffer, reply: ReplySink): void {
  if (isDone(frame)) {
    reply.end();
    return;
  }
  const chunk = readEvent(frame, reply);
  if (chunk !== null) readCompletion(chunk, reply);
}
