import { keyedRandom } from '../../core/random.js';

const ROUNDS = 6;

/**
 * A seeded permutation of the numbers below `size` in constant memory: a Feistel network on the
 * next power of four, applied again until the result is in range.
 */
export function shuffled(size: number, seed: number, purpose: string): (place: number) => number {
  const halfBits = Math.max(2, Math.ceil(Math.log2(size) / 2));
  const half = 2 ** halfBits;
  const random = keyedRandom(seed, purpose);
  const keys = Array.from({ length: ROUNDS }, () => Math.floor(random() * 2 ** 32));

  const permute = (number: number): number => {
    let left = Math.floor(number / half);
    let right = number % half;
    for (const key of keys) {
      const mixed = Math.imul(right ^ key, 0x9e3779b1);
      const noise = Math.imul(mixed ^ (mixed >>> 15), 0x85ebca6b) >>> (32 - halfBits);
      [left, right] = [right, left ^ noise];
    }
    return left * half + right;
  };

  return (place) => {
    let number = permute(place);
    while (number >= size) number = permute(number);
    return number;
  };
}
