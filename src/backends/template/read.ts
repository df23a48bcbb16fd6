/** Reads and validates a template file. `docs/custom-backends.md` describes the format. */
import * as v from 'valibot';
import { type UserError, userError } from '../../core/errors.js';
import { isJsonObject, type JsonObject, listOf } from '../../core/json.js';
import { readSettings } from '../../io/settings-file.js';
import { printable } from '../../io/text.js';
import {
  fields,
  MAPPING,
  mappingOf,
  scalar,
  settingsError,
  suggest,
  validate,
} from '../../io/validate.js';
import { needsOf, PLACEHOLDER_NAMES, placeholderNamed, placeholdersIn } from './placeholders.js';

const TEMPLATE_FORMAT = 1;
const REQUEST_KEYS = ['method', 'path', 'query', 'headers', 'body'];
const REPLY_PATH_KEYS = [
  'text',
  'results',
  'input_tokens',
  'output_tokens',
  'reasoning_tokens',
  'choice',
  'finish_reason',
  'error',
];

const BAD_HEADER = 'needs a plain name and one line of ASCII text';
const BAD_REPLY_PATH = 'needs a path in the reply, such as choices.0.text, or a list of paths';

/** Case-insensitive. The first choice is the default. */
function choice<const Choice extends string>(...choices: [Choice, ...Choice[]]) {
  const respell = (typed: string): string =>
    choices.find((known) => known.toLowerCase() === typed.toLowerCase()) ?? typed;
  const refusal = (typed: string): string =>
    `cannot be "${printable(typed, 60)}"\n${suggest(typed, choices)}`;
  const schema = v.pipe(
    v.string(`needs text, such as ${choices[0]}`),
    v.trim(),
    v.transform(respell),
    v.picklist(choices, ({ input }) => refusal(String(input))),
  );
  return v.optional(schema, choices[0]);
}

const SWITCH = v.pipe(
  v.unknown(),
  v.transform(String),
  v.parseBoolean({ truthy: ['true', 'yes'], falsy: ['false', 'no'] }, 'needs true or false'),
);

const ROUTE = v.pipe(
  v.string('needs text, such as /generate'),
  v.trim(),
  v.regex(/^(?!\w+:\/\/)/, 'needs the route alone\nThe host goes in --url.'),
  v.transform((path) => (/^($|[/?])/.test(path) ? path : `/${path}`)),
);

const HEADERS = mappingOf(
  v.pipe(v.string(), v.regex(/^[\w.-]+$/, BAD_HEADER), v.toLowerCase()),
  v.pipe(scalar(BAD_HEADER), v.transform(String), v.regex(/^[\t -~]*$/, BAD_HEADER)),
);

/** `choices.0.text`, `choices[0].text` and `$.choices[0].text` give the same keys. */
const REPLY_PATH = v.pipe(
  v.union([v.string(), v.number()], BAD_REPLY_PATH),
  v.transform(String),
  v.trim(),
  v.regex(/^[^{}*]+$/, BAD_REPLY_PATH),
  v.transform((path) => path.replace(/^\$(?=[.[]|$)/, '')),
  v.transform((path) => path.split(/[.[\]'"]+/).filter(Boolean)),
);
const REPLY_PATHS = v.pipe(v.unknown(), v.transform(listOf), v.array(REPLY_PATH));

const END_MARKER = v.pipe(
  v.unknown(),
  // YAML reads an unquoted [DONE] as a list.
  v.transform((done) => (v.is(v.strictTuple([v.string()]), done) ? `[${done[0]}]` : done)),
  v.string("needs text, such as '[DONE]'"),
  v.transform((done) => done.trim() || null),
);

const TEMPLATE = fields({
  format: v.optional(v.unknown()),
  method: choice('POST', 'GET', 'PUT', 'PATCH'),
  path: v.optional(ROUTE, ''),
  query: v.optional(MAPPING, {}),
  headers: v.optional(HEADERS, {}),
  body: v.optional(v.unknown()),
  framing: choice('json', 'sse', 'ndjson', 'text'),
  /** Empty when each frame is itself the text. */
  text: v.optional(REPLY_PATHS, []),
  /** The list with a vector or score for each text of a batch. */
  results: v.optional(REPLY_PATHS, []),
  generates: v.optional(SWITCH, true),
  input_tokens: v.optional(REPLY_PATHS, []),
  output_tokens: v.optional(REPLY_PATHS, []),
  reasoning_tokens: v.optional(REPLY_PATHS, []),
  choice: v.optional(REPLY_PATHS, []),
  finish_reason: v.optional(REPLY_PATHS, []),
  error: v.optional(REPLY_PATHS, 'error'),
  done: v.optional(END_MARKER, ''),
  cumulative: v.optional(SWITCH, false),
  echoes_prompt: v.optional(SWITCH, false),
});

export type Template = Readonly<v.InferOutput<typeof TEMPLATE>>;

export function badTemplate(file: string, fault: string, fix: string): UserError {
  const problem = `The template ${printable(file)} ${printable(fault)}.`;
  return userError('bad-template', { problem, fix });
}

/** Faults that the schema would report under a misleading cause. */
function checkDocument(file: string, content: unknown): asserts content is JsonObject {
  if (!isJsonObject(content)) {
    const fix = 'Give keys such as path, body and text: see docs/custom-backends.md.';
    throw badTemplate(file, content === null ? 'is empty' : 'holds no keys', fix);
  }
  const format = String(content.format ?? TEMPLATE_FORMAT);
  if (format !== String(TEMPLATE_FORMAT)) {
    const fix = `This loadgen reads format ${TEMPLATE_FORMAT}. Upgrade it if the file is newer.`;
    throw badTemplate(file, `is in format ${format}`, fix);
  }
  // YAML reads an unquoted {{name}} as a mapping whose key is a mapping.
  const request = JSON.stringify(REQUEST_KEYS.map((key) => content[key]));
  const unquoted = /"\{ ([\w.]+) \}":null/.exec(request)?.[1];
  if (unquoted !== undefined) {
    throw badTemplate(file, `has {{${unquoted}}} without quotes`, `Write '{{${unquoted}}}'.`);
  }
}

export function placeholdersOf({ path, query, headers, body }: Template): string[] {
  return [...new Set(placeholdersIn([path, query, headers, body]))];
}

export function hasText(template: Template): boolean {
  const isBatch = needsOf(placeholdersOf(template)).task !== undefined;
  return template.generates && template.results.length === 0 && !isBatch;
}

function checkPlaceholders(file: string, template: Template): void {
  const used = placeholdersOf(template);
  const unknown = used.find((name) => placeholderNamed(name) === undefined);
  if (unknown !== undefined) {
    const fix = `${suggest(unknown, PLACEHOLDER_NAMES)}\nA dataset's column is {{row.NAME}}.`;
    throw badTemplate(file, `has an unknown placeholder, {{${unknown}}}`, fix);
  }

  const isPrompt = (name: string): boolean => placeholderNamed(name)?.isContent === true;
  const inHeaders = placeholdersIn(template.headers).filter((name) => !name.startsWith('row.'));
  if (inHeaders.some(isPrompt)) {
    throw badTemplate(file, 'puts the prompt in a header', 'Put it in the body or the query.');
  }
  if (!used.some(isPrompt)) {
    const fix = "Put '{{prompt}}' or '{{messages}}' in its body or query.";
    throw badTemplate(file, 'never sends the prompt', fix);
  }
}

function checkReplyWithoutText(file: string, template: Template): void {
  const used = placeholdersOf(template);
  if (template.framing !== 'json' || template.text.length > 0 || template.done !== null) {
    const fix = 'Remove "text", "framing" and "done".';
    throw badTemplate(file, 'is for replies without text, which are read in one piece', fix);
  }
  if (needsOf(used).task !== undefined && template.results.length === 0) {
    const fix = 'Add a line such as "results: data", or "results: $" if the reply is the list.';
    throw badTemplate(file, 'sends a batch, but does not say where the list of results is', fix);
  }
  if (
    used.includes('query') !== used.includes('documents') ||
    (used.includes('query') && used.includes('inputs'))
  ) {
    const fix = 'Use {{inputs}} to embed, or both {{query}} and {{documents}} to rerank.';
    throw badTemplate(file, 'is neither for embeddings nor for rerank', fix);
  }
}

/** Refuses keys that cannot work together, since ignoring one would measure something else. */
function checkConflicts(file: string, template: Template, content: JsonObject): void {
  const { method, body, framing, text } = template;
  if (method === 'GET' && body !== undefined) {
    throw badTemplate(file, 'has a body, which GET cannot carry', 'Use "query", or method POST.');
  }
  if (!hasText(template)) {
    checkReplyWithoutText(file, template);
    return;
  }
  if (text.length === 0 && (framing === 'json' || framing === 'ndjson')) {
    const fix =
      'Add a line such as "text: choices.0.text", "framing: text" for plain text, or "generates: false" if it has none.';
    throw badTemplate(file, 'does not say where the text of a reply is', fix);
  }
  const key = REPLY_PATH_KEYS.find((name) => (content[name] ?? null) !== null);
  if (key !== undefined && (framing === 'text' || text.length === 0)) {
    const fix = `Remove "${key}", or give "text" with a framing of json, sse or ndjson.`;
    throw badTemplate(file, `reads replies as plain text, in which "${key}" cannot be found`, fix);
  }
  if (template.done !== null && framing !== 'sse' && framing !== 'ndjson') {
    const fix = 'Remove it, or give a framing of sse or ndjson.';
    throw badTemplate(file, `has "done", but framing ${framing} has no end marker`, fix);
  }
}

const TEXT_KEYS = ['path', 'query', 'headers', 'done', ...REPLY_PATH_KEYS];

/** A form's fields are text, like a query's. Any other body keeps the types of JSON. */
async function readContent(file: string): Promise<unknown> {
  const { plain, asTyped } = await readSettings(file, 'template');
  const isForm =
    isJsonObject(plain) && /form-urlencoded/i.test(JSON.stringify(plain.headers ?? ''));
  return asTyped(([key = '']) => TEXT_KEYS.includes(key) || (isForm && key === 'body'));
}

export async function readTemplate(file: string): Promise<Template> {
  const content = await readContent(file);
  checkDocument(file, content);
  const toError = settingsError('bad-template', `template ${printable(file)}`);
  const template = validate(TEMPLATE, content, toError);
  checkPlaceholders(file, template);
  checkConflicts(file, template, content);
  return template;
}
