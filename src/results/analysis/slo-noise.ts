/** Whether an SLO that a run met could have been met by chance. */

import type { Slo } from '../../core/plan.js';
import type { SloResult } from '../../core/summary.js';
import { counted, formatNumber } from '../../io/text.js';
import type { Group } from '../metrics/group.js';
import {
  allowedShare,
  judgeSlo,
  missWeight,
  sloMetric,
  sloName,
  unanswered,
} from '../metrics/slo.js';
import { countUpTo } from '../stats/batched-histogram.js';
import { dataFactorFor } from '../stats/difference.js';
import {
  type Batch,
  designEffect,
  ratioEstimate,
  sumBy,
  wilsonEstimate,
} from '../stats/statistics.js';
import type { MeasuredRun } from './run-figures.js';
import { FLOWS, type Flow, type WindowMetrics } from './window.js';

/** Only the upper end of the interval is used, so this is 95% on one side. */
const CONFIDENCE = 0.9;
/** No run shows that nothing ever exceeds a limit, so `max` and `errors=0` need a p99's samples. */
const SHARE_FOR_NONE = 0.01;
const AMPLE_HEADROOM = 2;

/** How many of a batch's samples were over the limit, with unsuccessful requests among them. */
function overLimit(slo: Slo, group: Group, unsent: number): Batch {
  const { succeeded } = group.counts;
  const misses = group.recorded - succeeded + unsent;
  if (slo.statistic === null) return { sum: misses, weight: misses + succeeded };

  const series = group.series[sloMetric(slo)];
  const slower = misses * missWeight(slo, group) + unanswered(slo, group);
  const within = countUpTo(series.toData(), slo.limit * 1000);
  return { sum: series.count - within + slower, weight: series.count + slower };
}

/**
 * How many requests are worth one independent sample of the tail. A queue's rare swings hold its
 * slowest requests, and a run can miss them all, so this is read from the commoner ones past p90.
 * It is not applied when the limit is far above the figure.
 */
function clusterSize(slo: Slo, window: WindowMetrics): number {
  if (slo.statistic === null) return 1;
  const { value } = judgeSlo(slo, window.group, window.unrecorded);
  if (value !== null && value * AMPLE_HEADROOM <= slo.limit) return 1;

  const p90Ms = (window.group.series[sloMetric(slo)].percentileUs(90) ?? 0) / 1000;
  const batches = window.batchGroups.map((group) => overLimit({ ...slo, limit: p90Ms }, group, 0));
  return designEffect(batches);
}

/** Whether the SLO would be shown to hold by `factor` times as much data of the same kind. */
function enoughDataTest(slo: Slo, window: WindowMetrics): (factor: number) => boolean {
  const allowed = allowedShare(slo);
  const batches = window.batchGroups.map((group, index): Batch => {
    if (allowed !== null) return overLimit(slo, group, window.batchUnsent[index] ?? 0);
    const { sum, count } = group.series[sloMetric(slo)];
    return { sum: sum / 1000, weight: count };
  });
  const { value = 0, high = Number.POSITIVE_INFINITY } = ratioEstimate(batches, CONFIDENCE) ?? {};
  const byBatches = (factor: number): number => value + (high - value) / Math.sqrt(factor);
  if (allowed === null) return (factor) => byBatches(factor) <= slo.limit;

  // Batches show slow requests that come in clusters. Wilson's bound holds where batches agree by
  // chance, and alone where all requests were due at once.
  const samples = sumBy(batches, ({ weight }) => weight) / clusterSize(slo, window);
  return (factor) => {
    const independent = wilsonEstimate(value * samples * factor, samples * factor, CONFIDENCE);
    const clustered = Number.isFinite(high) ? byBatches(factor) : 0;
    return Math.max(independent?.high ?? 1, clustered) <= (allowed || SHARE_FOR_NONE);
  };
}

/** Undefined when the run shows that the SLO holds. The window needs `groupsPerBatch`. */
export function sloDoubt(slo: Slo, window: WindowMetrics): string | undefined {
  const factor = dataFactorFor(enoughDataTest(slo, window));
  if (factor === 1) return undefined;

  const requests = window.group.recorded + window.unrecorded;
  const doubt = `${sloName(slo)} was met, but with ${counted(requests, 'request')} that may be chance`;
  if (factor === null) return `${doubt}: they are too few, or it is too near its limit.`;
  return `${doubt}: about ${formatNumber(Number((requests * factor).toPrecision(2)))} would show it.`;
}

/** As for a percentile, Wilson's bound holds where the batches agree by chance. */
export function isAttainmentShown(limit: number, window: WindowMetrics): boolean {
  const { value = 0, low = 0 } = window.attainment(CONFIDENCE) ?? {};
  const due = window.group.recorded + window.unrecorded;
  const independent = wilsonEstimate(value * due, due, CONFIDENCE)?.low ?? 0;
  const clustered = Number.isFinite(low) ? low : 1;
  return Math.min(independent, clustered) >= (limit === 1 ? 1 - SHARE_FOR_NONE : limit);
}

/** Undefined when the run shows that throughput or goodput is above its floor. */
export function floorDoubt({ metric, limit }: SloResult, run: MeasuredRun): string | undefined {
  const flow = (Object.keys(FLOWS) as Flow[]).find((name) => FLOWS[name] === metric);
  const isShown =
    flow === undefined
      ? isAttainmentShown(limit, run.metrics)
      : (run.rate(flow)(CONFIDENCE)?.low ?? 0) >= limit;
  if (isShown) return undefined;
  return `${metric} was met, but that may be chance: the run is too short, or it is too near its limit.`;
}
