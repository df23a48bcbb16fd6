/** Estimates the capacity of a rate search, with its interval. */

import { CONFIDENCE } from '../../results/analysis/window.js';
import { studentT, sumBy } from '../../results/stats/statistics.js';
import type { Boundary, TrialPoint } from './boundary.js';
import { QUEUE_GROWTH, ratioOf } from './judge.js';

/** Outside this range of figure-to-limit ratios, a trial is too far from the crossing to fit. */
const NEAR_RATIOS = [0.25, 4] as const;
const ELASTICITY_RANGE = [1, 25] as const;
const MIN_FITTED_TRIALS = 3;
/** How far the crossing may be extrapolated beyond the loads of the long trials. */
const MAX_FALL = 1.12;
const MAX_RISE = 1.02;

export interface RateEstimate {
  readonly rate: number;
  readonly low: number | null;
  readonly high: number | null;
  /** True when it is interpolated between long trials, and is not one trial's rate. */
  readonly isFitted: boolean;
}

interface Sample {
  readonly load: number;
  readonly ratio: number;
  readonly weight: number;
}

function sampleOf({ load, slo, samples }: TrialPoint): Sample {
  // Short trials tend to miss the rare bursts that form a tail, so weight grows faster than length.
  return { load, ratio: Math.max(...slo.map(ratioOf)), weight: samples ** 1.5 };
}

function weightedMean(samples: readonly Sample[], pick: (sample: Sample) => number): number {
  return sumBy(samples, (one) => one.weight * pick(one)) / sumBy(samples, (one) => one.weight);
}

/** The elasticity: the percent by which the figure rises for 1% more load. */
function elasticityOf(points: readonly TrialPoint[]): number {
  const samples = points
    .map(sampleOf)
    .filter(({ ratio }) => ratio > NEAR_RATIOS[0] && ratio < NEAR_RATIOS[1]);
  const centre = weightedMean(samples, ({ load }) => Math.log(load));
  const slope =
    weightedMean(samples, ({ load, ratio }) => (Math.log(load) - centre) * Math.log(ratio)) /
    weightedMean(samples, ({ load }) => (Math.log(load) - centre) ** 2);
  return Math.min(ELASTICITY_RANGE[1], Math.max(ELASTICITY_RANGE[0], slope || 0));
}

/** False at a cliff, where figures stay flat until the queue grows or requests fail. */
function canFitCurve(long: readonly TrialPoint[]): boolean {
  const samples = long.map(sampleOf);
  const ratio = weightedMean(samples, (sample) => sample.ratio);
  const isNoisy = long.some(({ sure, chance_share }) => !sure || chance_share > 0);
  const isCliff = long.some((point) => point.binding === QUEUE_GROWTH && point.sure && !point.met);
  return (
    isNoisy && !isCliff && ratio > 0.5 && samples.every((sample) => sample.ratio < NEAR_RATIOS[1])
  );
}

/**
 * Near the boundary a pass or a miss is largely chance, so the long trials' figures are pooled: each
 * is moved along the curve to a common load, and the answer is where their mean meets the limit.
 * That is also the most informative rate for the next long trial. Null if no curve can be fitted.
 */
export function fitCrossing(points: readonly TrialPoint[], below: TrialPoint): RateEstimate | null {
  const valid = points.filter((point) => point.met || !point.client_limited);
  const long = valid.filter(({ stage }) => stage === 'confirm' || stage === 'settle');
  const samples = long.map(sampleOf);
  if (!canFitCurve(long)) return null;

  const elasticity = elasticityOf(valid.filter(({ load }) => load > below.load / 1.5));
  const movedTo = (rate: number) => (sample: Sample) =>
    sample.ratio * (rate / sample.load) ** elasticity;
  const crossing = below.load / weightedMean(samples, movedTo(below.load)) ** (1 / elasticity);
  const loads = samples.map(({ load }) => load);
  const rate = Math.max(
    Math.min(...loads) / MAX_FALL,
    Math.min(Math.max(...loads) * MAX_RISE, crossing),
  );
  if (long.length < MIN_FITTED_TRIALS) return { rate, low: null, high: null, isFitted: true };

  const variance =
    weightedMean(samples, (sample) => (movedTo(rate)(sample) - 1) ** 2) / (long.length - 1);
  const scatter = (studentT(CONFIDENCE, long.length - 1) * Math.sqrt(variance)) / elasticity;
  const marginFactor = 1 + Math.hypot(scatter, pooledChance(long));
  return {
    rate,
    // Even long trials underestimate a tail slightly, so the interval extends further down.
    low: Math.min(rate, crossing) / (marginFactor + pooledChance(long) / 2),
    high: Math.max(rate, crossing) * marginFactor,
    isFitted: true,
  };
}

function pooledChance(points: readonly TrialPoint[]): number {
  return sumBy(points, (point) => point.chance_share ** -2) ** -0.5;
}

/** Null when nothing passed. */
export function estimateRate(
  points: readonly TrialPoint[],
  boundary: Boundary,
): RateEstimate | null {
  const { below, above, clearPasses, clearMisses } = boundary;
  if (below === null) return null;
  const fit = above === null || above.client_limited ? null : fitCrossing(points, below);
  if (fit?.low) return fit;

  const lowEnds = clearPasses.map(
    (pass) => pass.load / (1 + pass.backlog_share + pass.chance_share),
  );
  // Queue growth at an exact rate is not due to chance, so it needs no margin.
  const highEnds = clearMisses.map(
    (miss) => miss.load * (1 + (miss.queue_growth === null ? miss.chance_share : 0)),
  );
  if (above !== null && !above.client_limited && above.chance_share > 0) {
    highEnds.push(above.load * (1 + 2 * above.chance_share));
  }
  return {
    rate: below.load,
    low: clearPasses.length === 0 ? null : Math.max(...lowEnds),
    high: highEnds.length === 0 ? null : Math.min(...highEnds),
    isFitted: false,
  };
}
