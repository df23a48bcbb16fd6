/** Estimates the capacity of a rate search, with its interval. */

import { CONFIDENCE } from '../../results/analysis/window.js';
import { studentT, sumBy } from '../../results/stats/statistics.js';
import type { Boundary, TrialPoint } from './boundary.js';
import { QUEUE_GROWTH, ratioOf } from './judge.js';

/** Outside this range of figure-to-limit ratios, a trial is too far from the crossing to fit. */
const NEAR_RATIOS = [0.25, 4] as const;
const ELASTICITY_RANGE = [0.4, 25] as const;
const MIN_FITTED_TRIALS = 3;
/** How far the crossing may be extrapolated beyond the loads of the long trials. */
const MAX_FALL = 1.12;
const MAX_RISE = 1.05;
/** Long trials further than this factor from the latest one lie on another part of the curve. */
const FITTED_SPAN = 1.3;
/** A finite trial starts empty and seldom holds its share of long bursts, so it errs high. */
const BIAS_SHARE = 0.12;
/** A pass with its figure above this share of the limit may owe everything to chance. */
const LUCKY_RATIO = 0.5;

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

function worstRatio({ slo }: TrialPoint): number {
  return Math.max(...slo.map(ratioOf));
}

function sampleOf(point: TrialPoint): Sample {
  // Short trials tend to miss the rare bursts that form a tail, so weight grows faster than length.
  return { load: point.load, ratio: worstRatio(point), weight: point.samples ** 1.5 };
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

/**
 * Latency curves bend upwards, so the slope from a light load is a floor for the elasticity. It
 * holds where the scatter among the long trials hides their own slope.
 */
function leastElasticity(points: readonly TrialPoint[], long: readonly Sample[]): number {
  const load = weightedMean(long, (sample) => sample.load);
  const ratio = weightedMean(long, (sample) => sample.ratio);
  const [light] = points
    .map(sampleOf)
    .filter((sample) => sample.load < load / MAX_FALL && sample.ratio < LUCKY_RATIO)
    .sort((one, other) => other.load - one.load);
  if (light === undefined) return 0;
  return Math.log(ratio / Math.max(light.ratio, NEAR_RATIOS[0])) / Math.log(load / light.load);
}

/** False at a cliff, where figures stay flat until the queue grows or requests fail. */
function canFitCurve(long: readonly TrialPoint[]): boolean {
  const samples = long.map(sampleOf);
  const ratio = weightedMean(samples, (sample) => sample.ratio);
  const isNoisy = long.some(({ sure, chance_share }) => !sure || chance_share > 0);
  const isCliff = long.some((point) => point.binding === QUEUE_GROWTH && point.sure && !point.met);
  return isNoisy && !isCliff && ratio > LUCKY_RATIO && ratio < NEAR_RATIOS[1];
}

function pooledChance(points: readonly TrialPoint[]): number {
  return sumBy(points, (point) => point.chance_share ** -2) ** -0.5;
}

function fittedTrials(points: readonly TrialPoint[]): TrialPoint[] {
  const long = points.filter(({ stage }) => stage === 'confirm' || stage === 'settle');
  const latest = long.at(-1)?.load ?? 0;
  return long.filter(({ load }) => load > latest / FITTED_SPAN && load < latest * FITTED_SPAN);
}

/**
 * Near the boundary a pass or a miss is largely chance, so the long trials' figures are pooled: each
 * is moved along the curve to a common load, and the answer is where their mean meets the limit.
 * That is also the most informative rate for the next long trial. Null if no curve can be fitted.
 * An end is null if the trials are too few, or if the crossing lies far from them on that side.
 */
export function fitCrossing(points: readonly TrialPoint[], below: TrialPoint): RateEstimate | null {
  const valid = points.filter((point) => point.met || !point.client_limited);
  const long = fittedTrials(valid);
  if (!canFitCurve(long)) return null;

  const samples = long.map(sampleOf);
  const elasticity = Math.max(
    elasticityOf(valid.filter(({ load }) => load > below.load / 1.5)),
    leastElasticity(valid, samples),
  );
  const movedTo = (rate: number) => (sample: Sample) =>
    sample.ratio * (rate / sample.load) ** elasticity;
  const crossing = below.load / weightedMean(samples, movedTo(below.load)) ** (1 / elasticity);
  const loads = samples.map(({ load }) => load);
  const reached = Math.max(
    Math.min(...loads) / MAX_FALL,
    Math.min(Math.max(...loads) * MAX_RISE, crossing),
  );
  const bias = BIAS_SHARE * pooledChance(long) * Math.sqrt(long.length);
  const rate = reached / (1 + bias);
  if (long.length < MIN_FITTED_TRIALS) return { rate, low: null, high: null, isFitted: true };

  const variance =
    weightedMean(samples, (sample) => (movedTo(reached)(sample) - 1) ** 2) / (long.length - 1);
  const scatter = (studentT(CONFIDENCE, long.length - 1) * Math.sqrt(variance)) / elasticity;
  const marginFactor = 1 + Math.hypot(scatter, pooledChance(long));
  return {
    rate,
    low: crossing < reached ? null : rate / marginFactor,
    high: crossing > reached ? null : reached * marginFactor,
    isFitted: true,
  };
}

/** The least capacity that a clear pass shows. */
function lowEndOf(pass: TrialPoint): number {
  // Latency rises before it misses, but refusals stay at none until a burst fills the queue.
  const limitsErrors = pass.slo.some(({ metric }) => metric === 'errors');
  const luck = limitsErrors ? 1 : Math.min(1, worstRatio(pass) / LUCKY_RATIO);
  return pass.load / (1 + pass.backlog_share + pass.chance_share * luck);
}

/** The most capacity that a clear miss allows. */
function highEndOf(miss: TrialPoint): number {
  return miss.load * (1 + miss.chance_share / 2);
}

/** The interval that single trials give, each widened by its own chance. */
function boundsOf({ clearPasses, clearMisses }: Boundary): Pick<RateEstimate, 'low' | 'high'> {
  return {
    low: clearPasses.length === 0 ? null : Math.max(...clearPasses.map(lowEndOf)),
    high: clearMisses.length === 0 ? null : Math.min(...clearMisses.map(highEndOf)),
  };
}

/** Null when nothing passed. */
export function estimateRate(
  points: readonly TrialPoint[],
  boundary: Boundary,
): RateEstimate | null {
  const { below, above } = boundary;
  if (below === null) return null;

  const bounds = boundsOf(boundary);
  const fit = above === null || above.client_limited ? null : fitCrossing(points, below);
  if (fit === null || (fit.low ?? fit.high) === null) {
    return { rate: below.load, ...bounds, isFitted: false };
  }
  const low = fit.low ?? (bounds.low && Math.min(bounds.low, fit.rate));
  const high = fit.high ?? (bounds.high && Math.max(bounds.high, fit.rate));
  return { ...fit, low, high };
}
