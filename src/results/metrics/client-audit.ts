/** Whether the client distorted the run. Each test needs an error both large and large in share. */
import type { Finding } from '../../core/finding.js';
import { LIMITS } from '../../core/limits.js';
import type { Plan } from '../../core/plan.js';
import { counted, formatMs, formatNumber, formatShare } from '../../io/text.js';
import type { RunMetrics } from './run-metrics.js';
import type { ShardResult } from './shard-result.js';

function isMaterial(errorMs: number, floorMs: number, wholeMs: number, share: number): boolean {
  return errorMs > floorMs && errorMs > wholeMs * share;
}

/** The limits allow for a bound being larger than the error that it covers. */
function slowReads(tally: RunMetrics): string | null {
  const bound = tally.errorBound.statistics();
  const ttft = tally.all.series.ttft.statistics();
  if (bound === null || ttft === null) return null;
  const distorts =
    isMaterial(bound.mean, 5, ttft.mean, 0.075) || isMaterial(bound.p99, 40, ttft.p99, 0.2);
  if (!distorts) return null;
  return (
    `first tokens may have waited ${formatMs(bound.mean)} to be read (p99 ${formatMs(bound.p99)}), ` +
    `against a mean TTFT of ${formatMs(ttft.mean)}`
  );
}

/** In a closed loop lag only thins the load, so it is weighed against a request's whole life. */
function lateSends(plan: Plan, tally: RunMetrics): string | null {
  const { series } = tally.all;
  const lag = series.send_lag.statistics();
  const whole = series.e2e.statistics();
  if (lag === null || whole === null) return null;
  const first = series.ttft.statistics() ?? whole;
  const distorts =
    plan.load.kind === 'closed'
      ? isMaterial(lag.mean, 10, whole.mean, 0.1)
      : isMaterial(lag.mean, 10, first.mean, 0.1) || isMaterial(lag.p99, 75, first.p99, 0.15);
  if (!distorts) return null;
  return `requests were sent ${formatMs(lag.mean)} late (p99 ${formatMs(lag.p99)})`;
}

function stalls({ tally, host, last }: ShardResult): string | null {
  const longestMs = tally.loopDelay.max / 1000;
  const share = tally.evidence.stalledUs / host.workers / Math.max(1e6, last?.atUs ?? 0);
  if (longestMs < 500 && share < 0.1) return null;
  return (
    `its event loop stood still for ${formatShare(Math.min(1, share))} of the run, ` +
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

function shortages(plan: Plan, { tally, last }: ShardResult): string[] {
  const reasons = Object.entries(SHORTAGES).flatMap(([kind, words]) => {
    const errors = tally.errors.list().filter((error) => error.kind === kind);
    const count = errors.reduce((sum, error) => sum + error.count, 0);
    return count === 0 ? [] : [`${words} for ${counted(count, 'request')}`];
  });
  if (plan.load.maxConcurrency === null && (last?.peakOpen ?? 0) >= LIMITS.openRequests) {
    reasons.push(
      `it reached its safety limit of ${formatNumber(LIMITS.openRequests)} open requests`,
    );
  }
  return reasons;
}

/** The `client-limited` finding of one host, or null. */
export function auditClient(plan: Plan, part: ShardResult): Finding | null {
  const { tally, host } = part;
  const delays = [slowReads(tally), lateSends(plan, tally), stalls(part), throttling(part)].filter(
    (reason) => reason !== null,
  );
  const reasons = [...delays, ...shortages(plan, part)];
  if (reasons.length === 0) return null;

  const who = host.shard.count > 1 ? `client of shard ${host.shard.index}` : 'client';
  const advice = delays.length > 0 ? ' Give it cores of its own, more --workers or less load.' : '';
  return {
    code: 'client-limited',
    message: `The ${who} distorted this run: ${reasons.join('; ')}.${advice}`,
  };
}
