/** Maps the columns of a table, or the fields of a JSON row, to their roles. */
import type { JsonObject } from '../../core/json.js';

/** In order of preference, in lower case and without spaces or punctuation. */
const NAMES = {
  messages: ['conversations', 'messages', 'conversation', 'dialog', 'dialogue', 'chat', 'turns'],
  prompt: [
    ...['prompt', 'prompts', 'prompttext', 'textinput', 'instruction', 'question', 'query'],
    ...['text', 'input', 'inputs', 'inputtext', 'userprompt', 'problem', 'content', 'message'],
    'texts',
  ],
  system: ['system', 'systemprompt', 'instructions'],
  tools: ['tools', 'functions', 'tooldefinitions'],
  reply: ['completion', 'response', 'output', 'answer', 'reply'],
  // An export has both the text's length and the server's count, which includes the chat template.
  inputTokens: [
    ...['prompttokens', 'inputlength', 'inputtokens', 'contexttokens', 'requesttokens'],
    ...['inputlen', 'promptlen', 'promptlength', 'numprefilltokens', 'isl'],
  ],
  outputTokens: [
    ...['askedtokens', 'outputlength', 'outputtokens', 'generatedtokens', 'responsetokens'],
    ...['completiontokens', 'maxtokens', 'maxcompletiontokens', 'maxoutputtokens', 'maxnewtokens'],
    ...['outputlen', 'numdecodetokens', 'osl'],
  ],
  hashIds: ['hashids'],
  time: ['due', 'timestamp', 'arrivaltime', 'arrivedat', 'arrival', 'time', 'datetime', 'ts'],
  session: ['sessionid', 'conversationid', 'conversation'],
  model: ['model'],
  batch: ['body', 'params', 'payload'],
} as const;

export type Role = keyof typeof NAMES;

const ROLES = Object.keys(NAMES) as Role[];

/** For each role, the row's own names for it, best first. */
export type Columns = Readonly<Record<Role, readonly string[]>>;

const UNIT_ENDING = /(ms|millis|milliseconds|us|microseconds|ns|nanoseconds|s|secs?|seconds)$/;

export function plainName(name: string): string {
  return name
    .toLowerCase()
    .replace(/[µμ]/g, 'u')
    .replace(/[^\p{L}\p{N}]/gu, '');
}

/** The unit that a time column's name ends in, such as `ms` for `timestamp_ms`. */
export function unitInName(name: string): string | null {
  const plain = plainName(name);
  const stem = NAMES.time.find((known) => plain.startsWith(known) && isUnit(plain, known));
  const isPlural = /[a-z]s$/i.test(name) && plain === `${stem}s`;
  return stem === undefined || isPlural ? null : plain.slice(stem.length);
}

function isUnit(plain: string, stem: string): boolean {
  const ending = plain.slice(stem.length);
  return UNIT_ENDING.exec(ending)?.[0] === ending;
}

function rankOf(role: Role, name: string): number {
  const plain = plainName(name);
  return NAMES[role].findIndex(
    (known) =>
      plain === known ||
      (role === 'time' &&
        plain.startsWith(known) &&
        (isUnit(plain, known) || plain === `${known}utc`)),
  );
}

/** Rows repeat their names, and matching one against every role is slow. */
const knownRoles = new Map<string, Role | null>();

export function columnRole(name: string): Role | null {
  const known = knownRoles.get(name);
  if (known !== undefined) return known;
  const role = ROLES.find((candidate) => rankOf(candidate, name) !== -1) ?? null;
  if (knownRoles.size < 1000 && name.length < 100) knownRoles.set(name, role);
  return role;
}

export function findColumns(names: readonly string[]): Columns {
  const namesOf = (role: Role): string[] =>
    names
      .filter((name) => rankOf(role, name) !== -1)
      .sort((one, other) => rankOf(role, one) - rankOf(role, other));
  return Object.fromEntries(ROLES.map((role) => [role, namesOf(role)])) as Record<Role, string[]>;
}

function isGiven(value: unknown): boolean {
  return value !== undefined && value !== null && value !== '';
}

export function firstGiven(row: JsonObject, names: readonly string[]): string | undefined {
  return names.find((name) => isGiven(row[name]));
}

export function isExport(columns: Columns): boolean {
  return columns.time.some((name) => plainName(name) === 'duems');
}

export interface RowTime {
  readonly column: string;
  readonly value: unknown;
}

/** The row's time, unless that field is the one with its `text`. */
export function readTime(row: JsonObject, columns: Columns, text?: string): RowTime | null {
  const column = firstGiven(row, columns.time);
  return column === undefined || column === text ? null : { column, value: row[column] };
}
