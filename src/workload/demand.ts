import type { Load, Stage } from '../core/plan.js';
import { sumBy } from '../results/stats/statistics.js';

/** How much of a workload a run will use, estimated before it starts. */
export interface Demand {
  /** Infinite where the load does not bound it. */
  readonly requests: number;
  readonly conversations: number;
  /** How long arrivals go on; null if that depends on the server. */
  readonly durationMs: number | null;
}

const UNBOUNDED = Number.POSITIVE_INFINITY;

function meanRate({ rate, curve }: Stage): number {
  if (rate === null) return UNBOUNDED;
  const { from, to } = rate;
  const isLinear = curve === 'linear' || from === to || from * to === 0;
  return isLinear ? (from + to) / 2 : (to - from) / Math.log(to / from);
}

function dutyOf({ onOff }: Load): number {
  return onOff === null ? 1 : onOff.onMs / (onOff.onMs + onOff.offMs);
}

/** `duty` is the fraction of the time in which requests arrive. */
function arrivals(load: Load, duty: number): number {
  if (load.stages.length > 0) {
    return sumBy(load.stages, (stage) => (meanRate(stage) * stage.durationMs) / 1000) * duty;
  }
  if (load.kind !== 'open' || load.rate === null || load.durationMs === null) return UNBOUNDED;
  return (load.rate * load.durationMs * duty) / 1000;
}

function demandOf(load: Load, count: number): Demand {
  const countsRequests = load.rateCounts === 'requests';
  const requests = Math.min(load.requests ?? UNBOUNDED, countsRequests ? count : UNBOUNDED);
  const perMs =
    load.kind === 'open' && countsRequests ? ((load.rate ?? 0) * dutyOf(load)) / 1000 : 0;
  const countedMs = load.requests !== null && perMs > 0 ? load.requests / perMs : UNBOUNDED;
  const stagedMs = load.stages.length > 0 ? sumBy(load.stages, (it) => it.durationMs) : UNBOUNDED;
  const durationMs = Math.min(load.durationMs ?? stagedMs, countedMs);
  return {
    requests,
    conversations: Math.min(requests, count, load.sessionCount ?? UNBOUNDED),
    durationMs: durationMs === UNBOUNDED ? null : durationMs,
  };
}

export function expectedDemand(load: Load): Demand {
  return demandOf(load, Math.max(1, Math.round(arrivals(load, dutyOf(load)))));
}

/** An upper bound, with a margin for random arrivals that exceed their mean. */
export function maxDemand(load: Load): Demand {
  const mean = arrivals(load, 1);
  const burstiness = Math.min(1, load.burstiness);
  const spare =
    load.arrival === 'constant' ? 0 : 6 * Math.sqrt(mean / burstiness) + 10 / burstiness;
  return demandOf(load, Math.ceil(mean + spare) + load.stages.length + 1);
}

/** An upper bound on the demand for one workload of a mix. */
export function shareOf(demand: Demand, share: number): Demand {
  if (share === 1) return demand;
  const conversations = Math.ceil(demand.conversations * (share * 1.1)) + 2;
  return { ...demand, conversations: Math.min(demand.conversations, conversations) };
}
