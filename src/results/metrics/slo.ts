import { ANSWER_SLO } from '../../core/answers.js';
import type { Slo } from '../../core/plan.js';
import type { Metric, SloResult } from '../../core/summary.js';
import { type LatencyHistogram, toMs } from '../stats/histogram.js';
import type { Group } from './group.js';

export function sloName({ metric, statistic }: Slo): string {
  return statistic === null ? metric : `${metric}.${statistic}`;
}

export function isShareMetric(metric: string): boolean {
  return metric === 'errors' || metric === 'goodput' || metric === ANSWER_SLO;
}

/** The metric that a latency SLO limits. */
export function sloMetric({ metric }: Slo): Metric {
  return metric.replace('_from_sent', '') as Metric;
}

/** The share of requests that may be over an SLO's limit. Null for a mean. */
export function allowedShare({
  statistic,
  limit,
}: Pick<Slo, 'statistic' | 'limit'>): number | null {
  if (statistic === null) return limit;
  if (statistic === 'mean') return null;
  return statistic === 'max' ? 0 : 1 - Number(statistic.slice(1)) / 100;
}

/** Token gaps are pooled, so a miss counts as many gaps as the mean success has. */
export function missWeight({ metric }: Slo, { counts, series }: Group): number {
  const { succeeded } = counts;
  return metric === 'itl' && succeeded > 0 ? Math.max(1, series.itl.count / succeeded) : 1;
}

/** Successes that ended within their reasoning. They miss any limit on the time to an answer. */
export function unanswered({ metric }: Slo, { series }: Group): number {
  return metric.startsWith('ttfa') ? series.ttft.count - series.ttfa.count : 0;
}

function statisticUs(series: LatencyHistogram, statistic: string, misses: number): number | null {
  if (statistic !== 'mean') {
    return series.percentileUs(statistic === 'max' ? 100 : Number(statistic.slice(1)), misses);
  }
  if (misses > 0) return Number.POSITIVE_INFINITY;
  return series.count === 0 ? null : series.sum / series.count;
}

/**
 * Judges an SLO on a group of requests. Failed, cancelled and `unrecorded` ones rank as infinitely
 * slow, so that neither errors nor the concurrency cap hide overload.
 */
export function judgeSlo(slo: Slo, group: Group, unrecorded: number): SloResult {
  const { limit, statistic } = slo;
  const { succeeded } = group.counts;
  const misses = group.recorded - succeeded + unrecorded;
  const metric = sloName(slo);
  const unmet = (reason: string) => ({ metric, limit, value: null, met: false, reason });

  if (succeeded + misses === 0) return unmet('No request was due');
  if (statistic === null) {
    const value = misses / (succeeded + misses);
    return { metric, limit, value, met: value <= limit };
  }

  const series = group.series[sloMetric(slo)];
  const slower = misses * missWeight(slo, group) + unanswered(slo, group);
  const valueUs = statisticUs(series, statistic, Math.round(slower));
  if (valueUs === null) return unmet('It was not measured');
  if (valueUs === Number.POSITIVE_INFINITY) {
    const silent = unanswered(slo, group);
    const lack = silent > 0 ? 'gave no answer' : 'did not succeed';
    return unmet(`Infinite: ${misses + silent} of ${succeeded + misses} requests ${lack}`);
  }
  return { metric, limit, value: toMs(valueUs), met: toMs(valueUs) <= limit };
}
