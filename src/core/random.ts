/**
 * Keyed random numbers. A stream is a pure function of its seed, purpose and counters, so no draw
 * depends on which worker makes it, and a new purpose cannot shift the draws of another.
 */

/** Gives the next uniform number, strictly between 0 and 1. */
export type Random = () => number;

const TWO_TO_32 = 2 ** 32;

function mix(value: number): number {
  let bits = Math.imul(value ^ (value >>> 16), 0x7feb352d);
  bits = Math.imul(bits ^ (bits >>> 15), 0x846ca68b);
  return bits ^ (bits >>> 16);
}

/** The state after each purpose's name, which every request would otherwise hash several times. */
const PURPOSES = new Map<string, readonly [low: number, high: number]>();

function purposeState(purpose: string): readonly [low: number, high: number] {
  let low = 0x243f6a88;
  let high = 0x13198a2e;
  for (let at = 0; at < purpose.length; at++) {
    low = mix(low ^ purpose.charCodeAt(at));
    high = mix(high + low + 0x9e3779b9);
  }
  if (PURPOSES.size < 1000) PURPOSES.set(purpose, [low, high]);
  return [low, high];
}

/** The stream for one purpose. The seed and counters are safe integers, and may be negative. */
export function keyedRandom(seed: number, purpose: string, first = 0, second = 0): Random {
  const state = PURPOSES.get(purpose) ?? purposeState(purpose);
  let low = state[0];
  let high = state[1];
  for (let half = 0; half < 6; half++) {
    const counter = half < 2 ? seed : half < 4 ? first : second;
    low = mix(low ^ (half % 2 === 0 ? counter : Math.floor(counter / TWO_TO_32)));
    high = mix(high + low + 0x9e3779b9);
  }

  let count = 0;
  return () => {
    count = (count + 0x9e3779b9) | 0;
    return ((mix(mix(low + count) ^ high) >>> 0) + 0.5) / TWO_TO_32;
  };
}

/** An unrelated seed for a repeat, a trial or a probe, so that its prompts are fresh. */
export function deriveSeed(seed: number, purpose: string, counter = 0): number {
  return Math.floor(keyedRandom(seed, purpose, counter)() * TWO_TO_32);
}

/** A draw from the standard normal distribution. */
export function drawNormal(random: Random): number {
  return Math.sqrt(-2 * Math.log(random())) * Math.cos(2 * Math.PI * random());
}

/** A draw from the gamma distribution with scale 1, by the method of Marsaglia and Tsang. */
export function drawGamma(random: Random, shape: number): number {
  if (shape === 1) return -Math.log(random());
  if (shape < 1) return drawGamma(random, shape + 1) * random() ** (1 / shape);

  const base = shape - 1 / 3;
  for (;;) {
    const normal = drawNormal(random);
    const cube = (1 + normal / Math.sqrt(9 * base)) ** 3;
    if (cube <= 0) continue;
    if (Math.log(random()) < normal ** 2 / 2 + base * (1 - cube + Math.log(cube))) {
      return base * cube;
    }
  }
}
