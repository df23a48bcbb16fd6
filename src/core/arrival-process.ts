import type { Load } from './plan.js';
import { drawGamma, keyedRandom } from './random.js';

/** Draws gaps with a mean of 1. */
function gapSource(load: Load, seed: number, purpose: string): () => number {
  if (load.arrival === 'constant') return () => 1;
  const random = keyedRandom(seed, purpose);
  return () => drawGamma(random, load.burstiness) / load.burstiness;
}

/** The last sum is kept, because a run reads its schedule several times before it starts. */
let lastGapSum = { key: '', sum: 0 };

function sumOfGaps(load: Load, seed: number, count: number): number {
  const key = [load.arrival, load.burstiness, seed, count].join();
  if (lastGapSum.key === key) return lastGapSum.sum;

  const nextGap = gapSource(load, seed, 'gap');
  let sum = 0;
  for (let gap = 0; gap < count; gap++) sum += nextGap();
  lastGapSum = { key, sum };
  return sum;
}

/** Yields each conversation's position in a unit-rate arrival process, skipping its later turns. */
export function positionSource(
  load: Load,
  seed: number,
  purpose: string,
): (turns: number) => number {
  const nextGap = gapSource(load, seed, purpose);
  let scale = 1;
  let position = 0;
  if (load.rescale && load.requests !== null && purpose === 'gap') {
    scale = load.requests / sumOfGaps(load, seed, load.requests);
    position = nextGap();
  }

  return (turns) => {
    const start = position;
    const gaps = load.rateCounts === 'requests' ? turns : 1;
    for (let gap = 0; gap < gaps; gap++) position += nextGap();
    return start * scale;
  };
}
