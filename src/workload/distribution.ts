import { drawNormal, type Random } from '../core/random.js';
import type { Distribution } from '../core/workload.js';
import { badValue, readChoice } from '../io/values.js';

const KINDS = ['fixed', 'uniform', 'normal', 'lognormal', 'exponential'] as const;

const SPELLINGS = {
  fixed: 'fixed:VALUE',
  uniform: 'uniform:LEAST:MOST',
  normal: 'normal:MEAN:DEVIATION',
  lognormal: 'lognormal:MEAN:DEVIATION',
  exponential: 'exponential:MEAN',
} as const;

/** Reads one parameter of a distribution. */
export type ReadAmount = (flag: string, value: unknown, isDeviation: boolean) => number;

export function fixed(mean: number): Distribution {
  return { kind: 'fixed', mean };
}

/** Reads `512`, `uniform:100:900`, `normal:512:64`, `lognormal:512:256` or `exponential:512`. */
export function readDistribution(flag: string, value: unknown, read: ReadAmount): Distribution {
  if (typeof value !== 'string' || !value.includes(':')) return fixed(read(flag, value, false));

  const [name = '', ...amounts] = value.split(':');
  const kind = readChoice(flag, name.replace('-', ''), KINDS);
  if (amounts.length !== SPELLINGS[kind].split(':').length - 1) {
    throw badValue(flag, value, SPELLINGS[kind]);
  }
  const first = read(flag, amounts[0], false);
  if (kind === 'fixed' || kind === 'exponential') return { kind, mean: first };

  const second = read(flag, amounts[1], kind !== 'uniform');
  if (kind !== 'uniform') {
    return second === 0 || first === 0 ? fixed(first) : { kind, mean: first, deviation: second };
  }
  if (second < first) throw badValue(flag, value, `${SPELLINGS.uniform}, with the least first`);
  return second === first ? fixed(first) : { kind, least: first, most: second };
}

export function meanOf(distribution: Distribution): number {
  return distribution.kind === 'uniform'
    ? (distribution.least + distribution.most) / 2
    : distribution.mean;
}

/** A draw of 0 or more. */
export function drawAmount(distribution: Distribution, random: Random): number {
  switch (distribution.kind) {
    case 'fixed':
      return distribution.mean;
    case 'exponential':
      return -distribution.mean * Math.log(random());
    case 'uniform':
      return distribution.least + random() * (distribution.most - distribution.least);
    case 'normal':
      return Math.max(0, distribution.mean + distribution.deviation * drawNormal(random));
    case 'lognormal': {
      const variance = Math.log(1 + (distribution.deviation / distribution.mean) ** 2);
      return distribution.mean * Math.exp(Math.sqrt(variance) * drawNormal(random) - variance / 2);
    }
  }
}

/** A whole draw from 1 to `most`. Both ends of a uniform range are as likely as the rest. */
export function drawCount(distribution: Distribution, random: Random, most: number): number {
  const count =
    distribution.kind === 'uniform'
      ? distribution.least + Math.floor(random() * (distribution.most - distribution.least + 1))
      : Math.round(drawAmount(distribution, random));
  return Math.min(most, Math.max(1, count));
}
