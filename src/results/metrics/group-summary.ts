import type { Plan } from '../../core/plan.js';
import type { CountSource } from '../../core/record.js';
import type { GroupSummary, Groups, TokenTotals } from '../../core/summary.js';
import { endpointUrl } from '../../core/url.js';
import { Group, type GroupCounts, perMetric } from './group.js';
import type { GroupDimension, RunMetrics } from './run-metrics.js';

/** Null unless every success was counted, since a part of a total would pass for the whole. */
function sourceOf(
  succeeded: number,
  counts: Partial<Record<CountSource, number>>,
): CountSource | 'mixed' | null {
  const used = Object.entries(counts).filter(([, count]) => count > 0);
  if (succeeded === 0 || used.reduce((sum, [, count]) => sum + count, 0) < succeeded) return null;
  return used.length > 1 ? 'mixed' : (used[0]?.[0] as CountSource);
}

function tokenTotals(counts: GroupCounts): TokenTotals {
  const inputSource = sourceOf(counts.succeeded, {
    server: counts.inputFromServer,
    tokenizer: counts.inputFromTokenizer,
  });
  const outputSource = sourceOf(counts.succeeded, {
    server: counts.outputFromServer,
    tokenizer: counts.outputFromTokenizer,
    events: counts.outputFromEvents,
  });
  return {
    input: inputSource === null ? null : counts.inputTokens,
    output: outputSource === null ? null : counts.outputTokens,
    input_source: inputSource,
    output_source: outputSource,
    // Some servers leave the field out when it is 0.
    cached: counts.cachedReported > 0 ? counts.cachedTokens : null,
    asked: counts.askedTokens,
  };
}

/** Requests that were due but have no record. */
export interface Unrecorded {
  /** They got a slot, and were open when their worker or process died. */
  readonly lost: number;
  readonly unsent: number | null;
}

export function summarizeGroup(group: Group, { lost, unsent }: Unrecorded): GroupSummary {
  const { succeeded, failed } = group.counts;
  const cancelled = group.counts.cancelled + lost;
  const due = succeeded + failed + cancelled + (unsent ?? 0);
  return {
    requests: { due, succeeded, failed, cancelled, unsent },
    tokens: tokenTotals(group.counts),
    latency_ms: perMetric((metric) => group.series[metric].statistics()),
  };
}

/** The names that the plan promises a result for, in its order. */
function plannedNames(plan: Plan, dimension: GroupDimension): string[] {
  if (dimension === 'stage') return plan.load.stages.map((stage) => stage.name);
  if (dimension !== 'replica' || plan.target.endpoints.length === 1) return [];
  return plan.target.endpoints.map((_, index) => String(index));
}

/** Undefined when the run was not split along this dimension. */
export function summarizeGroups(
  plan: Plan,
  tally: RunMetrics,
  dimension: GroupDimension,
  unrecorded: Unrecorded,
): Groups | undefined {
  const groups = tally.groups.get(dimension) ?? new Map<string, Group>();
  const names = [...new Set([...plannedNames(plan, dimension), ...[...groups.keys()].sort()])];
  if (names.length === 0) return undefined;

  const share = names.length === 1 ? unrecorded : { lost: 0, unsent: unrecorded.unsent ? null : 0 };
  return Object.fromEntries(
    names.map((name) => {
      const endpoint = dimension === 'replica' ? plan.target.endpoints[Number(name)] : undefined;
      const summary = summarizeGroup(groups.get(name) ?? new Group(), share);
      return [endpoint === undefined ? name || '(unnamed)' : endpointUrl(endpoint), summary];
    }),
  );
}
