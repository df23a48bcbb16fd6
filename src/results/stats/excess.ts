/** How many of some failures a baseline cannot explain. It is exact, as both samples may be tiny. */
import type { FailureCount } from './difference.js';

/**
 * Fisher's exact test, on one side: the chance that the baseline has so few of all the hits, if its
 * trials are like the others.
 */
export function chanceOfSoFew(baseline: FailureCount, other: FailureCount): number {
  const trials = baseline.trials + other.trials;
  const hits = baseline.hits + other.hits;

  // The baseline is drawn one trial at a time. Draws with more hits than it had are dropped.
  const chances = new Float64Array(baseline.hits + 1);
  chances[0] = 1;
  for (let drawn = 0; drawn < baseline.trials; drawn++) {
    const hitChance = (had: number): number => (hits - had) / (trials - drawn);
    for (let had = baseline.hits; had >= 0; had--) {
      const stays = (chances[had] as number) * (1 - hitChance(had));
      chances[had] = stays + (chances[had - 1] ?? 0) * hitChance(had - 1);
    }
  }
  return chances.reduce((sum, chance) => sum + chance);
}

/** The most hits in `trials` that are consistent with the baseline, at this risk of a false alarm. */
export function explainedHits(baseline: FailureCount, trials: number, risk: number): number {
  let [explained, unexplained] = [0, trials + 1];
  while (unexplained - explained > 1) {
    const hits = Math.floor((explained + unexplained) / 2);
    if (chanceOfSoFew(baseline, { hits, trials }) > risk) explained = hits;
    else unexplained = hits;
  }
  return explained;
}
