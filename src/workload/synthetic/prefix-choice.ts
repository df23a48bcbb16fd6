/** Which of a workload's shared prefixes each conversation gets. */

import type { SharedPrefix } from '../../core/workload.js';
import { shuffled } from '../dataset/shuffle.js';

const zipfTotals = new WeakMap<SharedPrefix, Float64Array>();

/** The running totals of the weights 1/rank^exponent. */
function totalsOf(prefix: SharedPrefix, exponent: number): Float64Array {
  let totals = zipfTotals.get(prefix);
  if (totals === undefined) {
    let total = 0;
    totals = Float64Array.from({ length: prefix.count }, (_, index) => {
      total += (index + 1) ** -exponent;
      return total;
    });
    zipfTotals.set(prefix, totals);
  }
  return totals;
}

function zipfIndex(totals: Float64Array, draw: number): number {
  const target = draw * (totals.at(-1) ?? 0);
  let low = 0;
  let high = totals.length - 1;
  while (low < high) {
    const middle = (low + high) >>> 1;
    if ((totals[middle] ?? 0) > target) high = middle;
    else low = middle + 1;
  }
  return low;
}

/** `draw` is the conversation's own random number, from 0 up to 1. */
export function prefixIndex(
  prefix: SharedPrefix,
  seed: number,
  rank: number,
  draw: number,
): number {
  const { choice, count } = prefix;
  if (choice === undefined) return Math.floor(draw * count);
  if (choice.kind === 'zipf') return zipfIndex(totalsOf(prefix, choice.exponent), draw);

  const round = count * choice.uses;
  const place = ((rank % round) + round) % round;
  const slot = choice.kind === 'ordered' ? place : shuffled(round, seed, 'prefix order')(place);
  return Math.floor(slot / choice.uses);
}
