/** A back end that a YAML or JSON file describes. */
import type { Backend, ReplySink } from '../../core/backend.js';
import { tryParseJson } from '../../core/json.js';
import { errorText } from '../../io/error-body.js';
import { asCount, CumulativeText, reportFinish, unexpectedFrame } from '../frame.js';
import type { BackendSettings } from '../settings.js';
import { templateEncoder } from './encode.js';
import { readTemplate, type Template } from './read.js';

/** Alternative paths to one value in a reply, each as a list of keys. */
type ReplyPaths = Template['text'];

/** The value at the first path that has one. */
function valueAt(root: unknown, paths: ReplyPaths): unknown {
  for (const keys of paths) {
    let value = root;
    for (const key of keys) {
      const hasKey = typeof value === 'object' && value !== null && Object.hasOwn(value, key);
      value = hasKey ? (value as Record<string, unknown>)[key] : undefined;
    }
    if (value !== undefined && value !== null) return value;
  }
  return undefined;
}

/** Strips an echoed prompt from the start of a streamed reply. */
class EchoStripper {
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

function readText(text: string, reply: ReplySink, template: Template): void {
  const echo = template.echoes_prompt ? reply.turn.prompt : '';
  reply.state ??= template.cumulative ? new CumulativeText(echo) : new EchoStripper(echo);
  reply.text((reply.state as CumulativeText | EchoStripper).next(text));
}

/** An empty list or object means no error. */
function errorAt(root: unknown, paths: ReplyPaths): string | null {
  const error = valueAt(root, paths);
  if (!error || (typeof error === 'object' && Object.keys(error).length === 0)) return null;
  return errorText(error) ?? errorText(root) ?? JSON.stringify(error);
}

function readJson(root: unknown, reply: ReplySink, template: Template): void {
  const error = errorAt(root, template.error);
  if (error !== null) {
    reply.fail(error);
    return;
  }

  const found = valueAt(root, template.text);
  const text: unknown = Array.isArray(found) ? found[0] : found;
  if (typeof text === 'string') {
    readText(text, reply, template);
  } else if (template.framing === 'json' || text !== undefined) {
    const paths = template.text.map((keys) => `"${keys.join('.')}"`);
    throw unexpectedFrame(`text at ${paths.join(' or ')}`);
  }

  reply.usage(
    asCount(valueAt(root, template.input_tokens)),
    asCount(valueAt(root, template.output_tokens)),
  );
  const reason = valueAt(root, template.finish_reason);
  if (reason === true) reply.end();
  else reportFinish(reason, reply);
}

function decode(frame: Buffer, reply: ReplySink, template: Template): void {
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
    if (root !== undefined) readJson(root, reply, template);
    else if (!isLast && data.trim() !== '') throw unexpectedFrame('JSON');
  }
  if (isLast) reply.end();
}

export async function loadTemplate(file: string, settings: BackendSettings): Promise<Backend> {
  const template = await readTemplate(file);
  return {
    framing: template.framing,
    streams: settings.stream,
    marksEnd: template.done !== null || template.finish_reason.length > 0,
    encode: templateEncoder(template, file, settings),
    decode: (frame, reply) => decode(frame, reply, template),
  };
}
