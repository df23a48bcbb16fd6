import { keyedRandom } from '../../core/random.js';

/** Whose turn a number is, and how many turns that one has had before. */
export interface RoundRobinPick {
  readonly index: number;
  readonly rank: number;
}

const ROUND = 1000;

/**
 * Deals numbers out by weight. Shares hold over any short stretch, but the order inside it is
 * random, so that it cannot fall into step with the striping over workers and replicas.
 */
export function weightedRoundRobin(
  weights: readonly number[],
  seed: number,
  purpose: string,
): (number: number) => RoundRobinPick {
  if (weights.length === 1) return (rank) => ({ index: 0, rank });

  const total = weights.reduce((sum, weight) => sum + weight, 0);
  const round = Math.max(ROUND, Math.min(ROUND * 100, (10 * total) / Math.min(...weights)));
  const random = keyedRandom(seed, purpose);
  const cards = weights.flatMap((weight, index) => {
    const share = Math.max(1, Math.round((round * weight) / total));
    return Array.from({ length: share }, (_, rank) => {
      return { index, rank, share, place: (rank + random()) / share };
    });
  });
  cards.sort((one, other) => one.place - other.place);

  return (number) => {
    const { index = 0, rank = 0, share = 0 } = cards[number % cards.length] ?? {};
    return { index, rank: Math.floor(number / cards.length) * share + rank };
  };
}
