import type { Backend, ReplySink } from '../core/backend.js';
import { isJsonObject, type JsonObject } from '../core/json.js';
import type { Turn } from '../core/turn.js';
import {
  asCount,
  asList,
  asObject,
  asText,
  isDone,
  readEvent,
  reasoningCount,
  reportedError,
  reportFinish,
  reportToolCall,
  unexpectedFrame,
} from './frame.js';
import { chatMessage, chatTool } from './messages/chat.js';
import { readOpenAiReport } from './server-report.js';
import { type BackendSettings, jsonBody } from './settings.js';

/** Content is text or, from some servers, a list of typed parts. */
function readContent(content: unknown, reply: ReplySink): void {
  if (typeof content === 'string') {
    reply.text(content);
    return;
  }
  for (const part of asList(content)) {
    const { text, thinking } = asObject(part);
    reply.text(asText(text));
    reply.aside(asText(thinking), 'reasoning');
    for (const thought of asList(thinking))
      reply.aside(asText(asObject(thought).text), 'reasoning');
  }
}

function readToolCall(call: unknown, reply: ReplySink): void {
  const { name, arguments: args } = asObject(call);
  reportToolCall(name, args, reply);
}

function readMessage(message: JsonObject, reply: ReplySink): void {
  // Some releases of vLLM send the same reasoning under both names.
  const reasoning = message.reasoning || message.reasoning_content;
  if (reasoning) reply.aside(asText(reasoning), 'reasoning');
  if (message.content) readContent(message.content, reply);
  if (message.refusal) reply.text(asText(message.refusal));
  if (message.function_call) readToolCall(message.function_call, reply);
  for (const call of asList(message.tool_calls)) readToolCall(asObject(call).function, reply);
}

function readChoice(choice: JsonObject, reply: ReplySink): void {
  reply.choice?.(asCount(choice.index) ?? 0);
  const message = choice.delta ?? choice.message;
  if (isJsonObject(message)) readMessage(message, reply);
  else reply.text(asText(choice.text));

  // Some servers put the role, and most the finish reason, in the chunk of a token.
  const isEmpty = isJsonObject(message) ? message.content === '' : choice.text === '';
  if (isEmpty) reply.token?.(Boolean(asObject(message).role || choice.finish_reason));

  // Gateways put a provider's error in the choice.
  if (choice.error) reply.fail(reportedError(choice) ?? '');
  reportFinish(choice.finish_reason, reply);
}

function readUsage(usage: JsonObject, reply: ReplySink): void {
  // Ollama puts an all-zero usage on chunks that come before the real one.
  if (usage.prompt_tokens === 0 && usage.completion_tokens === 0) return;
  const input = asCount(usage.prompt_tokens);
  const completion = asCount(usage.completion_tokens);
  const cached = asObject(usage.prompt_tokens_details).cached_tokens;
  const reasoning = reasoningCount(usage);

  // xAI counts reasoning beside the completion and not within it, which the total shows.
  const sum = (completion ?? Number.NaN) + (reasoning ?? 0);
  const output = usage.total_tokens === (input ?? 0) + sum ? sum : completion;
  reply.usage(input, output, asCount(cached), reasoning);
}

/** Reads a chunk, or a whole reply, of the chat or the completions route. */
export function readCompletion(completion: JsonObject, reply: ReplySink): void {
  for (const choice of asList(completion.choices)) readChoice(asObject(choice), reply);
  if (isJsonObject(completion.usage)) readUsage(completion.usage, reply);
  readOpenAiReport(completion, reply);
}

function decodeStream(frame: Buffer, reply: ReplySink): void {
  if (isDone(frame)) {
    reply.end();
    return;
  }
  const chunk = readEvent(frame, reply);
  if (chunk !== null) readCompletion(chunk, reply);
}

function decodeUnstreamed(frame: Buffer, reply: ReplySink): void {
  const completion = readEvent(frame, reply);
  if (completion === null) return;
  if (!Array.isArray(completion.choices)) throw unexpectedFrame('a reply with "choices"');
  readCompletion(completion, reply);
  reply.end();
}

function openAiBackend(
  settings: BackendSettings,
  path: string,
  promptFields: (turn: Turn) => JsonObject,
): Backend {
  const { stream, dialect } = settings;
  const shared = {
    stream: dialect.bodyStyle === 'genai-perf' ? stream || undefined : stream,
    stream_options: stream && dialect.streamUsage ? { include_usage: true } : undefined,
    ignore_eos: dialect.ignoreEos || undefined,
  };
  return {
    framing: stream ? 'sse' : 'json',
    marksEnd: true,
    stateless: true,
    ignoredFields: ['id', 'created', 'obfuscation'],
    encode(turn) {
      const fields = { model: turn.model || undefined, ...promptFields(turn), ...shared };
      return { path, body: jsonBody(fields, turn, settings) };
    },
    decode: stream ? decodeStream : decodeUnstreamed,
  };
}

/** Uses the user's name for the output limit, if given: some servers refuse a body with both. */
function limitField(turn: Turn, { dialect, extraBody }: BackendSettings): string {
  for (const fields of [extraBody, turn.body]) {
    if (typeof fields?.max_completion_tokens === 'number') return 'max_completion_tokens';
    if (typeof fields?.max_tokens === 'number') return 'max_tokens';
  }
  return dialect.maxTokensField;
}

export function openAiChat(settings: BackendSettings): Backend {
  const usesParts = settings.dialect.bodyStyle === 'vllm';
  const backend = openAiBackend(settings, '/v1/chat/completions', (turn) => {
    const messages = turn.messages.map((message) => chatMessage(message, usesParts));
    const tools = turn.tools?.map(chatTool);
    return limitField(turn, settings) === 'max_tokens'
      ? { messages, tools, max_tokens: turn.outputTokens }
      : { messages, tools, max_completion_tokens: turn.outputTokens };
  });
  return { ...backend, carries: ['tools', 'image', 'audio', 'video'] };
}

export function openAiCompletions(settings: BackendSettings): Backend {
  const { bodyStyle } = settings.dialect;
  return openAiBackend(settings, '/v1/completions', (turn) => ({
    prompt: bodyStyle === 'genai-perf' ? [turn.prompt] : turn.prompt,
    max_tokens: turn.outputTokens,
    logprobs: bodyStyle === 'vllm' ? null : undefined,
  }));
}
