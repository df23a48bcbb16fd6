import type { Backend, ReplySink } from '../core/backend.js';
import type { JsonObject } from '../core/json.js';
import type { Message } from '../core/turn.js';
import {
  asCount,
  asList,
  asObject,
  asText,
  isDone,
  readEvent,
  reportFinish,
  unexpectedFrame,
} from './frame.js';
import { type BackendSettings, jsonBody } from './settings.js';

const HEADERS = { 'anthropic-version': '2023-06-01' };

/** The three parts of the prompt's size. A later event may repeat, null or leave out any of them. */
interface PromptParts {
  readonly fresh: number | null;
  readonly read: number | null;
  readonly written: number | null;
}

function readUsage(usage: JsonObject, outputTokens: number | null, reply: ReplySink): void {
  const before = reply.state as PromptParts | undefined;
  const parts: PromptParts = {
    fresh: asCount(usage.input_tokens) ?? before?.fresh ?? null,
    read: asCount(usage.cache_read_input_tokens) ?? before?.read ?? null,
    written: asCount(usage.cache_creation_input_tokens) ?? before?.written ?? null,
  };
  reply.state = parts;

  const { fresh, read, written } = parts;
  reply.usage(fresh === null ? null : fresh + (read ?? 0) + (written ?? 0), outputTokens, read);
}

/** A content block, or a delta of one. A signature is not output. */
function readBlock(block: JsonObject, reply: ReplySink): void {
  reply.text(asText(block.text));
  reply.aside(asText(block.thinking ?? block.partial_json ?? block.name));
}

function readEnding(reason: unknown, usage: JsonObject, reply: ReplySink): void {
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
      break;
    case 'content_block_start':
      readBlock(asObject(event.content_block), reply);
      break;
    case 'message_start':
      // Its output count is a placeholder, which must not stand if no later one comes.
      readUsage(asObject(asObject(event.message).usage), null, reply);
      break;
    case 'message_delta':
      readEnding(asObject(event.delta).stop_reason, asObject(event.usage), reply);
      break;
    case 'message_stop':
      reply.end();
      break;
    case 'message':
      for (const block of asList(event.content)) readBlock(asObject(block), reply);
      readEnding(event.stop_reason, asObject(event.usage), reply);
      reply.end();
      break;
    case '':
      throw unexpectedFrame('a message or one of its events');
  }
}

const isSystem = ({ role }: Message): boolean => role === 'system' || role === 'developer';

export function anthropic(settings: BackendSettings): Backend {
  const { stream } = settings;
  return {
    framing: stream ? 'sse' : 'json',
    marksEnd: true,
    // Anthropic reads the first. vLLM and SGLang guard this route with the second.
    authorize: (apiKey) => ({ 'x-api-key': apiKey, authorization: `Bearer ${apiKey}` }),
    encode(turn) {
      const system = turn.messages.filter(isSystem).map((message) => message.content);
      const fields = {
        model: turn.model || undefined,
        system: system.join('\n\n') || undefined,
        messages: turn.messages.filter((message) => !isSystem(message)),
        max_tokens: turn.outputTokens,
        stream,
      };
      return { path: '/v1/messages', headers: HEADERS, body: jsonBody(fields, turn, settings) };
    },
    decode,
  };
}
