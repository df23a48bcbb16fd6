/** Finds a row's parts by `--dataset-field` and, with `--verbatim`, the text of its body. */
import { isJsonObject, type JsonObject } from '../../core/json.js';
import type { DatasetSpec, FieldRole } from '../../core/workload.js';
import { closest, printable } from '../../io/text.js';
import { type Columns, columnRole, findColumns, firstGiven, type RowTime } from './columns.js';
import { type Field, fieldAt, fieldOf, unpacked, unusedPaths } from './field-path.js';
import { withMembers } from './json-source.js';
import { BadRow, quoted, type RawRow } from './table.js';
import { holdsSomething, kindByName, type UnsentPart } from './unsent.js';

export type LogSettings = Pick<DatasetSpec, 'fields' | 'verbatim'>;
type Paths = NonNullable<DatasetSpec['fields']>;

/** A row with its roles resolved. It is plain data, since a session's rows wait on disk. */
export type LogEntry = {
  /** What the ordinary reader is given, under names that it knows. */
  readonly content: JsonObject;
  readonly verbatim?: string;
  readonly time: RowTime | null;
  readonly session?: string;
  readonly tenant?: string;
  readonly unsent: readonly UnsentPart[];
};

/** The name that the ordinary reader, and a body, has for each role. */
const CONTENT_NAMES: Partial<Record<FieldRole, string>> = {
  model: 'model',
  system: 'system',
  messages: 'messages',
  prompt: 'prompt',
  tools: 'tools',
  reply: 'completion',
  'input-tokens': 'prompt_tokens',
  'output-tokens': 'max_tokens',
  'hash-ids': 'hash_ids',
};

/** Without one of these, a row is not a request. Any other role may be missing from some rows. */
const REQUIRED_ROLES: readonly FieldRole[] = ['body', 'messages', 'prompt', 'time'];
const BODY_NAME = /^(body|params|payload|(proxy_server_)?request(_?body)?)$/i;
const OUTPUT_LIMITS = ['max_tokens', 'max_completion_tokens', 'max_output_tokens'];

export function isLog({ fields, verbatim }: LogSettings): boolean {
  return fields !== undefined || verbatim === true;
}

/** The column by which a table's header is recognised. */
export function headerHint(column: string | null, { fields = {} }: LogSettings): string | null {
  const names = [fields.body, fields.messages, fields.prompt, fields.time];
  return column ?? names.find((path) => path !== undefined && !path.includes('.')) ?? null;
}

export function missingField(row: Field, role: string, path: string): BadRow {
  if (fieldAt(row, path) !== undefined) return new BadRow(`its ${role}, ${quoted(path)}, is empty`);
  const present = unusedPaths(row, [path]);
  const guess = closest(path, present);
  const hint = guess === null ? '' : ` (perhaps ${quoted(guess)})`;
  const among = printable(present.join(', '), 200);
  return new BadRow(`there is no ${quoted(path)}${hint} for its ${role} among: ${among}`);
}

/** A time and a body that are not named are looked for under their usual names. */
function withUsualPaths(row: JsonObject, columns: Columns, { fields = {} }: LogSettings): Paths {
  const hasText = [...columns.prompt, ...columns.messages].length > 0 || fields.prompt;
  const isBody = (name: string): boolean =>
    BODY_NAME.test(name) && isJsonObject(unpacked(fieldOf(row[name])).value);
  const body = hasText || fields.messages ? undefined : Object.keys(row).find(isBody);
  const time = firstGiven(row, columns.time);
  return { ...(body && { body }), ...(time && { time }), ...fields };
}

function findRoles(row: Field, paths: Paths): Map<FieldRole, Field> {
  const found = new Map<FieldRole, Field>();
  for (const [role, path] of Object.entries(paths) as [FieldRole, string][]) {
    const field = fieldAt(row, path);
    if (field !== undefined && holdsSomething(field.value)) found.set(role, field);
    else if (REQUIRED_ROLES.includes(role)) throw missingField(row, role, path);
  }
  return found;
}

function labelOf(found: ReadonlyMap<FieldRole, Field>, role: FieldRole): string | undefined {
  const value = found.get(role)?.value;
  if (typeof value !== 'object') return value === undefined ? undefined : String(value);
  throw new BadRow(`its ${role} is ${quoted(value)}, neither text nor a number`);
}

/** The fields that roles set in a body, or in a row. */
function contentFields(found: ReadonlyMap<FieldRole, Field>): Map<string, Field> {
  const entries = [...found].flatMap(([role, field]) => {
    const name = CONTENT_NAMES[role];
    const isList = role === 'messages' || role === 'tools';
    return name === undefined ? [] : [[name, isList ? unpacked(field) : field] as const];
  });
  return new Map(entries);
}

function valuesOf(fields: ReadonlyMap<string, Field>): JsonObject {
  return Object.fromEntries([...fields].map(([name, { value }]) => [name, value]));
}

function omitting(row: JsonObject, isOmitted: (name: string) => boolean): JsonObject {
  return Object.fromEntries(Object.entries(row).filter(([name]) => !isOmitted(name)));
}

type LogContent = Pick<LogEntry, 'content' | 'verbatim' | 'unsent'>;

/** Beside a body, a log's other fields describe the call, and could not be part of it. */
function asLabels(paths: readonly string[]): UnsentPart[] {
  return paths.map((name) => ({
    kind: columnRole(name) === 'session' ? 'session' : 'label',
    name,
  }));
}

function bodyContent(
  body: Field,
  set: ReadonlyMap<string, Field>,
  { verbatim }: LogSettings,
  removed: readonly string[] = [],
): Omit<LogContent, 'unsent'> {
  const { value, source } = unpacked(body);
  if (!isJsonObject(value)) throw new BadRow(`its body is ${quoted(value)}, not a JSON object`);

  const replaced = set.has('max_tokens') ? OUTPUT_LIMITS : removed;
  const content = { body: { ...omitting(value, (it) => replaced.includes(it)), ...valuesOf(set) } };
  if (!verbatim) return { content };

  const changes = new Map<string, string | null>(removed.map((name) => [name, null]));
  for (const [name, field] of set) changes.set(name, field.source());
  return { content, verbatim: withMembers(source(), changes) };
}

/** The row is a body itself, apart from any time and session. */
function ownBody(row: Field, paths: Paths, set: ReadonlyMap<string, Field>): LogContent {
  const other = Object.keys(row.value as JsonObject).find((it) => /^(response|payloads)$/.test(it));
  if (other !== undefined) {
    throw new BadRow(`it has ${quoted(other)}, so it is no body: add --dataset-field body=PATH`);
  }
  const removed = [paths.time, paths.session].filter(
    (path): path is string => path !== undefined && Object.hasOwn(row.value as JsonObject, path),
  );
  return { ...bodyContent(row, set, { verbatim: true }, removed), unsent: [] };
}

/** Fields that no role names keep their usual meaning, unless a role has taken it over. */
function rowContent(row: Field, paths: Paths, set: ReadonlyMap<string, Field>): LogContent {
  const used = Object.values(paths);
  const taken = [...set.keys()].map(columnRole);
  if (set.has('prompt') || set.has('messages')) taken.push('prompt', 'messages');

  const unused = unusedPaths(row, used);
  const isKept = (name: string): boolean =>
    unused.includes(name) && !taken.includes(columnRole(name));
  const kept = omitting(row.value as JsonObject, (name) => !isKept(name));
  const unsent = unused
    .filter((name) => !Object.hasOwn(kept, name))
    .map((name) => ({ kind: kindByName(name), name }));
  return { content: { ...kept, ...valuesOf(set) }, unsent };
}

export function logEntry({ value, source }: RawRow, settings: LogSettings): LogEntry {
  if (value instanceof BadRow) throw value;
  if (!isJsonObject(value)) throw new BadRow('it is not an object with fields');

  const row = fieldOf(value, source);
  const paths = withUsualPaths(value, findColumns(Object.keys(value)), settings);
  const found = findRoles(row, paths);
  const set = contentFields(found);
  const isAssembled = settings.verbatim && (set.has('messages') || set.has('prompt'));
  const body = found.get('body') ?? (isAssembled ? fieldOf({}) : undefined);

  let content: LogContent;
  if (body !== undefined) {
    const unsent = asLabels(unusedPaths(row, Object.values(paths)));
    content = { ...bodyContent(body, set, settings), unsent };
  } else {
    content = settings.verbatim ? ownBody(row, paths, set) : rowContent(row, paths, set);
  }

  const time =
    paths.time === undefined ? null : { column: paths.time, value: found.get('time')?.value };
  return { ...content, time, session: labelOf(found, 'session'), tenant: labelOf(found, 'tenant') };
}
