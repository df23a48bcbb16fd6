import { generatesText } from '../../core/batch.js';
import type { Finding } from '../../core/finding.js';
import type { Plan } from '../../core/plan.js';
import { type ClientSummary, SUMMARY_FORMAT, type Summary } from '../../core/summary.js';
import { endpointUrl } from '../../core/url.js';
import { counted } from '../../io/text.js';
import { rounded } from '../stats/histogram.js';
import { sumBy } from '../stats/statistics.js';
import { judgeAnswers, unmeasuredAnswers } from './answers.js';
import { auditClient, gapFindings, summarizeTiming, timestampFindings } from './client-audit.js';
import { findingsOf, tpotObstacles } from './findings.js';
import { withFloors } from './floors.js';
import { Group, type GroupDimension, summarizeGroup, summarizeGroups } from './group.js';
import { PER_USER_PATH, perUserReason, tokensPerSPerUser } from './interactivity.js';
import type { ShardResult } from './run-metrics.js';
import { RunMetrics } from './run-metrics.js';
import { unmeasuredSessions } from './sessions.js';
import { judgeSlo, judgeWorkloadSlo } from './slo.js';
import { summarizeDrafts } from './speculation.js';
import { unmeasuredParts } from './ttft-breakdown.js';

/** Events per second, from the gaps between the first and the last. */
function rateOf(count: number, firstUs = 0, lastUs = 0): number | null {
  return count > 1 && lastUs > firstUs ? rounded(((count - 1) * 1e6) / (lastUs - firstUs)) : null;
}

/** The requests that were open when their worker or process died. */
function leftOpen({ last, metrics, lost = 0 }: ShardResult): number {
  return Math.max(0, (last?.started ?? 0) - metrics.all.recorded - lost);
}

function mergedMetrics(plan: Plan, shards: readonly ShardResult[]): RunMetrics {
  if (shards.length === 1) return (shards[0] as ShardResult).metrics;
  const metrics = new RunMetrics(plan);
  for (const shard of shards) metrics.merge(shard.metrics.toData());
  return metrics;
}

/** Why the run is partial, if it is. */
function stopReasons(
  shards: readonly ShardResult[],
  expectsAllShards: boolean,
): { cause: string; message: string }[] {
  const count = shards[0]?.host.shard.count;
  if (count === undefined) return [{ cause: 'crashed', message: 'The run ended before any load.' }];

  const reasons: { cause: string; message: string }[] = shards.flatMap((shard) => {
    const prefix = count > 1 ? `Shard ${shard.host.shard.index}: ` : '';
    const open = `${counted(leftOpen(shard), 'request')} with no recorded end count as cancelled`;
    const message = `The run has no proper end: it was killed, its disk filled, or it is still going. ${open}.`;
    const { stop } = shard.last?.end ?? { stop: { cause: 'crashed', message } };
    return stop ? [{ ...stop, message: prefix + stop.message }] : [];
  });

  const lost = sumBy(shards, (shard) => shard.lost ?? 0);
  if (lost > 0) {
    const message = `The records of ${counted(lost, 'request')} are lost, and no figure includes them.`;
    reasons.push({ cause: 'records-lost', message });
  }

  const present = new Set(shards.map(({ host }) => host.shard.index));
  const missing = [...Array(count).keys()].filter((index) => !present.has(index));
  if (!expectsAllShards || missing.length === 0) return reasons;
  const message = `Of ${count} shards, these are missing: ${missing.join(', ')}.`;
  return [...reasons, { cause: 'missing-shards', message }];
}

function loneShardFindings(shards: readonly ShardResult[], expectsAllShards: boolean): Finding[] {
  const shard = shards[0]?.host.shard;
  if (expectsAllShards || shard === undefined || shard.count === 1) return [];
  const message =
    `This is shard ${shard.index}/${shard.count}: its counts and rates cover about ` +
    `1/${shard.count} of the load that was asked for, and it cannot show that the other hosts ran. ` +
    'Join the shards with loadgen merge.';
  return [{ code: 'one-shard', message }];
}

function diskFindings(shards: readonly ShardResult[]): Finding[] {
  return shards.flatMap(({ last, lost }) => {
    const error = !lost && last?.end?.diskTrouble;
    const message = `Some per-request records are not on disk (${error}). The summary counts them all.`;
    return error ? [{ code: 'records-dropped', message }] : [];
  });
}

function clientSummary(shards: readonly ShardResult[], metrics: RunMetrics): ClientSummary {
  const seconds = (pick: (shard: ShardResult) => number | null | undefined): number | null =>
    shards.some((shard) => pick(shard) != null)
      ? sumBy(shards, (shard) => pick(shard) ?? 0) / 1e6
      : null;
  return {
    ...summarizeTiming(shards, metrics),
    ttft_error_bound_ms: metrics.errorBound.statistics(),
    loop_delay_ms: metrics.loopDelay.statistics(),
    cpu_s: seconds((shard) => shard.last?.cpuUs),
    throttled_s: seconds((shard) => shard.last?.throttledUs),
    workers: sumBy(shards, (shard) => shard.host.workers),
    hosts: shards.length,
    connections_opened: metrics.evidence.connectionsOpened,
    resends: metrics.evidence.resends,
    token_events: metrics.evidence.events,
  };
}

function loadSummary(
  plan: Plan,
  shards: readonly ShardResult[],
  metrics: RunMetrics,
  due: number,
): Summary['load'] {
  const lastDueUs = Math.max(
    metrics.dueSpan?.[1] ?? 0,
    ...shards.map(({ last }) => last?.lastDueUs ?? 0),
  );
  const isSampled = shards.some((shard) => shard.last !== null);
  return {
    offered_rps: plan.load.kind === 'closed' ? null : rateOf(due, metrics.dueSpan?.[0], lastDueUs),
    sent_rps: shards.some(({ lost }) => lost)
      ? null
      : rateOf(metrics.evidence.sent, ...(metrics.sentSpan ?? [])),
    peak_concurrency: isSampled ? sumBy(shards, (shard) => shard.last?.peakOpen ?? 0) : null,
  };
}

const SECTIONS = ['load', 'tokens', 'throughput', 'latency_ms', 'media', 'client'] as const;
const NEEDS_ALL_RECORDS = /^throughput\.|^load\.sent_rps/;
const NO_MEDIA_USAGE =
  'The server did not report it for every request, and only it can count media';
const OF_OUTPUT = /output|reasoning|ttf|tpot|itl/;
const NO_DRAFT_COUNTS = 'The server did not report draft tokens for any request';
const NO_USAGE = 'The server did not report it for every request; --tokenizer would count it';

function reasonFor(path: string, plan: Plan, metrics: RunMetrics): string {
  if (path === 'throughput.goodput_rps') {
    return plan.goodput ? 'The records are not yet analysed' : 'No --goodput limit was given';
  }
  if (path === PER_USER_PATH) {
    const hasTpot = metrics.all.series.tpot.count > 0;
    return perUserReason(hasTpot ? undefined : reasonFor('latency_ms.tpot', plan, metrics));
  }
  if (path === 'tokens.predicted_cached_share') return 'It cannot be predicted for this workload';
  if (path === 'client.throttled_s') return 'No cgroup CPU quota applies';
  if (path === 'load.offered_rps' && plan.load.kind === 'closed') {
    return 'A closed loop has no rate of its own';
  }
  if (/^client\.(cpu|loop)|^load\.peak/.test(path)) return 'The run ended before it was sampled';
  if (path.startsWith('load.')) return 'A rate needs two requests at different times';

  const { succeeded } = metrics.all.counts;
  if (succeeded === 0) return 'No request succeeded';
  if (path.startsWith('media.')) return metrics.media.reasonFor(path);
  if (path === 'tokens.input' && metrics.media.wasSent) return NO_MEDIA_USAGE;
  if (path === 'throughput.items_per_s') return 'The requests were not embeddings or rerank';
  if (!generatesText(plan.target) && OF_OUTPUT.test(path)) return 'The replies hold no text';
  if (path === 'tokens.cached') return 'The server did not report cached tokens';
  if (path === 'tokens.reasoning') return 'The server did not report reasoning tokens';
  if (/^tokens\.|^throughput\.(in|out)put/.test(path)) return NO_USAGE;
  if (metrics.evidence.unstreamed === succeeded) return 'The replies were not streamed';
  if (path.startsWith('latency_ms.ttfa')) {
    return 'No answer was timed: replies held only reasoning, or an earlier release recorded them';
  }
  const { unsampled, untimedEvents } = metrics.evidence;
  if (path === 'latency_ms.itl' && unsampled + untimedEvents > 0) {
    return 'No two token events were read early enough to have individual timestamps';
  }
  const obstacles = path === 'latency_ms.tpot' ? tpotObstacles(metrics) : null;
  return obstacles ?? 'No reply had more than one token event';
}

/** A reason for each null figure, by its path. */
function explainNulls(
  figures: Omit<Summary, 'not_measured'>,
  plan: Plan,
  metrics: RunMetrics,
): Record<string, string> {
  const paths = SECTIONS.flatMap((section) =>
    Object.entries(figures[section] ?? {})
      .filter(([name, value]) => value === null && !name.endsWith('_source'))
      .map(([name]) => `${section}.${name}`),
  );
  if (figures.duration_s === null) paths.unshift('duration_s');
  const reasonAt = (path: string): string =>
    figures.requests.lost && NEEDS_ALL_RECORDS.test(path)
      ? 'Some records are lost'
      : reasonFor(path, plan, metrics);
  return {
    ...Object.fromEntries(paths.map((path) => [path, reasonAt(path)])),
    ...unmeasuredSessions(figures.sessions ?? null),
    ...unmeasuredAnswers(figures.answers ?? null),
    ...unmeasuredParts(figures.ttft_breakdown_ms ?? null),
    ...(!figures.speculative_decoding && { speculative_decoding: NO_DRAFT_COUNTS }),
  };
}

/** Steps are `skipped` only after a failure in their own session, which rules out most workloads. */
function withOwnSlos(
  { workload }: Plan,
  metrics: RunMetrics,
  groups: Summary['by_workload'],
  unrecorded: { readonly skipped: number; readonly others: number },
): Summary['by_workload'] {
  if (groups === undefined) return undefined;
  const entries = Object.entries(groups).map(([name, summary]) => {
    const { slos, multiTurn } = workload.parts.find((part) => part.name === name) ?? {};
    if (slos === undefined) return [name, summary];

    const group = metrics.groups.get('workload')?.get(name) ?? new Group();
    const mayHaveSkipped = multiTurn && group.recorded > group.counts.succeeded;
    const unattributed = unrecorded.others + (mayHaveSkipped ? unrecorded.skipped : 0);
    const slo = slos.map((one) => judgeWorkloadSlo(one, name, group, unattributed));
    return [name, { ...summary, slo }];
  });
  return Object.fromEntries(entries);
}

/** With `expectsAllShards`, a missing shard makes the run partial. */
export function summarize(
  plan: Plan,
  shards: readonly ShardResult[],
  expectsAllShards = shards.length > 1,
): Summary {
  const metrics = mergedMetrics(plan, shards);
  const stillQueued = sumBy(shards, (shard) => shard.last?.waiting ?? 0);
  const unsent = stillQueued + sumBy(shards, (shard) => shard.last?.unsent ?? 0);
  const lost = sumBy(shards, (shard) => shard.lost ?? 0);
  const unrecorded = { open: sumBy(shards, leftOpen), lost, unsent };
  const { tokens, latency_ms, ...whole } = summarizeGroup(metrics.all, unrecorded);
  const requests = { ...whole.requests, unsent };

  const durationS =
    metrics.dueSpan && metrics.endSpan && (metrics.endSpan[1] - metrics.dueSpan[0]) / 1e6;
  const perSecond = (count: number | null): number | null =>
    durationS && count !== null && requests.succeeded > 0 && lost === 0
      ? rounded(count / durationS)
      : null;

  const client = clientSummary(shards, metrics);
  const stops = stopReasons(shards, expectsAllShards);
  const distortions = shards.flatMap((shard) => auditClient(plan, shard) ?? []);
  const isDistorted = distortions.length > 0;
  const measured = findingsOf({ plan, metrics, requests, stillQueued, isDistorted });
  const checked = judgeAnswers(plan, metrics.answers);
  const findings: Finding[] = [
    ...distortions,
    ...checked.findings,
    ...stops.map(({ message }) => ({ code: 'partial-run' as const, message })),
    ...loneShardFindings(shards, expectsAllShards),
    ...diskFindings(shards),
    ...timestampFindings(shards),
    ...gapFindings(plan, client, metrics),
    ...measured,
    ...plan.findings.filter(({ code }) => !measured.some((finding) => finding.code === code)),
  ];

  const groupsBy = (dimension: GroupDimension): Summary['by_stage'] =>
    summarizeGroups(plan, dimension, metrics.groups.get(dimension) ?? new Map(), unrecorded);
  const figures: Omit<Summary, 'not_measured'> = {
    format: SUMMARY_FORMAT,
    status: stops.length === 0 ? 'complete' : 'partial',
    stop_cause: stops[0]?.cause ?? null,
    simulated: plan.target.simulated,
    ...(!generatesText(plan.target) && { generates_text: false }),
    ...(plan.label !== undefined && { label: plan.label }),
    seed: plan.seed,
    started_at: shards[0]?.host.startedAt ?? null,
    duration_s: durationS,
    verdict: { trustworthy: distortions.length === 0, findings },
    requests,
    load: loadSummary(plan, shards, metrics, requests.due),
    tokens: {
      ...tokens,
      predicted_cached_share: metrics.sessions.predictedCachedShare(plan.workload),
    },
    throughput: {
      requests_per_s: perSecond(requests.succeeded),
      output_tokens_per_s: perSecond(tokens.output),
      output_tokens_per_s_per_user: tokensPerSPerUser(latency_ms.tpot?.p50),
      goodput_rps: null,
      items_per_s: perSecond(metrics.all.counts.items || null),
      input_tokens_per_s: perSecond(tokens.input),
    },
    latency_ms,
    answers: checked.answers,
    ttft_breakdown_ms: metrics.breakdown.summary(),
    speculative_decoding: summarizeDrafts(metrics.drafts),
    media: metrics.media.summary(perSecond),
    sessions: metrics.sessions.summary(),
    slo: [
      ...plan.slos.map((slo) => judgeSlo(slo, metrics.all, unrecorded.open + lost + unsent)),
      ...checked.slo,
    ],
    errors: metrics.errors.list().map(({ kind, count, message, replica }) => {
      const endpoint = plan.target.endpoints[replica];
      return { kind, count, message, url: endpoint ? endpointUrl(endpoint) : '' };
    }),
    finish_reasons: Object.fromEntries(metrics.finishReasons),
    client,
    bodies_digest: metrics.evidence.checksum.toString(16).padStart(12, '0'),
    by_model: groupsBy('model') ?? {},
    by_replica: groupsBy('replica'),
    by_turn: groupsBy('turn'),
    by_context: groupsBy('context'),
    by_stage: groupsBy('stage'),
    by_workload: withOwnSlos(plan, metrics, groupsBy('workload'), {
      skipped: unsent - stillQueued,
      others: stillQueued + unrecorded.open + lost,
    }),
  };
  return withFloors(plan, { ...figures, not_measured: explainNulls(figures, plan, metrics) });
}
