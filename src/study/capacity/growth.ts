/** Whether a queue kept growing: overload that a longer trial would turn into a missed SLO. */

import type { Metric } from '../../core/summary.js';
import { meanOf } from '../../results/stats/statistics.js';
import { marginAround, type Sections } from './sections.js';

/** A queue delays even the luckiest requests, whereas long prompts and replies move only the rest. */
const LUCKY_PERCENT = 25;
const LEAST_RISE_S = 0.02;
/** Seconds of delay gained each second, which is also the share by which load exceeds service. */
const LEAST_STEADY_SLOPE = 0.002;
const LEAST_UNSTEADY_SLOPE = 0.01;
/** Streams slow down for a while as a batch fills, without any queue. */
const LEAST_STREAM_SLOPE = 0.03;

export interface Growth {
  readonly slope: number;
  /** Whether it rose too evenly for chance. */
  readonly isSure: boolean;
}

function luckyDelaysS({ parts }: Sections, metric: Metric): number[] {
  return parts
    .flatMap((part) => part.series[metric].percentileUs(LUCKY_PERCENT) ?? [])
    .map((us) => us / 1e6);
}

function growthOf(sections: Sections, metric: Metric, leastSlope: number): Growth | null {
  const delays = luckyDelaysS(sections, metric);
  const steps = delays.slice(1).map((delay, index) => delay - (delays[index] as number));
  const step = meanOf(steps) || 0;
  const lateStep = meanOf(steps.slice(Math.floor(steps.length / 2))) || 0;
  if (step * steps.length < LEAST_RISE_S) return null;

  // A rise that is dying away is a server settling, and not a queue.
  const isSure = step > marginAround(step, steps) && lateStep > step / 2;
  const slope = Math.min(step, lateStep * 2) / sections.partS;
  const least = Math.max(leastSlope, isSure ? LEAST_STEADY_SLOPE : LEAST_UNSTEADY_SLOPE);
  return slope > least ? { slope, isSure } : null;
}

function waitMetric({ whole }: Sections): Metric {
  return whole.series.ttft_from_due.count > 0 ? 'ttft_from_due' : 'e2e_from_due';
}

/** Null when there is no sign of growth. */
export function queueGrowth(sections: Sections): Growth | null {
  const waiting = growthOf(sections, waitMetric(sections), 0);
  const streaming = growthOf(sections, 'e2e_from_due', LEAST_STREAM_SLOPE);
  return waiting ?? (streaming && { ...streaming, isSure: false });
}

/** The wait that was left at the end. The server may have fallen behind by this much in all. */
export function backlogS(sections: Sections, leastMs: number): number {
  return Math.max(0, (luckyDelaysS(sections, waitMetric(sections)).at(-1) ?? 0) - leastMs / 1000);
}
