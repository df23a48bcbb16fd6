import type { Backend, ReplySink } from '../core/backend.js';
import type { JsonObject } from '../core/json.js';
import {
  asCount,
  asList,
  asObject,
  asText,
  isDone,
  readEvent,
  reasoningCount,
  reportFinish,
  reportToolCall,
  unexpectedFrame,
} from './frame.js';
import { anthropicMessages, anthropicSystem, anthropicTool } from './messages/anthropic.js';
import { type BackendSettings, jsonBody } from './settings.js';

const HEADERS = { 'anthropic-version': '2023-06-01' };

/** The three counts that add up to the input tokens. A later event may omit or null any of them. */
interface InputCounts {
  readonly uncached: number | null;
  readonly cacheRead: number | null;
  readonly cacheWrite: number | null;
}

function readUsage(usage: JsonObject, outputTokens: number | null, reply: ReplySink): void {
  const before = reply.state as InputCounts | undefined;
  const counts: InputCounts = {
    uncached: asCount(usage.input_tokens) ?? before?.uncached ?? null,
    cacheRead: asCount(usage.cache_read_input_tokens) ?? before?.cacheRead ?? null,
    cacheWrite: asCount(usage.cache_creation_input_tokens) ?? before?.cacheWrite ?? null,
  };
  reply.state = counts;

  const { uncached, cacheRead, cacheWrite } = counts;
  const inputTokens = uncached === null ? null : uncached + (cacheRead ?? 0) + (cacheWrite ?? 0);
  reply.usage(inputTokens, outputTokens, cacheRead, reasoningCount(usage));
}

/** A content block, or a delta of one. A signature is not output. */
function readBlock(block: JsonObject, reply: ReplySink): void {
  reply.text(asText(block.text));
  reply.aside(asText(block.thinking), 'reasoning');
  // A streamed call starts with an empty input, and its arguments follow as deltas.
  const hasInput = block.input !== undefined && Object.keys(asObject(block.input)).length > 0;
  reportToolCall(block.name, hasInput ? block.input : block.partial_json, reply);
  if (block.type === 'redacted_thinking') reply.hiddenReasoning?.();
}

function readFinish(reason: unknown, usage: JsonObject, reply: ReplySink): void {
  readUsage(usage, asCount(usage.output_tokens), reply);
  reportFinish(reason, reply);
}

function decode(frame: Buffer, reply: ReplySink): void {
  if (isDone(frame)) return;
  const event = readEvent(frame, reply);
  if (event === null) return;

  switch (asText(event.type) || reply.event) {
    case 'content_block_delta':
      readBlock(asObject(event.delta), reply);
      if (asObject(event.delta).text === '') reply.token?.();
      break;
    case 'content_block_start':
      readBlock(asObject(event.content_block), reply);
      break;
    case 'message_start':
      // The output count here is a placeholder. It is ignored in case no real count follows.
      readUsage(asObject(asObject(event.message).usage), null, reply);
      break;
    case 'message_delta':
      readFinish(asObject(event.delta).stop_reason, asObject(event.usage), reply);
      break;
    case 'message_stop':
      reply.end();
      break;
    case 'message':
      for (const block of asList(event.content)) readBlock(asObject(block), reply);
      readFinish(event.stop_reason, asObject(event.usage), reply);
      reply.end();
      break;
    case '':
      throw unexpectedFrame('a message or one of its events');
  }
}

export function anthropic(settings: BackendSettings): Backend {
  const { stream } = settings;
  return {
    framing: stream ? 'sse' : 'json',
    marksEnd: true,
    carries: ['tools', 'image'],
    // Anthropic reads x-api-key; vLLM and SGLang check the bearer token on this route.
    authorize: (apiKey) => ({ 'x-api-key': apiKey, authorization: `Bearer ${apiKey}` }),
    encode(turn) {
      const fields = {
        model: turn.model || undefined,
        system: anthropicSystem(turn.messages),
        messages: anthropicMessages(turn.messages),
        tools: turn.tools?.map(anthropicTool),
        max_tokens: turn.outputTokens,
        stream,
      };
      return { path: '/v1/messages', headers: HEADERS, body: jsonBody(fields, turn, settings) };
    },
    decode,
  };
}
