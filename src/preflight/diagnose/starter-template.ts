/** Drafts a back-end template from a service's validation errors and replies. */
import { isJsonObject, type JsonObject, mergeJson, tryParseJson } from '../../core/json.js';
import { printable } from '../../io/text.js';
import type { MissingField } from '../probes/failure.js';

const PROMPT = '{{prompt}}';
const MESSAGES = '{{messages}}';
const MAX_DEPTH = 8;
const TEXT_FIELD = /text|content|response|output|answer|reply|completion|token/i;

/** The first match wins. */
const PLACEHOLDERS: readonly (readonly [RegExp, string])[] = [
  [/max.*(tokens|len)|n_predict|num_(tokens|predict)/i, '{{max_tokens}}'],
  [/^model(_?(name|id))?$/i, '{{model}}'],
  [/^stream(ing)?$/i, '{{stream}}'],
  [/^messages$/i, MESSAGES],
  [
    /^(user_?|input_?)?(prompt|text|inputs?|query|question|message|content|q)(_?(text|input))?$/i,
    PROMPT,
  ],
];

function placeholderFor({ path }: MissingField): string {
  const name = path.at(-1) ?? '';
  return PLACEHOLDERS.find(([pattern]) => pattern.test(name))?.[1] ?? 'FILL IN';
}

/** Whether the prompt itself is reported missing, which means that the format is wrong. */
export function lacksPrompt(fields: readonly MissingField[]): boolean {
  return fields.some((field) => [PROMPT, MESSAGES].includes(placeholderFor(field)));
}

/** The missing fields of one location (body, query or header), as a nested object. */
export function fieldsAt(place: string, fields: readonly MissingField[]): JsonObject {
  return fields
    .filter((field) => field.place === place)
    .map((field) =>
      field.path.reduceRight<unknown>((value, name) => ({ [name]: value }), placeholderFor(field)),
    )
    .filter(isJsonObject)
    .reduce(mergeJson, {});
}

function textCandidates(
  value: unknown,
  path: readonly string[],
): { path: string; score: number }[] {
  if (typeof value === 'string') {
    const hasTextName = TEXT_FIELD.test(path.join());
    return [{ path: path.join('.'), score: value.length + (hasTextName ? 1e6 : 0) }];
  }
  if (typeof value !== 'object' || value === null || path.length >= MAX_DEPTH) return [];
  return Object.entries(value).flatMap(([name, inner]) => textCandidates(inner, [...path, name]));
}

/** The lines of a template that would read this reply, or null if it is of no known shape. */
export function replySettings(responseBody: string, contentType: string): string[] | null {
  const event = /^data: ?(.*)/m.exec(responseBody)?.[1];
  const whole = tryParseJson(responseBody);
  const frame = whole ?? tryParseJson(event ?? responseBody.split(/[\n\0]/, 1)[0] ?? '');
  if (frame === undefined) return contentType.startsWith('text/plain') ? ['framing: text'] : null;

  const [best] = textCandidates(frame, []).sort((one, other) => other.score - one.score);
  if (best === undefined || best.path === '') return null;
  const framing = whole !== undefined ? 'json' : event === undefined ? 'ndjson' : 'sse';
  const path = /^[\w.]+$/.test(best.path) ? best.path : JSON.stringify(best.path);
  const done = /^data: ?\[DONE\]/m.test(responseBody) ? ["done: '[DONE]'"] : [];
  return [`framing: ${framing}`, `text: ${printable(path)}`, ...done];
}

const DEFAULT_REPLY_SETTINGS = [
  'framing: json  # or sse, ndjson or text, if the reply streams',
  'text: text     # where the reply holds its text, such as choices.0.text',
];

/** A template as indented lines. JSON is valid YAML, and quotes whatever a service names a field. */
export function starterTemplate(
  path: string,
  fields: readonly MissingField[],
  reading: readonly string[] = DEFAULT_REPLY_SETTINGS,
): string {
  const sections = Object.entries({ query: 'query', headers: 'header', body: 'body' })
    .map(([key, place]) => [key, JSON.stringify(fieldsAt(place, fields))])
    .filter(([, json]) => json !== '{}')
    .map(([key, json]) => printable(`${key}: ${json}`, 1000));
  const route = /^[\w./-]+$/.test(path) ? path : JSON.stringify(path);
  const lines = ['method: POST', `path: ${route}`, ...sections, ...reading];
  return lines.map((line) => `  ${line}`).join('\n');
}
