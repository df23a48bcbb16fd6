/** Sees from a trial's progress that it cannot pass, so that the server is spared the rest. */
import type { Plan, Slo } from '../../core/plan.js';
import type { Progress, RecentLatencies } from '../../core/runner.js';
import { sloMetric, sloName } from '../../results/metrics/slo.js';
import type { Watch } from '../trials.js';
import { allowedShare, QUEUE_GROWTH } from './judge.js';

const LEAST_BREACHES = 10;
/** Only what is this far over a limit counts, so that a burst near the boundary stops nothing. */
const FAR_OVER = 2;
/** Waits that have grown by this share of the time gone by mean a quarter more load than service. */
const OVERLOAD_SLOPE = 0.2;
const LEAST_WAIT_S = 0.5;

function breachWatch(slo: Slo): Watch {
  const metric = sloMetric(slo) as keyof RecentLatencies;
  const allowed = allowedShare(slo);
  const hopelessShare = allowed === null ? 0.6 : Math.min(0.95, allowed + 0.25);
  let seen = 0;
  let over = 0;
  return ({ recent, failed, open, succeeded }) => {
    const latencies: readonly number[] = recent[metric] ?? [];
    seen += latencies.length;
    over += latencies.filter((ms) => ms > slo.limit * FAR_OVER).length;
    // Over many hosts the latencies are a sample. Failures end soonest, so open requests count too.
    const breaches = failed + (seen === 0 ? 0 : (over / seen) * succeeded);
    const share = breaches / (succeeded + failed + (failed > over ? open : 0));
    return breaches >= LEAST_BREACHES && share > hopelessShare ? sloName(slo) : null;
  };
}

function overloadWatch(rate: number): Watch {
  let leastS = Number.POSITIVE_INFINITY;
  return ({ recent, elapsedS }: Progress) => {
    if (recent.ttft_from_due.length < 2) return null;
    const luckiestS = recent.ttft_from_due.reduce((least, ms) => Math.min(least, ms)) / 1000;
    leastS = Math.min(leastS, luckiestS);
    // Random arrivals alone pile up by about the square root of their number.
    const chanceS = (3 * Math.sqrt(rate * elapsedS)) / rate;
    const limitS = Math.max(LEAST_WAIT_S, leastS * 3, chanceS, elapsedS * OVERLOAD_SLOPE);
    return luckiestS - leastS > limitS ? QUEUE_GROWTH : null;
  };
}

/** Names the SLO that is lost, or `queue-growth`. */
export function hopelessWatch({ slos, load }: Pick<Plan, 'slos' | 'load'>): Watch {
  const watches = slos.map(breachWatch);
  if (load.rate !== null && load.burstiness >= 1) watches.push(overloadWatch(load.rate));
  return (progress) =>
    progress.phase === 'load'
      ? (watches.map((watch) => watch(progress)).find(Boolean) ?? null)
      : null;
}
