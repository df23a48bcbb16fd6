import type { Backend, ReplySink } from '../core/backend.js';
import type { JsonObject } from '../core/json.js';
import type { Message, Turn } from '../core/turn.js';
import { readEvent, unexpectedFrame } from './frame.js';
import { decodeOpenAiStream, readCompletion } from './openai-decode.js';
import { type BackendSettings, jsonBody } from './settings.js';

function decodeWhole(frame: Buffer, reply: ReplySink): void {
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
    decode: stream ? decodeOpenAiStream : decodeWhole,
  };
}

/** A limit that the user set under either name replaces ours: some servers refuse to get both. */
function limitField(turn: Turn, { dialect, extraBody }: BackendSettings): string {
  for (const fields of [extraBody, turn.body]) {
    if (typeof fields?.max_completion_tokens === 'number') return 'max_completion_tokens';
    if (typeof fields?.max_tokens === 'number') return 'max_tokens';
  }
  return dialect.maxTokensField;
}

function inParts({ role, content }: Message): JsonObject {
  return { role, content: [{ type: 'text', text: content }] };
}

export function openAiChat(settings: BackendSettings): Backend {
  const isInParts = settings.dialect.bodyStyle === 'vllm';
  return openAiBackend(settings, '/v1/chat/completions', (turn) => {
    const messages = isInParts ? turn.messages.map(inParts) : turn.messages;
    return limitField(turn, settings) === 'max_tokens'
      ? { messages, max_tokens: turn.outputTokens }
      : { messages, max_completion_tokens: turn.outputTokens };
  });
}

export function openAiCompletions(settings: BackendSettings): Backend {
  const { bodyStyle } = settings.dialect;
  return openAiBackend(settings, '/v1/completions', (turn) => ({
    prompt: bodyStyle === 'genai-perf' ? [turn.prompt] : turn.prompt,
    max_tokens: turn.outputTokens,
    logprobs: bodyStyle === 'vllm' ? null : undefined,
  }));
}
