import type { Prompt } from './prompt.js';

export const ROUTERS = ['least-load', 'round-robin', 'prefix-hash'] as const;
export type RouterName = (typeof ROUTERS)[number];

/** Gives the function that picks a replica's number for each request. */
export function makeRouter(
  name: RouterName,
  count: number,
  loadOf: (replica: number) => number,
): (prompt: Prompt) => number {
  let turn = 0;
  return (prompt) => {
    if (name === 'prefix-hash') return prompt.routingHash % count;
    const first = turn++ % count;
    if (name === 'round-robin') return first;

    // Ties go round, or an idle fleet would send everything to one replica and warm only its cache.
    let best = first;
    for (let step = 1; step < count; step++) {
      const other = (first + step) % count;
      if (loadOf(other) < loadOf(best)) best = other;
    }
    return best;
  };
}
