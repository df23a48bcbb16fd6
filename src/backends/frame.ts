/** Helpers for decoding reply frames, shared by the back ends. */
import type { ReplySink } from '../core/backend.js';
import { isJsonObject, type JsonObject, tryParseJson } from '../core/json.js';
import { errorText } from '../io/error-body.js';

const NO_FIELDS: JsonObject = {};
const NO_ITEMS: readonly unknown[] = [];
export const OPEN_BRACKET = 0x5b;
const REPLACEMENT_CHARACTER = 0xfffd;

// A server may omit any field, or send null or another type, so fields are read through these.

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

/** The error for a frame in another format. The exchange appends the frame to the message. */
export function unexpectedFrame(wanted: string): Error {
  return new Error(`Expected ${wanted}`);
}

/** The message of an error inside a 200 reply, or null. */
export function reportedError(event: JsonObject): string | null {
  const { error } = event;
  if (error) return errorText(error) ?? errorText(event) ?? JSON.stringify(error);
  if (event.object === 'error' || event.type === 'error') {
    return errorText(event) ?? JSON.stringify(event);
  }
  // MiniMax reports a failure as a status beside the reply.
  const status = asObject(event.base_resp);
  if (status.status_code) return asText(status.status_msg) || JSON.stringify(status);
  return event.detail ? errorText(event) : null;
}

/** Parses a JSON frame. Returns null for a keep-alive, or after reporting an error to `reply`. */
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

/** Reports a finish reason, if there is one. Dynamo gives a failure as `{"error": message}`. */
export function reportFinish(reason: unknown, reply: ReplySink): void {
  if (typeof reason === 'string' && reason !== '') reply.finish(reason);
  else if (isJsonObject(reason) && reason.error) reply.fail(reportedError(reason) ?? '');
}

/** Reports a tool call or a piece of one. A name starts a call, and `args` is text or an object. */
export function reportToolCall(name: unknown, args: unknown, reply: ReplySink): void {
  if (typeof name === 'string' && name !== '') reply.toolCall?.(name);
  reply.aside(isJsonObject(args) ? JSON.stringify(args) : asText(args));
}

/** The reasoning count in a usage object, under any protocol's name for it. */
export function reasoningCount(usage: JsonObject): number | null {
  const details = asObject(usage.completion_tokens_details ?? usage.output_tokens_details);
  return asCount(details.reasoning_tokens ?? details.thinking_tokens ?? usage.reasoning_tokens);
}

/** Extracts the new text from frames that each repeat all the output so far. */
export class CumulativeText {
  #seenLength = 0;
  #echo: string | null;

  /** `echo` is the prompt, which is skipped if the text starts with it. */
  constructor(echo: string | null = null) {
    this.#echo = echo;
  }

  next(whole: string): string {
    if (this.#echo !== null && whole !== '') {
      if (whole.startsWith(this.#echo)) this.#seenLength = this.#echo.length;
      this.#echo = null;
    }

    // An incomplete UTF-8 sequence decodes as U+FFFD until a later token completes it.
    let end = whole.length;
    while (end > this.#seenLength && whole.charCodeAt(end - 1) === REPLACEMENT_CHARACTER) end--;
    if (end <= this.#seenLength) return '';
    const piece = whole.slice(this.#seenLength, end);
    this.#seenLength = end;
    return piece;
  }
}
