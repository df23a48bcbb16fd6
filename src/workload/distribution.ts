import { drawNormal, type Random } from '../core/random.js';
import type { Distribution } from '../core/workload.js';

export function fixed(mean: number): Distribution {
  return { kind: 'fixed', mean };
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

/** An integer from `min` to `max`. Both ends of a uniform range are as likely as the rest. */
export function drawCount(
  distribution: Distribution,
  random: Random,
  max: number,
  min = 1,
): number {
  const count =
    distribution.kind === 'uniform'
      ? distribution.least + Math.floor(random() * (distribution.most - distribution.least + 1))
      : Math.round(drawAmount(distribution, random));
  return Math.min(max, Math.max(min, count));
}
