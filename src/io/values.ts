/** Parsers of one value, as typed on a command line or given in a file or by a program. */
import * as v from 'valibot';
import { type UserError, userError } from '../core/errors.js';
import { isJsonObject, type JsonObject, tryParseJson } from '../core/json.js';
import { secretsInText } from '../core/secret-names.js';
import { redactorOf } from '../core/secrets.js';
import { hasInexactNumber, isTooDeep, MAX_DEPTH } from './exact-json.js';
import type { Parser } from './flags.js';
import { closest, printable } from './text.js';

export function badValue(flag: string, value: unknown, wanted: string, fix?: string): UserError {
  const isJson = typeof value === 'object' && !isTooDeep(value);
  const text = (isJson ? JSON.stringify(value) : String(value)).slice(0, 1000);
  // A flag that lacks its value takes the next word, which may be `--api-key=KEY`.
  const shown = redactorOf(secretsInText(text))(text);
  return userError('bad-value', {
    problem: `${flag} needs ${wanted}, not "${printable(shown, 80)}".`,
    fix,
  });
}

const COMMA_FIX = 'Write a number without commas, as 1000 or 2.5. For several, use loadgen sweep.';

/** A parser that checks a schema, and says in our words what is `wanted`. */
function parser<Value>(
  schema: v.GenericSchema<unknown, Value>,
  wanted: string,
  fix?: string,
): Parser<Value> {
  return (flag, value) => {
    const result = v.safeParse(schema, value);
    if (result.success) return result.output;
    const hasComma = typeof value === 'string' && /^\d+(,\d+)+$/.test(value);
    throw badValue(flag, value, wanted, hasComma ? COMMA_FIX : fix);
  };
}

const DECIMAL = /^[+-]?(\d+(\.\d*)?|\.\d+)(e[+-]?\d+)?$/i;
/** A lower-case `m` is left out, since it may mean minutes. */
const MULTIPLE = /^(\d+(?:\.\d*)?|\.\d+) ?([kKM])(i?)$/;
const RATE_UNIT = /^(.+?) ?(?:(?:r|reqs?|requests?)? ?\/ ?([a-z]+)|[rq]p([sm]))$/i;
const UNITS_MS: readonly (readonly [spelling: RegExp, ms: number])[] = [
  [/^[uµμ]s$/, 0.001],
  [/^(ms|msecs?)$/, 1],
  [/^(s|secs?|seconds?)$/, 1000],
  [/^(m|mins?|minutes?)$/, 60_000],
  [/^(h|hrs?|hours?)$/, 3_600_000],
  [/^(d|days?)$/, 86_400_000],
];
const DURATION_TERM = /(?<![\d.])(\d+(?:\.\d*)?|\.\d+)(\p{L}+)/gu;
const ISO_INSTANT = /^\d{4}-\d\d-\d\d[T ]\d\d:\d\d(:\d\d([.,]\d+)?)?(Z|[+-]\d\d:?\d\d)$/i;
/** Node fires a timer of more than 24.8 days at once. */
const LONGEST_TIMER_MS = 24 * 24 * 3_600_000;

function unitMs(unit: string): number {
  return UNITS_MS.find(([spelling]) => spelling.test(unit))?.[1] ?? Number.NaN;
}

/** `4000`, `4_000`, `4k` or `1.5M`; `4Ki` is 4,096. NaN for any other text. */
export function amountOf(typed: unknown): number {
  const text = String(typed)
    .trim()
    .replace(/(?<=\d)_(?=\d{3})/g, '');
  if (DECIMAL.test(text)) return Number(text);

  const [, size, prefix, binary] = MULTIPLE.exec(text) ?? [];
  const power = prefix === 'M' ? 2 : 1;
  // An exponent keeps 1.1k a whole number, which a multiplication would not.
  return binary ? Number(size) * 1024 ** power : Number(`${size}e${3 * power}`);
}

/** `5`, `5/s`, `5rps` or `300/min`, per second. NaN for any other text. */
export function rateOf(typed: string): number {
  const [, amount, unit, letter] = RATE_UNIT.exec(typed.trim()) ?? [];
  if (amount === undefined) return amountOf(typed);
  return (amountOf(amount) * 1000) / unitMs((unit ?? letter ?? '').toLowerCase());
}

function sumOfTermsMs(typed: string): number {
  const text = typed.toLowerCase().replaceAll(' ', '');
  const terms = [...text.matchAll(DURATION_TERM)];
  if (terms.length === 0 || terms.map(([term]) => term).join('') !== text) return Number.NaN;
  const termMs = ([, size, unit = '']: string[]) => Number(size) * unitMs(unit);
  return terms.reduce((sum, term) => sum + termMs(term), 0);
}

const TEXT = v.pipe(v.union([v.string(), v.number()]), v.transform(String), v.trim());
const NUMBER = v.pipe(TEXT, v.transform<string, number>(amountOf), v.finite());
const PERCENT = v.pipe(
  TEXT,
  v.endsWith('%'),
  v.transform((text) => text.slice(0, -1).trim()),
  v.regex(DECIMAL),
  v.transform((text) => Number(text) / 100),
);
const DURATION_MS = v.pipe(
  TEXT,
  v.transform((text) => (DECIMAL.test(text) ? Number(text) * 1000 : sumOfTermsMs(text))),
  v.finite(),
);

export const readPositive = parser(v.pipe(NUMBER, v.gtValue(0)), 'a number above 0');

export const readNonNegative = parser(v.pipe(NUMBER, v.minValue(0)), 'a number of 0 or more');

/** `5%` or `0.05`, as a share between 0 and 1. */
export const readShare = parser(
  v.pipe(v.union([PERCENT, NUMBER]), v.minValue(0), v.maxValue(1)),
  'a share, such as 5% or 0.05',
);

export const readText = parser(
  v.pipe(TEXT, v.nonEmpty()),
  'a value',
  'If it comes from a variable, check that it is set.',
);

export const readSwitch = parser(
  v.pipe(
    v.unknown(),
    v.transform(String),
    v.parseBoolean({ truthy: ['true', 'yes', 'on'], falsy: ['false', 'no', 'off'] }),
  ),
  'true or false',
);

/** `500ms`, `30s`, `5m` or `1h30m`. A bare number is seconds. */
export const readDurationMs = parser(
  v.pipe(DURATION_MS, v.gtValue(0)),
  'a duration above 0, such as 500ms, 30s or 5m',
);

export const readDurationOrZeroMs = parser(
  v.pipe(DURATION_MS, v.minValue(0)),
  'a duration, such as 500ms, 30s or 5m',
);

/** A duration that a timer can hold. */
export function readTimerMs(flag: string, value: unknown): number {
  const ms = readDurationMs(flag, value);
  if (ms >= 1 && ms <= LONGEST_TIMER_MS) return ms;
  throw badValue(flag, value, 'a duration from 1ms to 576h');
}

/** In epoch milliseconds. The zone is required, since hosts may differ in theirs. */
export const readInstantMs = parser(
  v.pipe(
    v.union([v.date(), v.pipe(TEXT, v.regex(ISO_INSTANT))]),
    v.transform((at) =>
      at instanceof Date ? at.getTime() : Date.parse(at.replace(' ', 'T').replace(',', '.')),
    ),
    v.finite(),
  ),
  'an ISO 8601 instant with its zone, such as 2030-01-31T12:00:00Z',
);

export function integerIn(least: number, most = Number.MAX_SAFE_INTEGER): Parser<number> {
  const range = most < Number.MAX_SAFE_INTEGER ? `from ${least} to ${most}` : `of ${least} or more`;
  const schema = v.pipe(NUMBER, v.safeInteger(), v.minValue(least), v.maxValue(most));
  return parser(schema, `a whole number ${range}`);
}

export function readInteger(flag: string, value: unknown, least = 1, most?: number): number {
  return integerIn(least, most)(flag, value);
}

export function readChoice<Choice extends string>(
  flag: string,
  value: unknown,
  choices: readonly Choice[],
): Choice {
  const word = String(value).trim().toLowerCase();
  if (v.is(v.picklist(choices), word)) return word;
  const guess = closest(String(value), choices);
  throw badValue(flag, value, `one of ${choices.join(', ')}`, guess ? `Try ${guess}` : undefined);
}

export function oneOf<const Choice extends string>(choices: readonly Choice[]): Parser<Choice> {
  return (flag, value) => readChoice(flag, value, choices);
}

/** Parses text, and takes a program's value as it is. Undefined if the text is not JSON. */
export function readJson(flag: string, value: unknown): unknown {
  const parsed = typeof value === 'string' ? tryParseJson(value) : value;
  if (isTooDeep(parsed)) {
    throw userError('bad-value', {
      problem: `${flag} is nested more than ${MAX_DEPTH} levels deep, which is the limit.`,
    });
  }
  if (parsed !== undefined && typeof value === 'string' && hasInexactNumber(value)) {
    throw userError('bad-value', {
      problem: `${flag} has a number that cannot be kept exactly.`,
      fix: 'Use one of up to 15 digits, or put quotes around it to make it text.',
    });
  }
  return parsed;
}

/** The error never shows the value, which may hold a secret. */
export function readJsonObject(flag: string, value: unknown): JsonObject {
  const parsed = readJson(flag, value);
  if (isJsonObject(parsed)) return parsed;
  throw userError('bad-value', {
    problem: `${flag} needs a JSON object.`,
    fix: `Put single quotes around it and double quotes inside: ${flag} '{"temperature": 0}'`,
  });
}

/** Parses a value if it was given. */
export function ifGiven<Value>(flag: string, value: unknown, parse: Parser<Value>): Value | null {
  return value === undefined || value === null ? null : parse(flag, value);
}
