/** A back end that a YAML or JSON file describes. */

import type { Backend, ReplySink, WireRequest } from '../../core/backend.js';
import { batchSizeOf } from '../../core/batch.js';
import { isJsonObject, type JsonObject, tryParseJson } from '../../core/json.js';
import type { Turn } from '../../core/turn.js';
import { errorText } from '../../io/error-body.js';
import {
  asCount,
  asObject,
  CumulativeText,
  reasoningCount,
  reportFinish,
  unexpectedFrame,
} from '../frame.js';
import { parseOutline } from '../outline.js';
import { type BackendSettings, withUserFields } from '../settings.js';
import {
  fillStructure,
  fillText,
  needsOf,
  type PlaceholderValues,
  toText,
  valuesOf,
} from './placeholders.js';
import { badTemplate, hasText, placeholdersOf, readTemplate, type Template } from './read.js';
import { templateSecrets } from './secrets.js';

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

function readText(text: string, reply: ReplySink, template: Template, choice = 0): void {
  const echo = template.echoes_prompt ? reply.turn.prompt : '';
  reply.state ??= new Map();
  const readers = reply.state as Map<number, CumulativeText | EchoStripper>;
  const reader =
    readers.get(choice) ??
    (template.cumulative ? new CumulativeText(echo) : new EchoStripper(echo));
  readers.set(choice, reader);
  reply.text(reader.next(text));
}

/** Text under `choices` has its choice's number where OpenAI's format puts it, unless one is given. */
function withChoicePath(template: Template): Template {
  const { text, choice } = template;
  const hasChoices = text.some(([first]) => first === 'choices');
  return choice.length === 0 && hasChoices
    ? { ...template, choice: [['choices', '0', 'index']] }
    : template;
}

function readUsage(root: unknown, reply: ReplySink, template: Template): void {
  const output = asCount(valueAt(root, template.output_tokens));
  let reasoning = asCount(valueAt(root, template.reasoning_tokens));
  if (output !== null && reasoning === null) {
    const parents = template.output_tokens.map((keys) => keys.slice(0, -1));
    reasoning = reasoningCount(asObject(valueAt(root, parents)));
  }
  reply.usage(asCount(valueAt(root, template.input_tokens)), output, null, reasoning);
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
  const reason = valueAt(root, template.finish_reason);
  const choice = asCount(valueAt(root, template.choice)) ?? 0;
  reply.choice?.(choice);
  if (typeof text === 'string') {
    readText(text, reply, template, choice);
    reply.token?.(Boolean(reason) || reply.event === template.done);
  } else if (template.framing === 'json' || text !== undefined) {
    const paths = template.text.map((keys) => `"${keys.join('.')}"`);
    throw unexpectedFrame(`text at ${paths.join(' or ')}`);
  }

  readUsage(root, reply, template);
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

/** Any body is a success, unless it is JSON with an error or the template asks for results. */
function decodeWithoutText(frame: Buffer, reply: ReplySink, template: Template): void {
  const root = parseOutline(frame);
  if (errorAt(root, template.error) !== null) {
    // The outline would lack a long error message.
    reply.fail(errorAt(tryParseJson(frame.toString()) ?? root, template.error) ?? '');
    return;
  }

  reply.usage(asCount(valueAt(root, template.input_tokens)));
  if (template.results.length === 0) {
    reply.end();
    return;
  }
  // A list of bare scores looks like a vector, which the outline shortens.
  const outlined = valueAt(root, template.results);
  const isNumbers = Array.isArray(outlined) && typeof outlined[0] === 'number';
  const results = isNumbers ? valueAt(tryParseJson(frame.toString()), template.results) : outlined;
  if (!Array.isArray(results)) throw unexpectedFrame('a list at the place of "results"');
  reply.results?.(results.length, batchSizeOf(reply.turn));
}

/** Values of the right types. A column's is a number, which is JSON with or without quotes. */
function sampleValues(names: readonly string[]): PlaceholderValues {
  const columns = Object.fromEntries((needsOf(names).columns ?? []).map((name) => [name, 1]));
  const turn = { conversation: 0, turn: 0, model: 'a', messages: [], prompt: 'a', columns };
  return valuesOf(names, { ...turn, inputTokens: null, outputTokens: 1 }, true);
}

/** The Buffer round trip replaces a lone surrogate, on which `encodeURIComponent` throws. */
const escapeUrl = (value: unknown): string =>
  encodeURIComponent(Buffer.from(toText(value)).toString());

/** Escapes a value for a JSON body given as text, where the template supplies the quotes. */
const escapeJson = (value: unknown): string =>
  typeof value === 'string' ? JSON.stringify(value).slice(1, -1) : JSON.stringify(value);

/** URL-encodes fields. A list becomes a repeated key, as servers expect. */
function encodeForm(fields: JsonObject): string {
  return Object.entries(fields)
    .flatMap(([name, value]) => {
      const isRepeated = Array.isArray(value) && !value.some(isJsonObject);
      const items: unknown[] = isRepeated ? value : [value];
      return items
        .filter((item) => item !== undefined && item !== null)
        .map((item) => `${escapeUrl(name)}=${escapeUrl(item)}`);
    })
    .join('&');
}

function contentType({ headers, body }: Template): string {
  const isPlain = typeof body === 'string' && !/^\s*(\{\s*"|\[\s*[{"])/.test(body);
  return headers['content-type'] ?? (isPlain ? 'text/plain; charset=utf-8' : 'application/json');
}

const isForm = (type: string): boolean => /x-www-form-urlencoded/i.test(type);
const isJson = (type: string): boolean => /json/i.test(type);

/** Catches at start-up a body that would fail every request. */
function checkBody(template: Template, file: string, hasExtraBody: boolean): void {
  const { body, method } = template;
  const type = contentType(template);
  const isJsonText = typeof body === 'string' && isJson(type);
  const values = sampleValues(placeholdersOf(template));
  const sample = isJsonText ? tryParseJson(fillText(body, values, escapeJson)) : (body ?? {});
  if (sample === undefined) {
    const fix = 'Write it as YAML keys, or put quotes around "{{prompt}}" inside it.';
    throw badTemplate(file, 'has a body that is not valid JSON once it is filled in', fix);
  }
  if (hasExtraBody && (method === 'GET' || !isJsonObject(sample))) {
    const fix = 'Put those fields in the template.';
    throw badTemplate(file, 'has no body with named fields, so --extra-body cannot be added', fix);
  }
}

function templateEncoder(
  template: Template,
  file: string,
  settings: BackendSettings,
): (turn: Turn) => WireRequest {
  const hasExtraBody = Object.keys(settings.extraBody).length > 0;
  checkBody(template, file, hasExtraBody);
  const type = contentType(template);
  const body = template.body ?? (hasExtraBody ? {} : undefined);
  const headers = Object.entries({
    ...(body !== undefined && { 'content-type': type }),
    ...template.headers,
  });

  const encodeBody = (turn: Turn, values: PlaceholderValues): string => {
    if (typeof body === 'string' && !isJson(type)) {
      return fillText(body, values, isForm(type) ? escapeUrl : toText);
    }
    const filled: unknown =
      typeof body === 'string'
        ? JSON.parse(fillText(body, values, escapeJson))
        : fillStructure(body, values);
    if (!isJsonObject(filled)) return JSON.stringify(filled);
    const fields = withUserFields(filled, turn, settings);
    return isForm(type) ? encodeForm(fields) : JSON.stringify(fields);
  };

  const names = placeholdersOf(template);
  return (turn) => {
    const values = valuesOf(names, turn, settings.stream);
    const path = fillText(template.path, values, escapeUrl).replace(/[^!-~]+/g, escapeUrl);
    const query = encodeForm(asObject(fillStructure(template.query, values)));
    return {
      method: template.method,
      path: query === '' ? path : `${path}${path.includes('?') ? '&' : '?'}${query}`,
      headers: Object.fromEntries(
        headers.map(([name, value]) => [name, fillText(value, values, toText)]),
      ),
      body: body === undefined ? undefined : encodeBody(turn, values),
    };
  };
}

export async function loadTemplate(file: string, settings: BackendSettings): Promise<Backend> {
  const template = withChoicePath(await readTemplate(file));
  const generates = hasText(template);
  const read = generates ? decode : decodeWithoutText;
  return {
    ...needsOf(placeholdersOf(template)),
    generates,
    framing: template.framing,
    streams: settings.stream,
    marksEnd: template.done !== null || template.finish_reason.length > 0,
    secrets: templateSecrets(template),
    encode: templateEncoder(template, file, settings),
    decode: (frame, reply) => read(frame, reply, template),
  };
}
