/**
 * Two tests for a queue that keeps growing. They read different signals, and no threshold on one
 * replaces the other:
 * - `backlogGrowth` withholds a run's steady state. It counts unfinished requests, so it also sees
 *   those that were never sent and have no latency.
 * - `delayGrowth` lets a capacity search locate an overload of under 1%. It reads waits, because the
 *   backlog of a healthy batching server that is filling can rise far faster than that.
 */
import type { Metric } from '../../core/summary.js';
import { formatMs, formatNumber } from '../../io/text.js';
import { marginAround, meanOf, trendOf } from '../stats/statistics.js';
import { type LoadProfile, meanUs } from './load-profile.js';
import { CONFIDENCE, type WindowMetrics } from './window.js';

/** A queue delays even the fastest requests; long prompts and replies move only the others. */
const LOW_QUARTILE = 25;
const MIN_RISE_S = 0.02;
/** The R² of a line through the batches. Independent batches rise this evenly once in 100. */
const MIN_TREND_FIT = 0.5;
/** Seconds of delay gained each second, which is also the share by which load exceeds service. */
const MIN_SIGNIFICANT_SLOPE = 0.002;
const MIN_NOISY_SLOPE = 0.01;
/** Streams slow down for a while as a batch fills, without any queue. */
const MIN_STREAM_SLOPE = 0.03;

interface DelayGrowth {
  readonly slope: number;
  /** Whether the rise is statistically significant. */
  readonly isSure: boolean;
}

/** Whether the backlog rises linearly, by more than random arrivals would explain. */
function isRising(backlog: readonly number[]): boolean {
  const { rise, fit } = trendOf(backlog);
  const start = Math.max(0, meanOf(backlog) - rise / 2);
  return fit > 0.5 && rise > Math.max(4 * Math.sqrt(start + 2), start * 0.15);
}

/** Describes an unbounded backlog, or is null. That of a server that is filling levels off. */
export function backlogGrowth({ slices, sliceUs }: LoadProfile, fillUs: number): string | null {
  const filled = slices.slice(Math.ceil(fillUs / sliceUs));
  const backlog = filled.map((slice) => slice.backlog);
  if (filled.length < slices.length / 2 || !isRising(backlog)) return null;

  const half = filled.length >> 1;
  const waitRiseUs =
    meanUs(filled.slice(half), 'firstOutputSumUs') -
    meanUs(slices.slice(0, half), 'firstOutputSumUs');
  // The rise is NaN if no late request succeeded, which counts as the longest wait.
  const isWaiting = !(waitRiseUs < fillUs / 2);
  const lateRise = trendOf(backlog.slice(half)).rise;
  // A batching server slows as it fills, and its backlog swings widely while nothing waits.
  const isUnbounded = isWaiting
    ? lateRise > trendOf(backlog).rise * 0.1
    : lateRise > meanOf(backlog) * 0.4 && filled.length >= slices.length * 0.75;
  if (!isUnbounded) return null;

  const [first, last] = [backlog[0] ?? 0, backlog.at(-1) ?? 0].map((count) => formatNumber(count));
  return (
    `The queue kept growing: unfinished requests rose from ${first} to ${last} in ` +
    `${formatMs((filled.length * sliceUs) / 1000)}, so latency depends on the run's length.`
  );
}

function lowQuartilesS({ batchGroups }: WindowMetrics, metric: Metric): number[] {
  return batchGroups
    .flatMap((group) => group.series[metric].percentileUs(LOW_QUARTILE) ?? [])
    .map((us) => us / 1e6);
}

function metricGrowth(
  window: WindowMetrics,
  metric: Metric,
  leastSlope: number,
): DelayGrowth | null {
  const delays = lowQuartilesS(window, metric);
  const steps = delays.slice(1).map((delay, index) => delay - (delays[index] as number));
  const step = meanOf(steps) || 0;
  const lateStep = meanOf(steps.slice(Math.floor(steps.length / 2))) || 0;
  // With few requests of varied lengths, the last batch is often slower than the first by chance.
  if (step * steps.length < MIN_RISE_S || trendOf(delays).fit < MIN_TREND_FIT) return null;

  // A rise that levels off is a server settling, not a queue.
  const isSure = step > marginAround(step, steps, CONFIDENCE) && lateStep > step / 2;
  const slope = Math.min(step, lateStep * 2) / window.batchS;
  const least = Math.max(leastSlope, isSure ? MIN_SIGNIFICANT_SLOPE : MIN_NOISY_SLOPE);
  return slope > least ? { slope, isSure } : null;
}

function waitMetric({ group }: WindowMetrics): Metric {
  return group.series.ttft_from_due.count > 0 ? 'ttft_from_due' : 'e2e_from_due';
}

/** Null without a sign of growth. The window must have `batchGroups`. */
export function delayGrowth(window: WindowMetrics): DelayGrowth | null {
  const waiting = metricGrowth(window, waitMetric(window), 0);
  const streaming = metricGrowth(window, 'e2e_from_due', MIN_STREAM_SLOPE);
  return waiting ?? (streaming && { ...streaming, isSure: false });
}

/** The wait beyond `leastMs` at the window's end: how far the server may have fallen behind. */
export function finalWaitS(window: WindowMetrics, leastMs: number): number {
  return Math.max(0, (lowQuartilesS(window, waitMetric(window)).at(-1) ?? 0) - leastMs / 1000);
}
