import type { WireRequest } from '../../core/backend.js';
import { isJsonObject, type JsonObject, tryParseJson } from '../../core/json.js';
import type { Turn } from '../../core/turn.js';
import { asObject } from '../frame.js';
import { type BackendSettings, withUserFields } from '../settings.js';
import { fillStructure, fillText, toText, type Values, valuesOf } from './placeholders.js';
import { badTemplate, type Template } from './read.js';

const SAMPLE: Values = { prompt: 'a', messages: [], model: 'a', max_tokens: 1, stream: true };

/** Going through bytes mends half of a surrogate pair, which `encodeURIComponent` would refuse. */
const forUrl = (value: unknown): string =>
  encodeURIComponent(Buffer.from(toText(value)).toString());

/** For JSON that is written as text, where the template holds the quotes around a string. */
const forJson = (value: unknown): string =>
  typeof value === 'string' ? JSON.stringify(value).slice(1, -1) : JSON.stringify(value);

/** A list repeats its name, as servers expect. */
function formText(fields: JsonObject): string {
  return Object.entries(fields)
    .flatMap(([name, value]) => {
      const isRepeated = Array.isArray(value) && !value.some(isJsonObject);
      const items: unknown[] = isRepeated ? value : [value];
      return items
        .filter((item) => item !== undefined && item !== null)
        .map((item) => `${forUrl(name)}=${forUrl(item)}`);
    })
    .join('&');
}

function contentType({ headers, body }: Template): string {
  const isPlain = typeof body === 'string' && !/^\s*(\{\s*"|\[\s*[{"])/.test(body);
  return headers['content-type'] ?? (isPlain ? 'text/plain; charset=utf-8' : 'application/json');
}

const isForm = (type: string): boolean => /x-www-form-urlencoded/i.test(type);
const isJson = (type: string): boolean => /json/i.test(type);

/** Finds at the start what would otherwise fail every request. */
function checkBody(template: Template, file: string, hasExtraBody: boolean): void {
  const { body, method } = template;
  const type = contentType(template);
  const isJsonText = typeof body === 'string' && isJson(type);
  const sample = isJsonText ? tryParseJson(fillText(body, SAMPLE, forJson)) : (body ?? {});
  if (sample === undefined) {
    const fix = 'Write it as YAML keys, or put quotes around "{{prompt}}" inside it.';
    throw badTemplate(file, 'has a body that is not valid JSON once it is filled in', fix);
  }
  if (hasExtraBody && (method === 'GET' || !isJsonObject(sample))) {
    const fix = 'Put those fields in the template.';
    throw badTemplate(file, 'has no body with named fields, so --extra-body cannot be added', fix);
  }
}

/** Makes the function that turns a turn into the template's request. */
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

  const encodeBody = (turn: Turn, values: Values): string => {
    if (typeof body === 'string' && !isJson(type)) {
      return fillText(body, values, isForm(type) ? forUrl : toText);
    }
    const filled: unknown =
      typeof body === 'string'
        ? JSON.parse(fillText(body, values, forJson))
        : fillStructure(body, values);
    if (!isJsonObject(filled)) return JSON.stringify(filled);
    const fields = withUserFields(filled, turn, settings);
    return isForm(type) ? formText(fields) : JSON.stringify(fields);
  };

  return (turn) => {
    const values = valuesOf(turn, settings.stream);
    const path = fillText(template.path, values, forUrl).replace(/[^!-~]+/g, forUrl);
    const query = formText(asObject(fillStructure(template.query, values)));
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
