/** An estimate and its confidence interval. An end that the data cannot bound is infinite. */
export interface Estimate {
  readonly value: number;
  readonly low: number;
  readonly high: number;
}

export function sumOf(values: Iterable<number>): number {
  let sum = 0;
  for (const value of values) sum += value;
  return sum;
}

export function sumBy<Item>(items: readonly Item[], pick: (item: Item) => number): number {
  return items.reduce((sum, item) => sum + pick(item), 0);
}

export function meanOf(values: readonly number[]): number {
  return sumOf(values) / values.length;
}

/** The sample variance. */
export function varianceOf(values: readonly number[]): number {
  const mean = meanOf(values);
  return sumBy(values, (value) => (value - mean) ** 2) / (values.length - 1);
}

/** The 1-based rank of a nearest-rank percentile. The epsilon absorbs floating-point error. */
export function nearestRank(count: number, percent: number): number {
  return Math.max(1, Math.ceil((percent / 100) * count - 1e-9));
}

/** The nearest-rank percentile of values in ascending order; null if there are none. */
export function percentileOf(sorted: ArrayLike<number>, percent: number): number | null {
  return sorted[nearestRank(sorted.length, percent) - 1] ?? null;
}

/** The probability that Student's t lies within ±tan(angle)·√degrees: a finite series in the angle. */
function centralProbability(angle: number, degrees: number): number {
  const isOdd = degrees % 2 === 1;
  const cosine = Math.cos(angle);
  let term = isOdd ? cosine : 1;
  let series = 0;
  for (let power = isOdd ? 1 : 0; power <= degrees - 2; power += 2) {
    series += term;
    term *= (cosine ** 2 * (power + 1)) / (power + 2);
  }
  return isOdd ? (2 / Math.PI) * (angle + Math.sin(angle) * series) : Math.sin(angle) * series;
}

/** Beyond this, Student's t is the normal distribution to within a few parts in a thousand. */
export const MANY_DEGREES = 400;
const criticalValues = new Map<string, number>();

/** The two-sided critical value. Degrees of freedom are rounded down. */
export function studentT(confidence: number, degreesOfFreedom: number): number {
  const degrees = Math.min(MANY_DEGREES, Math.floor(degreesOfFreedom + 1e-9));
  if (!(degrees >= 1)) return Number.POSITIVE_INFINITY;
  const key = `${confidence} ${degrees}`;
  const known = criticalValues.get(key);
  if (known !== undefined) return known;

  let [low, high] = [0, Math.PI / 2];
  while (high - low > 1e-9) {
    const middle = (low + high) / 2;
    if (centralProbability(middle, degrees) < confidence) low = middle;
    else high = middle;
  }
  const critical = Math.tan(low) * Math.sqrt(degrees);
  criticalValues.set(key, critical);
  return critical;
}

/** A batch's part of a ratio: a sum of latencies over a count, or a count over a time. */
export interface Batch {
  readonly sum: number;
  readonly weight: number;
}

const MIN_BATCHES = 3;

/**
 * The ratio of the totals, by the method of batch means: long batches are nearly independent even
 * where neighbouring requests are not, so their scatter shows the real error. Null without data.
 */
export function ratioEstimate(all: readonly Batch[], confidence: number): Estimate | null {
  const batches = all.filter((batch) => batch.weight > 0);
  if (batches.length === 0) return null;
  const weight = sumBy(batches, (batch) => batch.weight);
  const value = sumBy(batches, (batch) => batch.sum) / weight;

  const residuals = batches.map((batch) => batch.sum - value * batch.weight);
  const error = Math.sqrt(varianceOf(residuals) * batches.length) / weight;
  const margin =
    batches.length < MIN_BATCHES
      ? Number.POSITIVE_INFINITY
      : error * studentT(confidence, batches.length - 1);
  return { value, low: Math.max(0, value - margin), high: value + margin };
}

/** A share's variance between batches, over that of independent samples. At least 1. */
export function designEffect(all: readonly Batch[]): number {
  const batches = all.filter((batch) => batch.weight > 0);
  const samples = sumBy(batches, (batch) => batch.weight);
  const share = sumBy(batches, (batch) => batch.sum) / samples;
  const residuals = batches.map((batch) => batch.sum - share * batch.weight);
  const effect = (varianceOf(residuals) * batches.length) / (samples * share * (1 - share));
  return Math.max(1, effect || 1);
}

/** Half the interval of a figure, from the spread of its per-batch values around it (sectioning). */
export function marginAround(
  centre: number,
  values: readonly number[],
  confidence: number,
): number {
  if (values.length <= MIN_BATCHES) return Number.POSITIVE_INFINITY;
  const variance = sumBy(values, (value) => (value - centre) ** 2) / (values.length - 1);
  return studentT(confidence, values.length - 1) * Math.sqrt(variance / values.length);
}

/** Wilson's interval for the share of independent trials that were hits. Null without a trial. */
export function wilsonEstimate(hits: number, trials: number, confidence: number): Estimate | null {
  if (trials === 0) return null;
  const square = studentT(confidence, MANY_DEGREES) ** 2;
  const middle = (hits + square / 2) / (trials + square);
  const margin =
    Math.sqrt(square * ((hits * (trials - hits)) / trials + square / 4)) / (trials + square);
  return { value: hits / trials, low: middle - margin, high: middle + margin };
}

/** Running sums over points (x, y). They add up across threads and hosts. */
export type LineSums = Readonly<Record<'sumX' | 'sumY' | 'sumXX' | 'sumXY' | 'sumYY', number>>;

/** The least-squares line through `count` points: its slope, and its R². */
export function fitLine(count: number, sums: LineSums): { slope: number; fit: number } {
  const covariance = sums.sumXY - (sums.sumX * sums.sumY) / count;
  const slope = covariance / (sums.sumXX - sums.sumX ** 2 / count);
  return { slope, fit: (slope * covariance) / (sums.sumYY - sums.sumY ** 2 / count) };
}

/** A least-squares line through evenly spaced values: its rise from first to last, and its R². */
export function trendOf(values: readonly number[]): { rise: number; fit: number } {
  const { slope, fit } = fitLine(values.length, {
    sumX: sumOf(values.keys()),
    sumY: sumOf(values),
    sumXX: sumOf(values.map((_, x) => x * x)),
    sumXY: sumOf(values.map((y, x) => x * y)),
    sumYY: sumBy(values, (y) => y * y),
  });
  return { rise: slope * (values.length - 1), fit };
}

/** The confidence that gives `degrees` the critical value of `confidence` at `otherDegrees`. */
export function matchingConfidence(
  confidence: number,
  otherDegrees: number,
  degrees: number,
): number {
  return centralProbability(
    Math.atan(studentT(confidence, otherDegrees) / Math.sqrt(degrees)),
    degrees,
  );
}
