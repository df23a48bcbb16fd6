/** Detects from a trial's progress that it cannot pass, so that it can be stopped early. */
import type { Plan, Slo } from '../../core/plan.js';
import type { RecentLatencies } from '../../core/runner.js';
import { allowedShare, sloMetric, sloName } from '../../results/metrics/slo.js';
import type { EarlyStopCheck } from '../trials.js';
import { QUEUE_GROWTH, sessionsSettledS } from './judge.js';

const MIN_BREACHES = 10;
/** Only latencies this many times the limit count, so a burst near the boundary stops nothing. */
const BREACH_FACTOR = 2;
/** Waits that grow by this share of the elapsed time mean that load exceeds service by a quarter. */
const OVERLOAD_SLOPE = 0.2;
const MIN_WAIT_S = 0.5;

function breachWatch(slo: Slo): EarlyStopCheck {
  const metric = sloMetric(slo) as keyof RecentLatencies;
  const allowed = allowedShare(slo);
  const stopShare = allowed === null ? 0.6 : Math.min(0.95, allowed + 0.25);
  let seen = 0;
  let over = 0;
  return ({ recent, failed, open, succeeded }) => {
    const latencies: readonly number[] = recent[metric] ?? [];
    seen += latencies.length;
    over += latencies.filter((ms) => ms > slo.limit * BREACH_FACTOR).length;
    // Over many hosts the latencies are a sample. Failures end soonest, so open requests count too.
    const breaches = failed + (seen === 0 ? 0 : (over / seen) * succeeded);
    const share = breaches / (succeeded + failed + (failed > over ? open : 0));
    return breaches >= MIN_BREACHES && share > stopShare ? sloName(slo) : null;
  };
}

function overloadWatch(rate: number): EarlyStopCheck {
  let baselineS = Number.POSITIVE_INFINITY;
  return ({ recent, elapsedS }) => {
    if (recent.ttft_from_due.length < 2) return null;
    const fastestS = recent.ttft_from_due.reduce((least, ms) => Math.min(least, ms)) / 1000;
    baselineS = Math.min(baselineS, fastestS);
    // Random arrivals alone build a backlog of about the square root of their count.
    const chanceS = (3 * Math.sqrt(rate * elapsedS)) / rate;
    const limitS = Math.max(MIN_WAIT_S, baselineS * 3, chanceS, elapsedS * OVERLOAD_SLOPE);
    return fastestS - baselineS > limitS ? QUEUE_GROWTH : null;
  };
}

/** The watch returns the name of the SLO that can no longer be met, or `queue-growth`. */
export function earlyStopWatch({ slos, load }: Pick<Plan, 'slos' | 'load'>): EarlyStopCheck {
  const watches = slos.map(breachWatch);
  if (load.rate !== null && load.burstiness >= 1) watches.push(overloadWatch(load.rate));
  let unjudged = { succeeded: 0, failed: 0 };
  return (progress) => {
    if (progress.phase !== 'load') return null;
    // Sessions that start on a cold cache are slow at any load.
    if (progress.elapsedS < sessionsSettledS(load)) {
      unjudged = progress;
      return null;
    }

    const succeeded = progress.succeeded - unjudged.succeeded;
    const judged = { ...progress, succeeded, failed: progress.failed - unjudged.failed };
    return watches.map((watch) => watch(judged)).find(Boolean) ?? null;
  };
}
