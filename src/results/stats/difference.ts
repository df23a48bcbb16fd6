/** Whether one figure differs between two sets of runs by more than their noise. */
import { BATCHES } from './batched-histogram.js';
import {
  type Estimate,
  matchingConfidence,
  meanOf,
  studentT,
  sumBy,
  wilsonEstimate,
} from './statistics.js';

/** One run's figure, with its interval at any confidence. Null when it was not measured. */
export type Measure = (confidence: number) => Estimate | null;

export type DifferenceVerdict =
  'better' | 'worse' | 'within-noise' | 'too-few-samples' | 'not-measured';

export interface Difference {
  /** A share of the baseline. Null when the baseline is 0, or a side was not measured. */
  readonly change: number | null;
  /** The range of changes that the data allow. An end that they cannot bound is null. */
  readonly interval: readonly [low: number | null, high: number | null];
  readonly verdict: DifferenceVerdict;
}

export interface DifferenceRule {
  readonly confidence: number;
  readonly isHigherBetter: boolean;
  /** The most that the client can have added. It widens the interval between two single runs. */
  readonly clientError?: number;
}

/** One run's failures, among the requests that were due. */
export interface FailureCount {
  readonly hits: number;
  readonly trials: number;
}

/** Identical runs drift by this much on a real host, which no single run reveals. */
export const SMALLEST_CHANGE = 0.01;

function valuesOf(measures: readonly Measure[]): number[] {
  return measures.flatMap((measure) => measure(0.5)?.value ?? []);
}

/** The mean over the runs that measured it. */
export function valueOver(measures: readonly Measure[]): number | null {
  const values = valuesOf(measures);
  return values.length === 0 ? null : meanOf(values);
}

/** Student's t-test on the variance between repeats. Returns the interval of `after - before`. */
function betweenRuns(
  before: readonly number[],
  after: readonly number[],
  confidence: number,
): [number, number] {
  const squares = (values: readonly number[]): number =>
    sumBy(values, (value) => (value - meanOf(values)) ** 2);
  const degrees = before.length + after.length - 2;
  const variance = (squares(before) + squares(after)) / degrees;
  const margin =
    studentT(confidence, degrees) * Math.sqrt(variance * (1 / before.length + 1 / after.length));
  const gap = meanOf(after) - meanOf(before);
  return [gap - margin, gap + margin];
}

/** The interval of `after - before`, one end at a time, as a tail's interval is asymmetric. */
function gapBetween(before: Estimate, after: Estimate): Estimate {
  const value = after.value - before.value;
  return {
    value,
    low: value - Math.hypot(after.value - after.low, before.high - before.value),
    high: value + Math.hypot(after.high - after.value, before.value - before.low),
  };
}

function withinRuns(
  measures: readonly Measure[],
  { confidence, clientError = 0 }: DifferenceRule,
  scale: (value: number) => number,
): [number, number] {
  // The difference has the degrees of freedom of both runs.
  const each = matchingConfidence(confidence, 2 * (BATCHES - 1), BATCHES - 1);
  const [before, after] = measures
    .flatMap((measure) => measure(each) ?? [])
    .map(({ value, low, high }) => {
      const centre = scale(value);
      // The client only adds to a latency, so its error lowers what the server may have taken.
      const below = Math.hypot(centre - scale(low), scale(value + clientError) - centre);
      return { value: centre, low: centre - below, high: scale(high) };
    });
  if (!before || !after) return [Number.NEGATIVE_INFINITY, Number.POSITIVE_INFINITY];
  const { low, high } = gapBetween(before, after);
  return [low, high];
}

const NOT_MEASURED: Difference = { change: null, interval: [null, null], verdict: 'not-measured' };

/** `gap` is `after - before`, in the figure's own unit. */
function describeGap(base: number, gap: Estimate, isHigherBetter: boolean): Difference {
  const { value, low, high } = gap;
  const shareOf = (amount: number): number | null =>
    Number.isFinite(amount / base) ? Math.max(-1, amount / base) : null;

  let verdict: DifferenceVerdict = Number.isFinite(high - low) ? 'within-noise' : 'too-few-samples';
  if ((low > 0 || high < 0) && Math.abs(value) >= base * SMALLEST_CHANGE) {
    verdict = low > 0 === isHigherBetter ? 'better' : 'worse';
  }
  return { change: shareOf(value), interval: [shareOf(low), shareOf(high)], verdict };
}

/**
 * Judged on a log scale, since a figure's noise grows with its size: on a linear one, the scatter
 * of a much slower side hides that it is slower. A figure that is 0 in some run has no logarithm.
 */
export function differenceOf(
  baseline: readonly Measure[],
  other: readonly Measure[],
  rule: DifferenceRule,
): Difference {
  const [before, after] = [valuesOf(baseline), valuesOf(other)];
  if (before.length === 0 || after.length === 0) return NOT_MEASURED;

  const isLogarithmic = [...before, ...after].every((value) => value > 0);
  const scale = isLogarithmic ? Math.log : (value: number): number => value;
  const [low, high] =
    before.length + after.length > 2
      ? betweenRuns(before.map(scale), after.map(scale), rule.confidence)
      : withinRuns([...baseline, ...other], rule, scale);

  const base = meanOf(before);
  const amount = (end: number): number =>
    isLogarithmic && Number.isFinite(end) ? base * Math.expm1(end) : end;
  const gap = { value: meanOf(after) - base, low: amount(low), high: amount(high) };
  return describeGap(base, gap, rule.isHigherBetter);
}

/**
 * Repeats are pooled, as a t-test would take an outage in one of them for noise. The interval
 * reaches up to the worst of them, so that a baseline's own outage is not held against others.
 */
export function pooledShare(runs: readonly FailureCount[], confidence: number): Estimate | null {
  const hits = sumBy(runs, (run) => run.hits);
  const trials = sumBy(runs, (run) => run.trials);
  const pooled = wilsonEstimate(hits, trials, confidence);
  const worst = Math.max(...runs.map((run) => run.hits / Math.max(1, run.trials)));
  return pooled && { ...pooled, high: Math.max(pooled.high, worst) };
}

/** How far a share of failures rose, by Newcombe's method. Null if a side had no trial. */
export function shareRise(
  baseline: readonly FailureCount[],
  other: readonly FailureCount[],
  confidence: number,
): Estimate | null {
  const [before, after] = [pooledShare(baseline, confidence), pooledShare(other, confidence)];
  return before && after && gapBetween(before, after);
}

export function shareDifference(
  baseline: readonly FailureCount[],
  other: readonly FailureCount[],
  confidence: number,
): Difference {
  const rise = shareRise(baseline, other, confidence);
  const base = pooledShare(baseline, confidence);
  return rise && base ? describeGap(base.value, rise, false) : NOT_MEASURED;
}

const MAX_DATA_FACTOR = 1000;

/** How many times as much data would be enough, to within 5%. Null if no practical amount would. */
export function dataFactorFor(isEnough: (factor: number) => boolean): number | null {
  for (let factor = 1; factor <= MAX_DATA_FACTOR; factor *= 1.05) {
    if (isEnough(factor)) return factor;
  }
  return null;
}
