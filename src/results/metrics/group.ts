import { recordOf } from '../../core/json.js';
import type { Plan } from '../../core/plan.js';
import type { CountSource, RequestRecord } from '../../core/record.js';
import type { HistogramData } from '../../core/run-data.js';
import { type GroupSummary, type Groups, METRICS, type Metric } from '../../core/summary.js';
import { paceOf } from '../../core/tenant.js';
import { endpointUrl } from '../../core/url.js';
import type { WorkloadEntry } from '../../core/workload.js';
import { LatencyHistogram } from '../stats/histogram.js';
import { sumOf } from '../stats/statistics.js';
import type { RequestMetric } from './durations.js';

export type GroupDimension = 'model' | 'replica' | 'turn' | 'context' | 'stage' | 'workload';

const ZERO_COUNTS = {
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
  reasoningTokens: 0,
  reasoningReported: 0,
  items: 0,
};

type GroupCounts = typeof ZERO_COUNTS;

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

/** The counts and histograms of a set of requests: all of them, one model's, one stage's. */
export class Group {
  readonly counts: GroupCounts = { ...ZERO_COUNTS };
  readonly series = recordOf(METRICS, () => new LatencyHistogram());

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
    series.ttfa.record(durations.ttfa);
    series.ttfa_from_due.record(durations.ttfa_from_due);
    series.tpot.record(durations.tpot);
    series.cap_wait.record(durations.cap_wait);
    series.connect.record(durations.connect);
    series.send_lag.record(durations.send_lag);
    counts.inputTokens += record.inputTokens ?? 0;
    counts.outputTokens += record.outputTokens ?? 0;
    counts.cachedTokens += record.cachedTokens ?? 0;
    counts.askedTokens += record.askedTokens * (record.choices ?? 1);
    counts.items += record.items ?? 0;
    counts.reasoningTokens += record.reasoningTokens ?? 0;
    if (typeof record.reasoningTokens === 'number') counts.reasoningReported++;
    if (record.cachedTokens !== null) counts.cachedReported++;
    if (record.inputSource === 'server') counts.inputFromServer++;
    if (record.inputSource === 'tokenizer') counts.inputFromTokenizer++;
    if (record.outputSource === 'server') counts.outputFromServer++;
    if (record.outputSource === 'tokenizer') counts.outputFromTokenizer++;
    if (record.outputSource === 'events') counts.outputFromEvents++;
  }

  merge(data: GroupData): void {
    addCounts(this.counts, data.counts);
    // An earlier release stored fewer metrics.
    for (const metric of METRICS) {
      if (metric in data.series) this.series[metric].merge(data.series[metric]);
    }
  }

  toData(): GroupData {
    return {
      counts: this.counts,
      series: recordOf(METRICS, (metric) => this.series[metric].toData()),
    };
  }
}

/** Null unless every success was counted, as a partial total would be taken for the full one. */
function countSource(
  succeeded: number,
  counts: Partial<Record<CountSource, number>>,
): CountSource | 'mixed' | null {
  const used = Object.entries(counts).filter(([, count]) => count > 0);
  if (succeeded === 0 || sumOf(Object.values(counts)) < succeeded) return null;
  return used.length > 1 ? 'mixed' : (used[0]?.[0] as CountSource);
}

function tokenTotals(counts: GroupCounts): GroupSummary['tokens'] {
  const inputSource = countSource(counts.succeeded, {
    server: counts.inputFromServer,
    tokenizer: counts.inputFromTokenizer,
  });
  const outputSource = countSource(counts.succeeded, {
    server: counts.outputFromServer,
    tokenizer: counts.outputFromTokenizer,
    events: counts.outputFromEvents,
  });
  return {
    input: inputSource === null ? null : counts.inputTokens,
    output: outputSource === null ? null : counts.outputTokens,
    input_source: inputSource,
    output_source: outputSource,
    // Some servers leave these two fields out when they are 0.
    cached: counts.cachedReported > 0 ? counts.cachedTokens : null,
    reasoning: counts.reasoningReported > 0 ? counts.reasoningTokens : null,
    asked: counts.askedTokens,
  };
}

/** Requests that were due but have no record. */
export interface Unrecorded {
  /** Admitted, and still open when their worker or process died. */
  readonly open?: number;
  /** Ended, in a way that is unknown because the record is gone. */
  readonly lost: number;
  readonly unsent: number | null;
}

export function summarizeGroup(group: Group, { open = 0, lost, unsent }: Unrecorded): GroupSummary {
  const { succeeded, failed } = group.counts;
  const cancelled = group.counts.cancelled + open;
  const due = succeeded + failed + cancelled + lost + (unsent ?? 0);
  return {
    requests: { due, succeeded, failed, cancelled, unsent, ...(lost > 0 && { lost }) },
    tokens: tokenTotals(group.counts),
    latency_ms: recordOf(METRICS, (metric) => group.series[metric].statistics()),
  };
}

/** The groups that are reported even when empty, in the order of the plan. */
function plannedNames(plan: Plan, dimension: GroupDimension): string[] {
  if (dimension === 'stage') return plan.load.stages.map((stage) => stage.name);
  if (dimension === 'workload') {
    const isTenant = ({ name, slos }: WorkloadEntry): boolean =>
      slos !== undefined || paceOf(plan.load, name) !== undefined;
    return plan.workload.parts.filter(isTenant).flatMap(({ name }) => name ?? []);
  }
  if (dimension !== 'replica' || plan.target.endpoints.length === 1) return [];
  return plan.target.endpoints.map((_, index) => String(index));
}

/** Undefined when the run was not split along this dimension. */
export function summarizeGroups(
  plan: Plan,
  dimension: GroupDimension,
  groups: ReadonlyMap<string, Group>,
  unrecorded: Unrecorded,
): Groups | undefined {
  const seen = [...groups.keys()].sort();
  if (dimension === 'context') seen.sort((a, b) => Number.parseInt(a, 10) - Number.parseInt(b, 10));
  const names = [...new Set([...plannedNames(plan, dimension), ...seen])];
  if (names.length === 0) return undefined;

  // Requests without a record cannot be attributed to one group of several.
  const share = names.length === 1 ? unrecorded : { lost: 0, unsent: unrecorded.unsent ? null : 0 };
  return Object.fromEntries(
    names.map((name) => {
      const endpoint = dimension === 'replica' ? plan.target.endpoints[Number(name)] : undefined;
      const summary = summarizeGroup(groups.get(name) ?? new Group(), share);
      return [endpoint === undefined ? name || '(unnamed)' : endpointUrl(endpoint), summary];
    }),
  );
}
