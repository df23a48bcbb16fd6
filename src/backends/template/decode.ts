import type { ReplySink } from '../../core/backend.js';
import { tryParseJson } from '../../core/json.js';
import { errorText } from '../../io/error-body.js';
import { asCount, reportFinish, unexpectedFrame } from '../frame.js';
import { GrowingText } from '../growing-text.js';
import type { Places, Template } from './read.js';

/** The value at the first of the places that holds one. */
function find(root: unknown, places: Places): unknown {
  for (const keys of places) {
    let value = root;
    for (const key of keys) {
      const holder = typeof value === 'object' && value !== null && Object.hasOwn(value, key);
      value = holder ? (value as Record<string, unknown>)[key] : undefined;
    }
    if (value !== undefined && value !== null) return value;
  }
  return undefined;
}

/** Drops the prompt from the front of a reply that comes in pieces. */
class AfterEcho {
  #rest: string;

  constructor(prompt: string) {
    this.#rest = prompt;
  }

  next(piece: string): string {
    const rest = this.#rest;
    if (rest.startsWith(piece)) {
      this.#rest = rest.slice(piece.length);
      return '';
    }
    this.#rest = '';
    return piece.startsWith(rest) ? piece.slice(rest.length) : piece;
  }
}

function readText(text: string, reply: ReplySink, { cumulative, echoesPrompt }: Template): void {
  const echo = echoesPrompt ? reply.turn.prompt : '';
  reply.state ??= cumulative ? new GrowingText(echo) : new AfterEcho(echo);
  reply.text((reply.state as GrowingText | AfterEcho).next(text));
}

/** An empty list or object says that there were no errors. */
function errorAt(root: unknown, places: Places): string | null {
  const error = find(root, places);
  if (!error || (typeof error === 'object' && Object.keys(error).length === 0)) return null;
  return errorText(error) ?? errorText(root) ?? JSON.stringify(error);
}

function readValue(root: unknown, reply: ReplySink, template: Template): void {
  const error = errorAt(root, template.error);
  if (error !== null) {
    reply.fail(error);
    return;
  }

  const found = find(root, template.text);
  const text: unknown = Array.isArray(found) ? found[0] : found;
  if (typeof text === 'string') {
    readText(text, reply, template);
  } else if (template.framing === 'json' || text !== undefined) {
    throw unexpectedFrame(
      `text at ${template.text.map((keys) => `"${keys.join('.')}"`).join(' or ')}`,
    );
  }

  reply.usage(
    asCount(find(root, template.inputTokens)),
    asCount(find(root, template.outputTokens)),
  );
  const reason = find(root, template.finishReason);
  if (reason === true) reply.end();
  else reportFinish(reason, reply);
}

export function decodeByTemplate(frame: Buffer, reply: ReplySink, template: Template): void {
  const data = frame.toString();
  if (template.framing === 'text') {
    readText(data, reply, template);
    return;
  }
  if (reply.event === 'ping') return;

  const isLast = reply.event === template.done;
  if (data.trim() === (template.done ?? '[DONE]')) {
    reply.end();
  } else if (template.text.length === 0) {
    if (!isLast) readText(data, reply, template);
  } else {
    const root = tryParseJson(data);
    if (root !== undefined) readValue(root, reply, template);
    else if (!isLast && data.trim() !== '') throw unexpectedFrame('JSON');
  }
  if (isLast) reply.end();
}
