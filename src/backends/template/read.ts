import type { Framing } from '../../core/backend.js';
import { type UserError, userError } from '../../core/errors.js';
import { isJsonObject, type JsonObject } from '../../core/json.js';
import { readSettingsFile } from '../../io/settings-file.js';
import { closest, printable } from '../../io/text.js';
import { PLACEHOLDER_NAMES, placeholdersIn } from './placeholders.js';

const TEMPLATE_FORMAT = 1;

/** Where a value lies in a reply: the keys that lead to it, for each place to try in turn. */
export type Places = readonly (readonly string[])[];

export interface Template {
  readonly method: string;
  readonly path: string;
  readonly query: JsonObject;
  /** By lower-case name. */
  readonly headers: Readonly<Record<string, string>>;
  readonly body: unknown;
  readonly framing: Framing;
  /** Empty when each frame is itself the text. */
  readonly text: Places;
  readonly inputTokens: Places;
  readonly outputTokens: Places;
  readonly finishReason: Places;
  readonly error: Places;
  readonly done: string | null;
  readonly cumulative: boolean;
  readonly echoesPrompt: boolean;
}

const REQUEST_KEYS = ['method', 'path', 'query', 'headers', 'body'];
const PLACE_KEYS = ['text', 'input_tokens', 'output_tokens', 'finish_reason', 'error'];
const KEYS = [
  'format',
  ...REQUEST_KEYS,
  'framing',
  ...PLACE_KEYS,
  'done',
  'cumulative',
  'echoes_prompt',
];
const METHODS = ['POST', 'GET', 'PUT', 'PATCH'];
const FRAMINGS: readonly Framing[] = ['json', 'sse', 'ndjson', 'text'];

export function badTemplate(file: string, fault: string, fix: string): UserError {
  const problem = `The template ${printable(file)} ${printable(fault)}.`;
  return userError('bad-template', { problem, fix });
}

function suggest(typed: string, known: readonly string[]): string {
  const guess = closest(typed, known);
  return guess ? `Did you mean "${guess}"?` : `Use one of: ${known.join(', ')}.`;
}

/** Reads the keys of one template. An absent or null key gives its default. */
class Keys {
  readonly file: string;
  readonly fields: JsonObject;

  constructor(file: string, fields: JsonObject) {
    this.file = file;
    this.fields = fields;
  }

  wrong(key: string, wanted: string): UserError {
    return badTemplate(this.file, `has a bad "${key}"`, `Give ${wanted}.`);
  }

  text(key: string, example: string): string | null {
    const value = this.fields[key] ?? null;
    if (value === null || typeof value === 'string') return value;
    throw this.wrong(key, `text, such as ${example}`);
  }

  choice<Choice extends string>(key: string, choices: readonly Choice[]): Choice {
    const typed = (this.text(key, String(choices[0])) ?? String(choices[0])).trim();
    const choice = choices.find((known) => known.toLowerCase() === typed.toLowerCase());
    if (choice !== undefined) return choice;
    throw badTemplate(this.file, `has an unknown ${key}, "${typed}"`, suggest(typed, choices));
  }

  flag(key: string): boolean {
    const value = String(this.fields[key] ?? false).toLowerCase();
    if (!['true', 'yes', 'false', 'no'].includes(value)) throw this.wrong(key, 'true or false');
    return value === 'true' || value === 'yes';
  }

  mapping(key: string): JsonObject {
    const value = this.fields[key] ?? {};
    if (isJsonObject(value)) return value;
    throw this.wrong(key, 'names with their values, as "name: value" on indented lines');
  }

  /** `choices.0.text`, `choices[0].text` and `$.choices[0].text` are one place. */
  places(key: string, absent: readonly string[] = []): Places {
    return [this.fields[key] ?? absent].flat().map((place) => {
      const typed =
        typeof place === 'string' || typeof place === 'number' ? String(place).trim() : '';
      if (typed === '' || /[{}*]/.test(typed)) {
        throw this.wrong(key, 'a place in the reply, such as choices.0.text, or a list of places');
      }
      return typed
        .replace(/^\$(?=[.[]|$)/, '')
        .split(/[.[\]'"]+/)
        .filter(Boolean);
    });
  }
}

function checkKeys({ file, fields }: Keys): void {
  const format = String(fields.format ?? TEMPLATE_FORMAT);
  if (format !== String(TEMPLATE_FORMAT)) {
    const fix = `This loadgen reads format ${TEMPLATE_FORMAT}. Upgrade it if the file is newer.`;
    throw badTemplate(file, `is in format ${format}`, fix);
  }
  const unknown = Object.keys(fields).find((key) => !KEYS.includes(key));
  if (unknown !== undefined) {
    throw badTemplate(file, `has an unknown key, "${unknown}"`, suggest(unknown, KEYS));
  }
}

function checkPlaceholders({ file, fields }: Keys): void {
  const request = REQUEST_KEYS.map((key) => fields[key]);
  // YAML reads a bare {{name}} as a mapping whose key is a mapping.
  const bare = /"\{ (\w+) \}":null/.exec(JSON.stringify(request))?.[1];
  if (bare !== undefined) {
    throw badTemplate(file, `has {{${bare}}} without quotes`, `Write '{{${bare}}}'.`);
  }

  const used = placeholdersIn(request);
  const unknown = used.find((name) => !PLACEHOLDER_NAMES.some((known) => known === name));
  if (unknown !== undefined) {
    const fix = suggest(unknown, PLACEHOLDER_NAMES);
    throw badTemplate(file, `has an unknown placeholder, {{${unknown}}}`, fix);
  }

  const isPrompt = (name: string): boolean => name === 'prompt' || name === 'messages';
  if (placeholdersIn(fields.headers).some(isPrompt)) {
    throw badTemplate(file, 'puts the prompt in a header', 'Put it in the body or the query.');
  }
  if (!used.some(isPrompt)) {
    const fix = "Put '{{prompt}}' or '{{messages}}' in its body or query.";
    throw badTemplate(file, 'never sends the prompt', fix);
  }
}

function readPath(keys: Keys): string {
  const path = keys.text('path', '/generate')?.trim() ?? '';
  if (/^\w+:\/\//.test(path)) throw keys.wrong('path', 'the route alone. The host goes in --url');
  return /^($|[/?])/.test(path) ? path : `/${path}`;
}

function readHeaders(keys: Keys): Template['headers'] {
  const headers = Object.entries(keys.mapping('headers')).map(([name, value]) => {
    const isLine = typeof value !== 'object' && /^[\t -~]*$/.test(String(value));
    if (isLine && /^[\w.-]+$/.test(name)) return [name.toLowerCase(), String(value)];
    throw keys.wrong('headers', `"${printable(name)}" a plain name and one line of ASCII text`);
  });
  return Object.fromEntries(headers);
}

function readDone(keys: Keys): string | null {
  // YAML reads a bare [DONE] as a list.
  const { done } = keys.fields;
  const isBare = Array.isArray(done) && done.length === 1 && typeof done[0] === 'string';
  return isBare ? `[${done[0]}]` : keys.text('done', "'[DONE]'")?.trim() || null;
}

/** Refuses keys that cannot work together, since ignoring one would measure something else. */
function checkFit(template: Template, { file, fields }: Keys): void {
  const { method, body, framing, text } = template;
  if (method === 'GET' && body !== undefined) {
    throw badTemplate(file, 'has a body, which GET cannot carry', 'Use "query", or method POST.');
  }
  if (text.length === 0 && (framing === 'json' || framing === 'ndjson')) {
    const fix = 'Add a line such as "text: choices.0.text", or "framing: text" for plain text.';
    throw badTemplate(file, 'does not say where the text of a reply is', fix);
  }
  const place = PLACE_KEYS.find((key) => (fields[key] ?? null) !== null);
  if (place !== undefined && (framing === 'text' || text.length === 0)) {
    const fix = `Remove "${place}", or give "text" with a framing of json, sse or ndjson.`;
    throw badTemplate(
      file,
      `reads replies as plain text, in which "${place}" cannot be found`,
      fix,
    );
  }
  if (template.done !== null && framing !== 'sse' && framing !== 'ndjson') {
    const fix = 'Remove it, or give a framing of sse or ndjson.';
    throw badTemplate(file, `has "done", which framing ${framing} has no frame for`, fix);
  }
}

export async function readTemplate(file: string): Promise<Template> {
  const fields = await readSettingsFile(file, 'template');
  if (!isJsonObject(fields)) {
    const fix = 'Give keys such as path, body and text: see docs/custom-backends.md.';
    throw badTemplate(file, fields === null ? 'is empty' : 'holds no keys', fix);
  }
  const keys = new Keys(file, fields);
  checkKeys(keys);
  checkPlaceholders(keys);

  const template: Template = {
    method: keys.choice('method', METHODS),
    path: readPath(keys),
    query: keys.mapping('query'),
    headers: readHeaders(keys),
    body: fields.body ?? undefined,
    framing: keys.choice('framing', FRAMINGS),
    text: keys.places('text'),
    inputTokens: keys.places('input_tokens'),
    outputTokens: keys.places('output_tokens'),
    finishReason: keys.places('finish_reason'),
    error: keys.places('error', ['error']),
    done: readDone(keys),
    cumulative: keys.flag('cumulative'),
    echoesPrompt: keys.flag('echoes_prompt'),
  };
  checkFit(template, keys);
  return template;
}
