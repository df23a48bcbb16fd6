import type { Finding } from '../../core/finding.js';
import type { Plan } from '../../core/plan.js';
import { type ClientSummary, SUMMARY_FORMAT, type Summary } from '../../core/summary.js';
import { endpointUrl } from '../../core/url.js';
import { counted } from '../../io/text.js';
import { rounded } from '../stats/histogram.js';
import { auditClient } from './client-audit.js';
import { findingsOf } from './findings.js';
import { summarizeGroup, summarizeGroups } from './group-summary.js';
import { explainNulls } from './not-measured.js';
import { RunMetrics } from './run-metrics.js';
import type { ShardResult } from './shard-result.js';
import { judgeSlo } from './slo.js';
import { summarizeTiming, timingFindings } from './timestamps.js';

function sumOver(parts: readonly ShardResult[], pick: (part: ShardResult) => number): number {
  return parts.reduce((sum, part) => sum + pick(part), 0);
}

/** Events per second, from the gaps between the first and the last. */
function paceOf(count: number, firstUs = 0, lastUs = 0): number | null {
  return count > 1 && lastUs > firstUs ? rounded(((count - 1) * 1e6) / (lastUs - firstUs)) : null;
}

function lostOf({ last, tally }: ShardResult): number {
  const { succeeded, failed, cancelled } = tally.all.counts;
  return Math.max(0, (last?.started ?? 0) - succeeded - failed - cancelled);
}

export function mergedMetrics(plan: Plan, parts: readonly ShardResult[]): RunMetrics {
  if (parts.length === 1) return (parts[0] as ShardResult).tally;
  const tally = new RunMetrics(plan);
  for (const part of parts) tally.merge(part.tally.toData());
  return tally;
}

interface Shortfall {
  readonly cause: string;
  readonly message: string;
}

/** Why the run is partial, if it is. A lone shard is whole in itself. */
function shortfalls(parts: readonly ShardResult[], isJoined: boolean): Shortfall[] {
  const count = parts[0]?.host.shard.count ?? 1;
  const present = new Set(parts.map((part) => part.host.shard.index));
  const missing = Array.from({ length: count }, (_, index) => index).filter(
    (index) => !present.has(index),
  );

  const found = parts.flatMap((part): Shortfall[] => {
    const who = count > 1 ? `Shard ${part.host.shard.index}: ` : '';
    const end = part.last?.end;
    if (end !== undefined)
      return end.stop ? [{ ...end.stop, message: who + end.stop.message }] : [];
    const open = `${counted(lostOf(part), 'request')} with no recorded end count as cancelled`;
    const message = `${who}The run has no proper end: it was killed, or is still going. ${open}.`;
    return [{ cause: 'crashed', message }];
  });
  if (parts.length === 0)
    found.push({ cause: 'crashed', message: 'The run ended before any load.' });
  else if (isJoined && missing.length > 0) {
    const message = `Of ${count} shards, these are missing: ${missing.join(', ')}.`;
    found.push({ cause: 'missing-shards', message });
  }
  return found;
}

function diskFindings(parts: readonly ShardResult[]): Finding[] {
  return parts.flatMap(({ last }) => {
    const trouble = last?.end?.diskTrouble;
    const message = `Some per-request records are not on disk (${trouble}). The summary counts them all.`;
    return trouble ? [{ code: 'records-dropped', message }] : [];
  });
}

function clientSummary(parts: readonly ShardResult[], tally: RunMetrics): ClientSummary {
  const seconds = (pick: (part: ShardResult) => number | null | undefined): number | null =>
    parts.some((part) => pick(part) != null)
      ? sumOver(parts, (part) => pick(part) ?? 0) / 1e6
      : null;
  return {
    ...summarizeTiming(parts, tally),
    ttft_error_bound_ms: tally.errorBound.statistics(),
    loop_delay_ms: tally.loopDelay.statistics(),
    cpu_s: seconds((part) => part.last?.cpuUs),
    throttled_s: seconds((part) => part.last?.throttledUs),
    workers: sumOver(parts, (part) => part.host.workers),
    hosts: parts.length,
    connections_opened: tally.evidence.connectionsOpened,
    token_events: tally.evidence.events,
  };
}

function loadSummary(
  plan: Plan,
  parts: readonly ShardResult[],
  tally: RunMetrics,
  due: number,
): Summary['load'] {
  const lastDueUs = Math.max(
    tally.dueSpan?.[1] ?? 0,
    ...parts.map(({ last }) => last?.lastDueUs ?? 0),
  );
  const isSampled = parts.some((part) => part.last !== null);
  return {
    offered_rps: plan.load.kind === 'closed' ? null : paceOf(due, tally.dueSpan?.[0], lastDueUs),
    sent_rps: paceOf(tally.evidence.sent, ...(tally.sentSpan ?? [])),
    peak_concurrency: isSampled ? sumOver(parts, (part) => part.last?.peakOpen ?? 0) : null,
  };
}

/** The summary of a run. `isJoined` says that the parts are meant to be all the shards. */
export function summarize(
  plan: Plan,
  parts: readonly ShardResult[],
  isJoined = parts.length > 1,
): Summary {
  const tally = mergedMetrics(plan, parts);
  const stranded = sumOver(parts, (part) => part.last?.waiting ?? 0);
  const unsent = stranded + sumOver(parts, (part) => part.last?.unsent ?? 0);
  const unrecorded = { lost: sumOver(parts, lostOf), unsent };
  const { tokens, latency_ms, ...whole } = summarizeGroup(tally.all, unrecorded);
  const requests = { ...whole.requests, unsent };

  const durationS = tally.dueSpan && tally.endSpan && (tally.endSpan[1] - tally.dueSpan[0]) / 1e6;
  const perSecond = (count: number | null): number | null =>
    durationS && count !== null && requests.succeeded > 0 ? rounded(count / durationS) : null;

  const stops = shortfalls(parts, isJoined);
  const distortions = parts.flatMap((part) => auditClient(plan, part) ?? []);
  const measured = findingsOf({
    plan,
    tally,
    requests,
    stranded,
    isDistorted: distortions.length > 0,
  });
  const findings: Finding[] = [
    ...distortions,
    ...stops.map(({ message }) => ({ code: 'partial-run' as const, message })),
    ...diskFindings(parts),
    ...timingFindings(plan, parts, tally),
    ...measured,
    ...plan.findings.filter(({ code }) => !measured.some((finding) => finding.code === code)),
  ];

  const figures: Omit<Summary, 'not_measured'> = {
    format: SUMMARY_FORMAT,
    status: stops.length === 0 ? 'complete' : 'partial',
    stop_cause: stops[0]?.cause ?? null,
    simulated: plan.target.simulated,
    seed: plan.seed,
    started_at: parts[0]?.host.startedAt ?? null,
    duration_s: durationS,
    verdict: { trustworthy: distortions.length === 0, findings },
    requests,
    load: loadSummary(plan, parts, tally, requests.due),
    tokens: { ...tokens, predicted_cached_share: plan.workload.predictedCachedShare },
    throughput: {
      requests_per_s: perSecond(requests.succeeded),
      output_tokens_per_s: perSecond(tokens.output),
      goodput_rps: null,
    },
    latency_ms,
    slo: plan.slos.map((slo) => judgeSlo(slo, tally.all, unrecorded.lost + unsent)),
    errors: tally.errors.list().map(({ kind, count, message, replica }) => {
      const endpoint = plan.target.endpoints[replica];
      return { kind, count, message, url: endpoint ? endpointUrl(endpoint) : '' };
    }),
    finish_reasons: Object.fromEntries(tally.finishReasons),
    client: clientSummary(parts, tally),
    bodies_digest: tally.evidence.checksum.toString(16).padStart(12, '0'),
    by_model: summarizeGroups(plan, tally, 'model', unrecorded) ?? {},
    by_replica: summarizeGroups(plan, tally, 'replica', unrecorded),
    by_turn: summarizeGroups(plan, tally, 'turn', unrecorded),
    by_stage: summarizeGroups(plan, tally, 'stage', unrecorded),
    by_workload: summarizeGroups(plan, tally, 'workload', unrecorded),
  };
  return { ...figures, not_measured: explainNulls(figures, plan, tally) };
}
