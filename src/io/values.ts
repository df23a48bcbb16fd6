/** Reads one setting, as typed on a command line or given in a config file or by a program. */
import { type UserError, userError } from '../core/errors.js';
import { isJsonObject, type JsonObject, tryParseJson } from '../core/json.js';
import { closest, printable } from './text.js';

export function badValue(flag: string, value: unknown, wanted: string, fix?: string): UserError {
  const shown = typeof value === 'object' ? JSON.stringify(value) : String(value);
  return userError('bad-value', {
    problem: `${flag} needs ${wanted}, not "${printable(shown, 80)}".`,
    fix,
  });
}

const DECIMAL = /^[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?$/i;

function toNumber(value: unknown): number {
  if (typeof value === 'number') return value;
  return typeof value === 'string' && DECIMAL.test(value.trim()) ? Number(value) : Number.NaN;
}

/** A finite number above 0. */
export function readPositive(flag: string, value: unknown): number {
  const number = toNumber(value);
  if (Number.isFinite(number) && number > 0) return number;
  throw badValue(flag, value, 'a number above 0');
}

/** A finite number of 0 or more. */
export function readNonNegative(flag: string, value: unknown): number {
  const number = toNumber(value);
  if (Number.isFinite(number) && number >= 0) return number;
  throw badValue(flag, value, 'a number of 0 or more');
}

export function readInteger(
  flag: string,
  value: unknown,
  least = 1,
  most = Number.MAX_SAFE_INTEGER,
): number {
  const number = toNumber(value);
  if (Number.isSafeInteger(number) && number >= least && number <= most) return number;
  const isBounded = most < Number.MAX_SAFE_INTEGER;
  const range = isBounded ? `from ${least} to ${most}` : `of ${least} or more`;
  throw badValue(flag, value, `a whole number ${range}`);
}

const UNIT_MS: Readonly<Record<string, number>> = {
  us: 0.001,
  ms: 1,
  s: 1000,
  m: 60_000,
  min: 60_000,
  h: 3_600_000,
};

/** `500ms`, `30s`, `5m`, `1h30m`; a bare number is seconds. Zero passes only when allowed. */
export function readDurationMs(flag: string, value: unknown, allowZero = false): number {
  let ms = toNumber(value) * 1000;
  const text = typeof value === 'string' ? value.toLowerCase().replaceAll(' ', '') : '';
  const parts = [...text.matchAll(/(\d+\.?\d*|\.\d+)(us|ms|s|min|m|h)/g)];
  if (parts.length > 0 && parts.map((part) => part[0]).join('') === text) {
    ms = parts.reduce((sum, [, size, unit = '']) => sum + Number(size) * (UNIT_MS[unit] ?? 0), 0);
  }
  if (Number.isFinite(ms) && (ms > 0 || (allowZero && ms === 0))) return ms;
  throw badValue(flag, value, `a duration${allowZero ? '' : ' above 0'}, such as 500ms, 30s or 5m`);
}

/** `5%` or `0.05`, as a share between 0 and 1. */
export function readShare(flag: string, value: unknown): number {
  const isPercent = typeof value === 'string' && value.trim().endsWith('%');
  const share = isPercent ? toNumber(value.trim().slice(0, -1)) / 100 : toNumber(value);
  if (share >= 0 && share <= 1) return share;
  throw badValue(flag, value, 'a share, such as 5% or 0.05');
}

export function readChoice<Choice extends string>(
  flag: string,
  value: unknown,
  choices: readonly Choice[],
): Choice {
  const found = choices.find((choice) => choice === String(value).trim().toLowerCase());
  if (found !== undefined) return found;
  const guess = closest(String(value), choices);
  throw badValue(flag, value, `one of ${choices.join(', ')}`, guess ? `Try ${guess}` : undefined);
}

export function readText(flag: string, value: unknown): string {
  const text = typeof value === 'string' || typeof value === 'number' ? String(value).trim() : '';
  if (text !== '') return text;
  throw badValue(flag, value, 'a value', 'If it comes from a variable, check that it is set.');
}

export function readSwitch(flag: string, value: unknown): boolean {
  const word = String(value).toLowerCase();
  if (['true', 'yes', 'on'].includes(word)) return true;
  if (['false', 'no', 'off'].includes(word)) return false;
  throw badValue(flag, value, 'true or false');
}

/** The error never shows the value, which may hold a secret. */
export function readJsonObject(flag: string, value: unknown): JsonObject {
  const parsed = typeof value === 'string' ? tryParseJson(value) : value;
  if (isJsonObject(parsed)) return parsed;
  throw userError('bad-value', {
    problem: `${flag} needs a JSON object.`,
    fix: `Put single quotes around it and double quotes inside: ${flag} '{"temperature": 0}'`,
  });
}

/** An ISO 8601 instant, in epoch milliseconds. The zone is required: hosts may differ in theirs. */
export function readInstantMs(flag: string, value: unknown): number {
  const text = value instanceof Date ? value.toISOString() : String(value).trim();
  const isIso = /^\d{4}-\d\d-\d\d[T ]\d\d:\d\d(:\d\d([.,]\d+)?)?(Z|[+-]\d\d:?\d\d)$/i.test(text);
  const ms = isIso ? Date.parse(text.replace(' ', 'T').replace(',', '.')) : Number.NaN;
  if (Number.isFinite(ms)) return ms;
  throw badValue(flag, value, 'an ISO 8601 instant with its zone, such as 2030-01-31T12:00:00Z');
}

/** Reads a setting if it was given. */
export function ifGiven<Value>(
  flag: string,
  value: unknown,
  read: (flag: string, value: unknown) => Value,
): Value | null {
  return value === undefined || value === null ? null : read(flag, value);
}

/** Node fires a timer of more than 24.8 days at once. */
const LONGEST_TIMER_MS = 24 * 24 * 3_600_000;

/** A duration that a timer will hold. */
export function readTimerMs(flag: string, value: unknown): number {
  const ms = readDurationMs(flag, value);
  if (ms >= 1 && ms <= LONGEST_TIMER_MS) return ms;
  throw badValue(flag, value, 'a duration from 1ms to 576h');
}
