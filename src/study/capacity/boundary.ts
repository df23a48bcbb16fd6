/** Places the boundary between passing and missing loads, given trials that may disagree. */
import { sumBy } from '../../results/stats/statistics.js';
import type { TrialVerdict } from './judge.js';

/** `bracket` trials are short; each later stage runs longer than the one before. */
export const SEARCH_PHASES = ['bracket', 'narrow', 'confirm', 'settle'] as const;
export type SearchPhase = (typeof SEARCH_PHASES)[number];

export interface SearchStep {
  /** A rate, a concurrency or a number of sessions. */
  readonly load: number;
  readonly stage: SearchPhase;
  readonly planned_s: number;
}

export type TrialPoint = SearchStep & TrialVerdict;

export interface Boundary {
  /** The highest pass below the boundary, and the lowest miss above it. */
  readonly below: TrialPoint | null;
  readonly above: TrialPoint | null;
  /** The passes and misses that are beyond noise, nearest to the boundary first. */
  readonly clearPasses: readonly TrialPoint[];
  readonly clearMisses: readonly TrialPoint[];
  /** Whether passes at those loads or higher have enough samples for the rarest SLO percentile. */
  readonly hasSamples: boolean;
}

function weightOf({ planned_s, sure, met, client_limited }: TrialPoint): number {
  return planned_s * (sure ? 3 : client_limited && !met ? 0.2 : 1);
}

/** The highest load that counts as passing, chosen to minimize the weight of contrary trials. */
function bestThreshold(points: readonly TrialPoint[]): number {
  const cost = (threshold: number): number =>
    sumBy(points, (point) => (point.met === point.load <= threshold ? 0 : weightOf(point)));
  const loads = points.map((point) => point.load).sort((one, other) => one - other);
  return loads.reduce((best, threshold) => (cost(threshold) < cost(best) ? threshold : best), 0);
}

export function findBoundary(points: readonly TrialPoint[], neededSamples: number): Boundary {
  const threshold = bestThreshold(points);
  const passes = points
    .filter(({ met, load }) => met && load <= threshold)
    .sort((one, other) => other.load - one.load || weightOf(other) - weightOf(one));
  const misses = points
    .filter(({ met, load }) => !met && load > threshold)
    .sort((one, other) => one.load - other.load || weightOf(other) - weightOf(one));

  // A pass is not a lower bound if a trial at least as long missed at the same or a lower load.
  const serverMisses = points.filter(({ met, client_limited }) => !met && !client_limited);
  const isLowerBound = ({ sure, load, planned_s }: TrialPoint): boolean =>
    sure && !serverMisses.some((miss) => miss.load <= load && miss.planned_s >= planned_s);
  const hasSamples = ({ load }: TrialPoint): boolean =>
    sumBy(passes, (pass) => (pass.load >= load ? pass.samples : 0)) >= neededSamples;
  const sampled = passes.filter((pass) => isLowerBound(pass) && hasSamples(pass));
  return {
    below: passes[0] ?? null,
    above: misses[0] ?? null,
    clearPasses: sampled.length > 0 ? sampled : passes.filter(isLowerBound),
    clearMisses: misses.filter((miss) => miss.sure),
    hasSamples: sampled.length > 0,
  };
}
