import type { RequestRecord } from '../../core/record.js';
import type { HistogramData } from '../../core/run-data.js';
import { METRICS, type Metric } from '../../core/summary.js';
import { LatencyHistogram } from '../stats/histogram.js';
import type { RequestMetric } from './durations.js';

const NO_COUNTS = {
  succeeded: 0,
  failed: 0,
  cancelled: 0,
  // The remaining counts cover successes only.
  inputTokens: 0,
  outputTokens: 0,
  cachedTokens: 0,
  askedTokens: 0,
  inputFromServer: 0,
  inputFromTokenizer: 0,
  outputFromServer: 0,
  outputFromTokenizer: 0,
  outputFromEvents: 0,
  cachedReported: 0,
};

export type GroupCounts = typeof NO_COUNTS;

export interface GroupData {
  readonly counts: Readonly<GroupCounts>;
  readonly series: Readonly<Record<Metric, HistogramData>>;
}

/** Adds each count of `from` to the count of the same name in `into`. */
export function addCounts<Name extends string>(
  into: Record<Name, number>,
  from: Readonly<Partial<Record<Name, number>>>,
): void {
  for (const name of Object.keys(into) as Name[]) into[name] += from[name] ?? 0;
}

export function perMetric<Value>(make: (metric: Metric) => Value): Record<Metric, Value> {
  const entries = METRICS.map((metric) => [metric, make(metric)]);
  return Object.fromEntries(entries) as Record<Metric, Value>;
}

/** The counts and histograms of a set of requests: all of them, one model's, one stage's. */
export class Group {
  readonly counts: GroupCounts = { ...NO_COUNTS };
  readonly series = perMetric(() => new LatencyHistogram());

  /** The requests that have a record, whatever their outcome. */
  get recorded(): number {
    return this.counts.succeeded + this.counts.failed + this.counts.cancelled;
  }

  /** `durations` is `durationsOf(record)`, which several groups share. */
  add(record: RequestRecord, durations: Readonly<Record<RequestMetric, number | null>>): void {
    const { counts } = this;
    counts[record.outcome]++;
    if (record.outcome !== 'succeeded') return;

    // Unrolled: a loop over computed keys takes several times as long.
    const { series } = this;
    series.ttft.record(durations.ttft);
    series.e2e.record(durations.e2e);
    series.ttft_from_due.record(durations.ttft_from_due);
    series.e2e_from_due.record(durations.e2e_from_due);
    series.tpot.record(durations.tpot);
    series.cap_wait.record(durations.cap_wait);
    series.connect.record(durations.connect);
    series.send_lag.record(durations.send_lag);
    counts.inputTokens += record.inputTokens ?? 0;
    counts.outputTokens += record.outputTokens ?? 0;
    counts.cachedTokens += record.cachedTokens ?? 0;
    counts.askedTokens += record.askedTokens;
    if (record.cachedTokens !== null) counts.cachedReported++;
    if (record.inputSource === 'server') counts.inputFromServer++;
    if (record.inputSource === 'tokenizer') counts.inputFromTokenizer++;
    if (record.outputSource === 'server') counts.outputFromServer++;
    if (record.outputSource === 'tokenizer') counts.outputFromTokenizer++;
    if (record.outputSource === 'events') counts.outputFromEvents++;
  }

  merge(data: GroupData): void {
    addCounts(this.counts, data.counts);
    for (const metric of METRICS) this.series[metric].merge(data.series[metric]);
  }

  toData(): GroupData {
    return { counts: this.counts, series: perMetric((metric) => this.series[metric].toData()) };
  }
}
