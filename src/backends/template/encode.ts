import type { WireRequest } from '../../core/backend.js';
import { isJsonObject, type JsonObject, tryParseJson } from '../../core/json.js';
import type { Turn } from '../../core/turn.js';
import { asObject } from '../frame.js';
import { type BackendSettings, withUserFields } from '../settings.js';
import {
  fillStructure,
  fillText,
  type PlaceholderValues,
  toText,
  valuesOf,
} from './placeholders.js';
import { badTemplate, type Template } from './read.js';

const SAMPLE: PlaceholderValues = {
  prompt: 'a',
  messages: [],
  model: 'a',
  max_tokens: 1,
  stream: true,
};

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
  const sample = isJsonText ? tryParseJson(fillText(body, SAMPLE, escapeJson)) : (body ?? {});
  if (sample === undefined) {
    const fix = 'Write it as YAML keys, or put quotes around "{{prompt}}" inside it.';
    throw badTemplate(file, 'has a body that is not valid JSON once it is filled in', fix);
  }
  if (hasExtraBody && (method === 'GET' || !isJsonObject(sample))) {
    const fix = 'Put those fields in the template.';
    throw badTemplate(file, 'has no body with named fields, so --extra-body cannot be added', fix);
  }
}

export function templateEncoder(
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

  return (turn) => {
    const values = valuesOf(turn, settings.stream);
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
