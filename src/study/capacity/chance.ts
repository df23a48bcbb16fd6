/** How far random traffic can move the load at which a trial of a given size seems to meet an SLO. */
import type { Slo } from '../../core/plan.js';
import type { StoredRun } from '../../results/analysis/stored-run.js';
import { allowedShare } from '../../results/metrics/slo.js';

const DEVIATIONS = 2;
/** Streams that differ by less than this share of a request's duration count as alike. */
const MIN_LENGTH_VARIATION = 0.2;
/** Nothing bounds a maximum, so `max` and `errors=0` are treated as this share. */
const SHARE_FOR_NONE = 0.001;

/** The standard deviation of the time from first token to last, which holds no wait for a slot. */
async function streamDeviationS(run: StoredRun): Promise<number> {
  let [count, sum, squares] = [0, 0, 0];
  for await (const { records } of run.blocks()) {
    for (const { outcome, firstUs, lastUs } of records) {
      if (outcome !== 'succeeded' || firstUs === null || lastUs === null) continue;
      const seconds = (lastUs - firstUs) / 1e6;
      count++;
      sum += seconds;
      squares += seconds ** 2;
    }
  }
  return count === 0 ? 0 : Math.sqrt(Math.max(0, squares / count - (sum / count) ** 2));
}

/**
 * The coefficients of variation of the gaps between arrivals and of the requests' durations,
 * combined. It is 0 in a closed loop, where no burst can build a queue.
 */
export async function trafficVariation(run: StoredRun, serviceS: number): Promise<number> {
  const { kind, arrival, burstiness } = run.plan.load;
  if (kind !== 'open') return 0;
  const gaps = arrival === 'constant' ? 0 : burstiness ** -0.5;
  const lengths = (await streamDeviationS(run)) / serviceS;
  return Math.hypot(gaps, lengths > MIN_LENGTH_VARIATION ? lengths : 0);
}

/**
 * A busy queue's wait is nearly a reflected Brownian motion. This is the standard error of the load
 * that is inferred from one request's worth of it: 1.1 for a median, 3 for a p99, 6.5 for a p99.9.
 */
function errorPerRequest(slo: Slo): number {
  const allowed = allowedShare(slo);
  if (allowed === null) return Math.SQRT2;
  const share = Math.min(0.5, allowed || SHARE_FOR_NONE);
  const depth = -Math.log(share);
  return Math.sqrt((2 * (1 - share - share * depth)) / share) / depth;
}

/** As a share of the load. `variation` is from `trafficVariation`. */
export function chanceShare(slo: Slo, variation: number, samples: number): number {
  return (DEVIATIONS * errorPerRequest(slo) * variation) / Math.sqrt(Math.max(1, samples));
}
