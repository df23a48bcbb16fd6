import { resolve } from 'node:path';
import { HUB_SCHEME, parseHubDataset } from '../../core/hub-dataset.js';
import { isJsonObject } from '../../core/json.js';
import {
  type Bounds,
  type Distribution,
  FIELD_ROLES,
  type FieldRole,
  type ModelChoice,
  type PrefixChoice,
} from '../../core/workload.js';
import type { Parser } from '../../io/flags.js';
import {
  badValue,
  readChoice,
  readDurationOrZeroMs,
  readInteger,
  readJson,
  readNonNegative,
  readPositive,
  readShare,
  readText,
} from '../../io/values.js';
import { fixed } from '../../workload/distribution.js';

export const PRESET_NAMES = ['chat', 'rag', 'summarize', 'coding-agent'] as const;
export type PresetName = (typeof PRESET_NAMES)[number];

const KINDS = ['fixed', 'uniform', 'normal', 'lognormal', 'exponential'] as const;

const SPELLINGS = {
  fixed: 'fixed:VALUE',
  uniform: 'uniform:LEAST:MOST',
  normal: 'normal:MEAN:DEVIATION',
  lognormal: 'lognormal:MEAN:DEVIATION',
  exponential: 'exponential:MEAN',
} as const;

type ReadAmount = (amount: unknown, isDeviation: boolean) => number;

/** Reads `512`, `uniform:100:900`, `normal:512:64`, `lognormal:512:256` or `exponential:512`. */
export function readDistribution(flag: string, value: unknown, read: ReadAmount): Distribution {
  if (typeof value !== 'string' || !value.includes(':')) return fixed(read(value, false));

  const [name = '', ...amounts] = value.split(':');
  const kind = readChoice(flag, name.replace('-', ''), KINDS);
  if (amounts.length !== SPELLINGS[kind].split(':').length - 1) {
    throw badValue(flag, value, SPELLINGS[kind]);
  }
  const first = read(amounts[0], false);
  if (kind === 'fixed' || kind === 'exponential') return { kind, mean: first };

  const second = read(amounts[1], kind !== 'uniform');
  if (kind !== 'uniform') {
    return second === 0 || first === 0 ? fixed(first) : { kind, mean: first, deviation: second };
  }
  if (second < first) throw badValue(flag, value, `${SPELLINGS.uniform}, with the least first`);
  return second === first ? fixed(first) : { kind, least: first, most: second };
}

/** A distribution of whole numbers from `least` to `most`. */
export function countsUpTo(most: number, least = 1): Parser<Distribution> {
  return (flag, value) =>
    readDistribution(flag, value, (amount, isDeviation) =>
      isDeviation ? readNonNegative(flag, amount) : readInteger(flag, amount, least, most),
    );
}

export function readThinkTime(flag: string, value: unknown): Distribution {
  return readDistribution(flag, value, (amount) => readDurationOrZeroMs(flag, amount));
}

export function readModelChoice(flag: string, value: unknown): ModelChoice {
  const [, exponent] = /^zipf:(.*)$/i.exec(String(value)) ?? [];
  if (exponent !== undefined) return { kind: 'zipf', exponent: readPositive(flag, exponent) };
  const kind = readChoice(flag, value, ['round-robin', 'random', 'zipf']);
  return kind === 'zipf' ? { kind, exponent: 1 } : { kind };
}

const MAX_PREFIX_USES = 1_000_000;

/** Null for `random`. */
export function readPrefixChoice(flag: string, value: unknown): PrefixChoice | null {
  const [kind, amount = '1'] = String(value).split(/:(.*)/s);
  if (value === 'random') return null;
  if (kind === 'zipf') return { kind, exponent: readPositive(flag, amount) };
  if (kind === 'ordered' || kind === 'shuffled') {
    return { kind, uses: readInteger(flag, amount, 1, MAX_PREFIX_USES) };
  }
  throw badValue(flag, value, 'random, zipf:EXPONENT, ordered:USES or shuffled:USES');
}

/** Reads `4..1024`, `4..` or `..1024`. */
function readBounds(
  flag: string,
  range: string,
  example: string,
  read: (text: string) => number,
): Bounds {
  const ends = range.split('..').map((end) => end.trim());
  const [from = '', to = ''] = ends;
  if (ends.length !== 2 || from + to === '') throw badValue(flag, range, `a range like ${example}`);
  const bounds = { least: from === '' ? 0 : read(from), most: to === '' ? null : read(to) };
  if (bounds.most === null || bounds.most >= bounds.least) return bounds;
  throw badValue(flag, range, 'a range with its lower end first');
}

export function readDatasetFilter(flag: string, value: unknown): [size: string, bounds: Bounds] {
  const [, name, range] = /^([^=]+)=(.*)$/.exec(readText(flag, value)) ?? [];
  if (range === undefined) throw badValue(flag, value, 'a name and a range like input=4..1024');
  const size = readChoice(flag, name, ['input', 'output', 'total', 'turns']);
  return [size, readBounds(flag, range, '4..1024', (text) => readInteger(flag, text, 0))];
}

export function readDatasetField(flag: string, value: unknown): [role: FieldRole, path: string] {
  const [, role, path] = /^([^=]+)=(.*\S.*)$/.exec(readText(flag, value)) ?? [];
  if (role === undefined || path === undefined) {
    throw badValue(flag, value, 'a role and a path like time=meta.start');
  }
  return [readChoice(flag, role.trim().replaceAll('_', '-'), FIELD_ROLES), path.trim()];
}

/** Reads `25%..75%`, or one share for both ends. */
export function readShareRange(flag: string, value: unknown): { least: number; most: number } {
  const typed = String(value);
  const range = typed.includes('..') ? typed : `${typed}..${typed}`;
  const { least, most } = readBounds(flag, range, '25%..75%', (text) => readShare(flag, text));
  return { least, most: most ?? 1 };
}

export function readTraceWindow(flag: string, value: unknown): Bounds {
  return readBounds(flag, String(value), '10m..25m', (text) => readDurationOrZeroMs(flag, text));
}

export function readDatasetPath(flag: string, value: unknown): string {
  const path = readText(flag, value);
  if (!/^\w+:\/\//.test(path)) return resolve(path);
  if (parseHubDataset(path) !== null) return path;
  if (path.startsWith(HUB_SCHEME)) throw badValue(flag, path, 'hf://OWNER/NAME[@REVISION][/PATH]');
  throw badValue(flag, path.split('://')[0], 'a file', 'Download it first.');
}

/** On a command line a mix is JSON text. `options/workload.ts` checks its entries. */
export function readMix(flag: string, value: unknown): unknown {
  const mix = readJson(flag, value);
  if (typeof value !== 'string' || Array.isArray(mix) || isJsonObject(mix)) return mix;
  // A header's value may be a key.
  throw badValue(
    flag,
    value.replace(/(headers?|body).*/is, '$1…'),
    'a JSON list or object of workloads',
  );
}
