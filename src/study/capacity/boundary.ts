/** Where a search's trials, which need not agree, put the line between passing and missing. */
import type { TrialVerdict } from './judge.js';

/** `bracket` trials are short; each later stage runs longer than the one before. */
export const SEARCH_PHASES = ['bracket', 'narrow', 'confirm', 'settle'] as const;
export type SearchPhase = (typeof SEARCH_PHASES)[number];

export interface SearchStep {
  /** A rate or a concurrency. */
  readonly load: number;
  readonly stage: SearchPhase;
  readonly planned_s: number;
}

export type Point = SearchStep & TrialVerdict;

export interface Boundary {
  /** The highest pass under the line, and the lowest miss over it. */
  readonly below: Point | null;
  readonly above: Point | null;
  /** The clear passes and misses, nearest first. */
  readonly lows: readonly Point[];
  readonly highs: readonly Point[];
  /** Whether enough requests were served at those passes' loads or more to show the rarest percentile. */
  readonly hasSamples: boolean;
}

function weightOf({ planned_s, sure, met, client_limited }: Point): number {
  return planned_s * (sure ? 3 : client_limited && !met ? 0.2 : 1);
}

/** The load up to which trials count as passes, chosen so that the least evidence is against it. */
function bestLine(points: readonly Point[]): number {
  const against = (line: number): number =>
    points.reduce(
      (sum, point) => sum + (point.met === point.load <= line ? 0 : weightOf(point)),
      0,
    );
  const lines = points.map((point) => point.load).sort((one, other) => one - other);
  return lines.reduce((best, line) => (against(line) < against(best) ? line : best), 0);
}

export function findBoundary(points: readonly Point[], neededSamples: number): Boundary {
  const line = bestLine(points);
  const passes = points
    .filter(({ met, load }) => met && load <= line)
    .sort((one, other) => other.load - one.load || weightOf(other) - weightOf(one));
  const misses = points
    .filter(({ met, load }) => !met && load > line)
    .sort((one, other) => one.load - other.load || weightOf(other) - weightOf(one));

  // A pass is no bound while a longer trial of no more load has missed.
  const stands = (pass: Point): boolean =>
    pass.sure &&
    !points.some(
      (point) =>
        !point.met &&
        !point.client_limited &&
        point.load <= pass.load &&
        point.planned_s >= pass.planned_s,
    );
  const isShown = ({ load }: Point): boolean =>
    passes.reduce((sum, pass) => sum + (pass.load >= load ? pass.samples : 0), 0) >= neededSamples;
  const shown = passes.filter((pass) => stands(pass) && isShown(pass));
  return {
    below: passes[0] ?? null,
    above: misses[0] ?? null,
    lows: shown.length > 0 ? shown : passes.filter(stands),
    highs: misses.filter((miss) => miss.sure),
    hasSamples: shown.length > 0,
  };
}
