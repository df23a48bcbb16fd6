/** Audits the client's own timing: whether it distorted the run, and where its timestamps came from. */
import type { Finding } from '../../core/finding.js';
import { LIMITS } from '../../core/limits.js';
import type { Plan } from '../../core/plan.js';
import type { ClientSummary } from '../../core/summary.js';
import { counted, formatMs, formatNumber, formatShare } from '../../io/text.js';
import { rounded } from '../stats/histogram.js';
import type { RunMetrics, ShardResult } from './run-metrics.js';

/** Below this share, untimed events cannot move a reported percentile. */
const NOTABLE_UNTIMED_SHARE = 0.01;

/** An error counts only if it is large both in milliseconds and relative to the latency. */
function isMaterial(errorMs: number, floorMs: number, latencyMs: number, share: number): boolean {
  return errorMs > floorMs && errorMs > latencyMs * share;
}

/** The thresholds allow for the error bound being larger than the actual error. */
function slowReads(metrics: RunMetrics): string | null {
  const bound = metrics.errorBound.statistics();
  const ttft = metrics.all.series.ttft.statistics();
  if (bound === null || ttft === null) return null;
  const distorts =
    isMaterial(bound.mean, 5, ttft.mean, 0.075) || isMaterial(bound.p99, 40, ttft.p99, 0.2);
  if (!distorts) return null;
  return (
    `first tokens may have waited ${formatMs(bound.mean)} to be read (p99 ${formatMs(bound.p99)}), ` +
    `against a mean TTFT of ${formatMs(ttft.mean)}`
  );
}

/** In a closed loop, send lag only lowers the load, so it is compared with end-to-end latency. */
function lateSends(plan: Plan, metrics: RunMetrics): string | null {
  const { series } = metrics.all;
  const lag = series.send_lag.statistics();
  const e2e = series.e2e.statistics();
  if (lag === null || e2e === null) return null;
  const first = series.ttft.statistics() ?? e2e;
  const distorts =
    plan.load.kind === 'closed'
      ? isMaterial(lag.mean, 10, e2e.mean, 0.1)
      : isMaterial(lag.mean, 10, first.mean, 0.1) || isMaterial(lag.p99, 75, first.p99, 0.15);
  if (!distorts) return null;
  return `requests were sent ${formatMs(lag.mean)} late (p99 ${formatMs(lag.p99)})`;
}

function stalls({ metrics, host, last }: ShardResult): string | null {
  const longestMs = metrics.loopDelay.max / 1000;
  const share = metrics.evidence.stalledUs / host.workers / Math.max(1e6, last?.atUs ?? 0);
  if (longestMs < 500 && share < 0.1) return null;
  return (
    `its event loop was blocked for ${formatShare(Math.min(1, share))} of the run, ` +
    `once for ${formatMs(longestMs)}`
  );
}

function throttling({ last }: ShardResult): string | null {
  if (!last?.throttledUs || last.throttledUs < Math.max(1e6, last.atUs) * 0.02) return null;
  return `its CPU quota stopped it for ${formatMs(last.throttledUs / 1000)}`;
}

const SHORTAGES: Readonly<Record<string, string>> = {
  'client-descriptors': 'it ran out of file descriptors (raise ulimit -n)',
  'client-ports': 'it ran out of local ports (widen net.ipv4.ip_local_port_range, or add hosts)',
  'client-error': 'it could not make a request',
};

function shortages(plan: Plan, { metrics, last }: ShardResult): string[] {
  const reasons = Object.entries(SHORTAGES).flatMap(([kind, problem]) => {
    const count = metrics.errors.countOf((other) => other === kind);
    return count === 0 ? [] : [`${problem} for ${counted(count, 'request')}`];
  });
  if (plan.load.maxConcurrency === null && (last?.peakOpen ?? 0) >= LIMITS.openRequests) {
    reasons.push(
      `it reached its safety limit of ${formatNumber(LIMITS.openRequests)} open requests`,
    );
  }
  return reasons;
}

/** The `client-limited` finding of one host, or null. */
export function auditClient(plan: Plan, shard: ShardResult): Finding | null {
  const { metrics, host } = shard;
  const delays = [
    slowReads(metrics),
    lateSends(plan, metrics),
    stalls(shard),
    throttling(shard),
  ].filter((reason) => reason !== null);
  const reasons = [...delays, ...shortages(plan, shard)];
  if (reasons.length === 0) return null;

  const subject = host.shard.count > 1 ? `client of shard ${host.shard.index}` : 'client';
  const advice = delays.length > 0 ? ' Give it dedicated cores, more --workers or less load.' : '';
  return {
    code: 'client-limited',
    message: `The ${subject} distorted this run: ${reasons.join('; ')}.${advice}`,
  };
}

function timestampSource({ host, metrics }: ShardResult): ClientSummary['timestamps'] {
  if (host.timestamps !== 'kernel') return 'user';
  return metrics.evidence.userStamped > 0 ? 'mixed' : 'kernel';
}

export function summarizeTiming(
  shards: readonly ShardResult[],
  { all, evidence }: RunMetrics,
): Pick<ClientSummary, 'timestamps' | 'itl_sampled_share' | 'itl_untimed_share'> {
  const [source = 'user', ...others] = new Set(shards.map(timestampSource));
  const streams = all.counts.succeeded - evidence.unstreamed;
  const sampledEvents = evidence.events - evidence.unsampledEvents;
  return {
    timestamps: others.length > 0 ? 'mixed' : source,
    itl_sampled_share: rounded(1 - evidence.unsampled / Math.max(1, streams)),
    itl_untimed_share: rounded(evidence.untimedEvents / Math.max(1, sampledEvents)),
  };
}

export function timestampFindings(shards: readonly ShardResult[]): Finding[] {
  const reasons = new Set(shards.flatMap(({ host }) => host.timestampsFallback ?? []));
  return [...reasons].map((reason) => ({
    code: 'user-timestamps',
    message:
      `Replies were timed in user space, because ${reason}. Any pause of the client is then part ` +
      'of the latencies, within the bound that is reported.',
  }));
}

export function gapFindings(
  plan: Plan,
  client: ClientSummary,
  { evidence }: RunMetrics,
): Finding[] {
  const { itl_sampled_share: sampled, itl_untimed_share: untimed } = client;
  const isNotable = plan.recordEvents ? untimed > 0 : untimed >= NOTABLE_UNTIMED_SHARE;
  if (sampled === 1 && !isNotable) return [];

  const sentences = [
    sampled < 1 &&
      `The client was near saturation, so itl comes from a sample of ${formatShare(sampled)} of the streams.`,
    isNotable &&
      `${counted(evidence.untimedEvents, 'token event')} (${formatShare(untimed)}) shared a late read with the next, and itl leaves out their gaps.`,
    plan.recordEvents && 'Outputs that list the time of each event lack these times.',
    'To time every gap, add --workers or cores.',
  ];
  return [{ code: 'gaps-sampled', message: sentences.filter(Boolean).join(' ') }];
}
