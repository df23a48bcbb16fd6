/** A rate search's answer and its interval. */

import { CONFIDENCE } from '../../results/analysis/window.js';
import { studentT } from '../../results/stats/statistics.js';
import type { Boundary, Point } from './boundary.js';
import { QUEUE_GROWTH, ratioOf } from './judge.js';

/** Outside these a figure is too far from its limit to say much about the crossing. */
const NEAR_RATIOS = [0.25, 4] as const;
const STEEPNESS = [1, 25] as const;
const LEAST_FITTED = 3;
/** How far the crossing may lie outside the loads that were tried at length. */
const FURTHEST_FALL = 1.12;
const FURTHEST_RISE = 1.02;

export interface RateEstimate {
  readonly rate: number;
  readonly low: number | null;
  readonly high: number | null;
  /** True when it is interpolated between long trials, and not the rate of one. */
  readonly isFitted: boolean;
}

interface Sample {
  readonly load: number;
  readonly ratio: number;
  readonly weight: number;
}

function sampleOf({ load, slo, samples }: Point): Sample {
  // A short trial tends to miss the rare bursts that make a tail, so length counts for more than its share.
  return { load, ratio: Math.max(...slo.map(ratioOf)), weight: samples ** 1.5 };
}

function average(samples: readonly Sample[], pick: (sample: Sample) => number): number {
  const weight = samples.reduce((sum, sample) => sum + sample.weight, 0);
  return samples.reduce((sum, sample) => sum + sample.weight * pick(sample), 0) / weight;
}

/** By how many percent the figure rises for one percent more load. */
function steepnessOf(points: readonly Point[]): number {
  const samples = points
    .map(sampleOf)
    .filter(({ ratio }) => ratio > NEAR_RATIOS[0] && ratio < NEAR_RATIOS[1]);
  const centre = average(samples, ({ load }) => Math.log(load));
  const slope =
    average(samples, ({ load, ratio }) => (Math.log(load) - centre) * Math.log(ratio)) /
    average(samples, ({ load }) => (Math.log(load) - centre) ** 2);
  return Math.min(STEEPNESS[1], Math.max(STEEPNESS[0], slope || 0));
}

/** False at a cliff, where figures stay flat until the queue grows or requests fail. */
function drawsCurve(long: readonly Point[]): boolean {
  const samples = long.map(sampleOf);
  const ratio = average(samples, (sample) => sample.ratio);
  const isNoisy = long.some(({ sure, chance_share }) => !sure || chance_share > 0);
  const isCliff = long.some((point) => point.binding === QUEUE_GROWTH && point.sure && !point.met);
  return (
    isNoisy && !isCliff && ratio > 0.5 && samples.every((sample) => sample.ratio < NEAR_RATIOS[1])
  );
}

/**
 * Near the boundary a pass or a miss is largely luck, so the long trials' figures are pooled: each
 * is moved along the curve to a common load, and the answer is where their mean meets the limit.
 */
function fitCrossing(points: readonly Point[], below: Point): RateEstimate | null {
  const fair = points.filter((point) => point.met || !point.client_limited);
  const long = fair.filter(({ stage }) => stage === 'confirm' || stage === 'settle');
  const samples = long.map(sampleOf);
  if (!drawsCurve(long)) return null;

  const steepness = steepnessOf(fair.filter(({ load }) => load > below.load / 1.5));
  const movedTo = (rate: number) => (sample: Sample) =>
    sample.ratio * (rate / sample.load) ** steepness;
  const crossing = below.load / average(samples, movedTo(below.load)) ** (1 / steepness);
  const loads = samples.map(({ load }) => load);
  const rate = Math.max(
    Math.min(...loads) / FURTHEST_FALL,
    Math.min(Math.max(...loads) * FURTHEST_RISE, crossing),
  );
  if (long.length < LEAST_FITTED) return { rate, low: null, high: null, isFitted: true };

  const variance =
    average(samples, (sample) => (movedTo(rate)(sample) - 1) ** 2) / (long.length - 1);
  const scatter = (studentT(CONFIDENCE, long.length - 1) * Math.sqrt(variance)) / steepness;
  const reach = 1 + Math.hypot(scatter, pooledChance(long));
  return {
    rate,
    // Even long trials flatter a tail a little, so the truth is likelier below than above.
    low: Math.min(rate, crossing) / (reach + pooledChance(long) / 2),
    high: Math.max(rate, crossing) * reach,
    isFitted: true,
  };
}

function pooledChance(points: readonly Point[]): number {
  return points.reduce((sum, point) => sum + point.chance_share ** -2, 0) ** -0.5;
}

/** Where the next long trial tells most, or null when the figures draw no curve. */
export function fittedRate(points: readonly Point[], below: Point): number | null {
  return fitCrossing(points, below)?.rate ?? null;
}

/** Null when nothing passed. */
export function estimateRate(points: readonly Point[], boundary: Boundary): RateEstimate | null {
  const { below, above, lows, highs } = boundary;
  if (below === null) return null;
  const fit = above === null || above.client_limited ? null : fitCrossing(points, below);
  if (fit?.low) return fit;

  const lowEnds = lows.map((pass) => pass.load / (1 + pass.backlog_share + pass.chance_share));
  // A queue that grew at an exact rate is no matter of luck.
  const highEnds = highs.map(
    (miss) => miss.load * (1 + (miss.queue_growth === null ? miss.chance_share : 0)),
  );
  if (above !== null && !above.client_limited && above.chance_share > 0) {
    highEnds.push(above.load * (1 + 2 * above.chance_share));
  }
  return {
    rate: below.load,
    low: lows.length === 0 ? null : Math.max(...lowEnds),
    high: highEnds.length === 0 ? null : Math.min(...highEnds),
    isFitted: false,
  };
}
