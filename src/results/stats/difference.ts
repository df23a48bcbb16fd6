/** Whether one figure differs between two sets of runs by more than their noise. */
import { BATCHES } from './batched-histogram.js';
import { type Estimate, matchingConfidence, meanOf, studentT, sumBy } from './statistics.js';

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

/** Combines two single runs' intervals one end at a time, as a tail's interval is asymmetric. */
function withinRuns(
  first: readonly Measure[],
  second: readonly Measure[],
  confidence: number,
  clientError: number,
): [number, number] {
  // The difference has the degrees of freedom of both runs.
  const each = matchingConfidence(confidence, 2 * (BATCHES - 1), BATCHES - 1);
  const [before, after] = [...first, ...second].flatMap((measure) => measure(each) ?? []);
  if (!before || !after) return [Number.NEGATIVE_INFINITY, Number.POSITIVE_INFINITY];
  const gap = after.value - before.value;
  return [
    gap - Math.hypot(after.value - after.low, before.high - before.value, clientError),
    gap + Math.hypot(after.high - after.value, before.value - before.low, clientError),
  ];
}

export function differenceOf(
  baseline: readonly Measure[],
  other: readonly Measure[],
  { confidence, isHigherBetter, clientError = 0 }: DifferenceRule,
): Difference {
  const [before, after] = [valuesOf(baseline), valuesOf(other)];
  if (before.length === 0 || after.length === 0) {
    return { change: null, interval: [null, null], verdict: 'not-measured' };
  }

  const [low, high] =
    before.length + after.length > 2
      ? betweenRuns(before, after, confidence)
      : withinRuns(baseline, other, confidence, clientError);
  const base = meanOf(before);
  const gap = meanOf(after) - base;
  const shareOf = (amount: number): number | null =>
    Number.isFinite(amount / base) ? Math.max(-1, amount / base) : null;

  let verdict: DifferenceVerdict = Number.isFinite(high - low) ? 'within-noise' : 'too-few-samples';
  if ((low > 0 || high < 0) && Math.abs(gap) >= base * SMALLEST_CHANGE) {
    verdict = gap > 0 === isHigherBetter ? 'better' : 'worse';
  }
  return { change: shareOf(gap), interval: [shareOf(low), shareOf(high)], verdict };
}

const MAX_DATA_FACTOR = 1000;

/** How many times as much data would be enough, to within 5%. Null if no practical amount would. */
export function dataFactorFor(isEnough: (factor: number) => boolean): number | null {
  for (let factor = 1; factor <= MAX_DATA_FACTOR; factor *= 1.05) {
    if (isEnough(factor)) return factor;
  }
  return null;
}
