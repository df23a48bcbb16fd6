import type { ReplySink } from '../core/backend.js';
import { isJsonObject, type JsonObject, tryParseJson } from '../core/json.js';
import { errorText } from '../io/error-body.js';

const NO_FIELDS: JsonObject = {};
const NO_ITEMS: readonly unknown[] = [];
const OPEN_BRACKET = 0x5b;

const FAILED_ENDINGS = new Set(['abort', 'error', 'cancelled', 'timeout']);

/** Other protocols' words for OpenAI's `length` and `stop`, so that runs compare across servers. */
const ENDINGS = new Map([
  ['max_tokens', 'length'],
  ['max_output_tokens', 'length'],
  ['end_turn', 'stop'],
  ['eos_token', 'stop'],
  ['stop_sequence', 'stop'],
]);

// Servers leave out, null or retype whatever they like, so each field is read through one of these.

export function asObject(value: unknown): JsonObject {
  return isJsonObject(value) ? value : NO_FIELDS;
}

export function asList(value: unknown): readonly unknown[] {
  return Array.isArray(value) ? value : NO_ITEMS;
}

export function asText(value: unknown): string {
  return typeof value === 'string' ? value : '';
}

export function asCount(value: unknown): number | null {
  return typeof value === 'number' && Number.isSafeInteger(value) && value >= 0 ? value : null;
}

/** True for the `[DONE]` that ends a stream. */
export function isDone(frame: Buffer): boolean {
  return frame[0] === OPEN_BRACKET && frame.toString('latin1').trim() === '[DONE]';
}

/** What a decoder throws for a frame of another format. The exchange adds the frame itself. */
export function unexpectedFrame(wanted: string): Error {
  return new Error(`Expected ${wanted}`);
}

/** The words of an error that a server put inside a 200 reply, else null. */
function reportedError(event: JsonObject): string | null {
  const { error } = event;
  if (error) return errorText(error) ?? errorText(event) ?? JSON.stringify(error);
  if (event.object === 'error' || event.type === 'error') {
    return errorText(event) ?? JSON.stringify(event);
  }
  return event.detail ? errorText(event) : null;
}

/** The object in a frame. Null for a keep-alive, and for an error, which is reported here. */
export function readEvent(frame: Buffer, reply: ReplySink): JsonObject | null {
  const text = frame.toString();
  const event = tryParseJson(text);
  if (!isJsonObject(event)) {
    if (reply.event === 'ping' || text.trim() === '') return null;
    throw unexpectedFrame('a JSON object');
  }
  const error = reportedError(event);
  if (error === null) return event;
  reply.fail(error);
  return null;
}

/** Reports why generation stopped. A server that gave up on a request has failed it. */
export function reportFinish(reason: unknown, reply: ReplySink): void {
  if (typeof reason !== 'string' || reason === '') return;
  if (FAILED_ENDINGS.has(reason)) {
    reply.fail(`The server ended the reply with finish_reason "${reason}".`);
  } else {
    reply.finish(ENDINGS.get(reason) ?? reason);
  }
}
