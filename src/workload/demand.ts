import type { Load, Plan, Stage } from '../core/plan.js';
import { paceOf, plannedRate, shareOfPace } from '../core/tenant.js';
import type { WorkloadEntry } from '../core/workload.js';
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
function maxDemand(load: Load): Demand {
  const mean = arrivals(load, 1);
  const burstiness = Math.min(1, load.burstiness);
  const spare =
    load.arrival === 'constant' ? 0 : 6 * Math.sqrt(mean / burstiness) + 10 / burstiness;
  return demandOf(load, Math.ceil(mean + spare) + load.stages.length + 1);
}

/** An upper bound on the demand for one workload of a mix. */
function shareOf(demand: Demand, share: number): Demand {
  if (share === 1) return demand;
  const conversations = Math.ceil(demand.conversations * (share * 1.1)) + 2;
  return { ...demand, conversations: Math.min(demand.conversations, conversations) };
}

/** An upper bound on the demand for one workload of the plan. */
export function maxDemandFor({ load, workload }: Plan, part: WorkloadEntry): Demand {
  const { rate, stages } = paceOf(load, part.name) ?? load;
  return shareOf(maxDemand({ ...load, rate, stages }), shareOfPace(load, workload.parts, part));
}

/** The workloads, each with a weight in proportion to its expected share of the whole run. */
export function weightedParts(plan: Pick<Plan, 'load' | 'workload'>): readonly WorkloadEntry[] {
  const { load, workload } = plan;
  if (load.paces === undefined) return workload.parts;
  const endMs = load.durationMs ?? 1000;
  return workload.parts.map((part) => ({
    ...part,
    weight: plannedRate(plan, part, 0, endMs) || Number.EPSILON,
  }));
}

/** The plan without paces, so that any stretch of its conversations has the whole run's mix. */
export function asWeightedMix(plan: Plan): Plan {
  const workload = { ...plan.workload, parts: weightedParts(plan) };
  return { ...plan, workload, load: { ...plan.load, paces: undefined } };
}
