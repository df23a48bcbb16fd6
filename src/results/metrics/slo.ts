import { ANSWER_SLO } from '../../core/answers.js';
import type { Slo } from '../../core/plan.js';
import type { Metric, SloResult, Summary } from '../../core/summary.js';
import { counted } from '../../io/text.js';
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

/**
 * Judges a workload's SLO. Requests without a record were never built or are lost, so up to
 * `unattributed` of them may be the workload's. It is met only if it would be with them all.
 */
export function judgeWorkloadSlo(
  slo: Slo,
  workload: string,
  group: Group,
  unattributed: number,
): SloResult {
  const [atBest, atWorst] = [judgeSlo(slo, group, 0), judgeSlo(slo, group, unattributed)];
  if (!atBest.met || atWorst.met) return { ...(atBest.met ? atWorst : atBest), workload };
  const reason = `It depends on ${counted(unattributed, 'request')} of the run without a record, and so without a workload`;
  return { ...atWorst, value: null, reason, workload };
}

/** The run's SLOs, and then those of each workload. */
export function everySlo({ slo, by_workload = {} }: Summary): SloResult[] {
  return [...slo, ...Object.values(by_workload).flatMap((workload) => workload.slo ?? [])];
}

/** Such as `tpot.p99`, or `chat: tpot.p99` for a workload's own. */
export function sloLabel({ metric, workload }: Pick<SloResult, 'metric' | 'workload'>): string {
  return workload === undefined ? metric : `${workload}: ${metric}`;
}
