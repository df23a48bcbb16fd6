/** Which workload of a mix each conversation belongs to. */
import TinyQueue from 'tinyqueue';
import { positionSource } from '../../core/arrival-process.js';
import type { Pace, Plan } from '../../core/plan.js';
import { keyedRandom } from '../../core/random.js';
import { arrivalTimeUs } from '../../core/rate-curve.js';
import { paceOf, plannedRate } from '../../core/tenant.js';
import type { Arrival } from '../../core/workload.js';
import { sumOf } from '../../results/stats/statistics.js';

/** How many places of a paced mix are kept. Threads ask for nearly rising numbers. */
const REMEMBERED = 65_536;
const ROUND = 1000;

/** The index of a workload, and how many conversations it had before. */
export interface Place {
  readonly index: number;
  readonly rank: number;
}

type TurnCounter = (place: Place, conversation: number) => number;

/**
 * Assigns numbers to indexes by weight. Shares hold over any short range, but the order within it
 * is random, so that it cannot correlate with the sharding over workers and replicas. `rank` is
 * how many times the index was chosen before.
 */
export function weightedRoundRobin(
  weights: readonly number[],
  seed: number,
  purpose: string,
): (number: number) => Place {
  if (weights.length === 1) return (rank) => ({ index: 0, rank });

  const total = sumOf(weights);
  const round = Math.max(ROUND, Math.min(ROUND * 100, (10 * total) / Math.min(...weights)));
  const random = keyedRandom(seed, purpose);
  const slots = weights.flatMap((weight, index) => {
    const share = Math.max(1, Math.round((round * weight) / total));
    return Array.from({ length: share }, (_, rank) => {
      return { index, rank, share, place: (rank + random()) / share };
    });
  });
  slots.sort((one, other) => one.place - other.place);

  return (number) => {
    const { index = 0, rank = 0, share = 0 } = slots[number % slots.length] ?? {};
    return { index, rank: Math.floor(number / slots.length) * share + rank };
  };
}

/** Like `weightedRoundRobin` over the workloads, of which those with a weight of 0 get nothing. */
function byWeight(weights: readonly number[], seed: number): (number: number) => Place {
  const indexes = [...weights.keys()].filter((index) => weights[index] !== 0);
  const pick = weightedRoundRobin(weights.filter(Boolean), seed, 'mix');
  return (number) => {
    const { index, rank } = pick(number);
    return { index: indexes[index] as number, rank };
  };
}

interface PaceCursor {
  dueUs: number;
  readonly order: number;
  /** Takes the conversation that is due, and moves on to the next. */
  take(conversation: number): Place & Arrival;
}

/** Its gaps are keyed by the workload's name, so they do not depend on any other's load. */
function paceCursor(plan: Plan, pace: Pace, order: number, turnsOf: TurnCounter): PaceCursor {
  const { seed, workload } = plan;
  const load = { ...plan.load, rate: pace.rate, stages: pace.stages };
  const weights = workload.parts.map((part) =>
    paceOf(load, part.name) === pace ? part.weight : 0,
  );
  const pick = byWeight(weights, seed);
  const purpose = pace.workload === null ? 'gap' : `gap of ${pace.workload}`;
  const nextPosition = positionSource(load, seed, purpose);
  let taken = 0;
  // Each turn uses up a gap. Asking for no turns reads the position without moving it.
  const dueAfter = (turns: number): number => {
    nextPosition(turns);
    return arrivalTimeUs(load, nextPosition(0));
  };

  return {
    dueUs: dueAfter(0),
    order,
    take(conversation) {
      const { index, rank } = pick(taken++);
      const turns = turnsOf({ index, rank }, conversation);
      const { dueUs } = this;
      this.dueUs = dueAfter(turns);
      return { index, rank, conversation, turns, dueUs };
    },
  };
}

/**
 * Merges the paces in time order, which numbers the conversations. It never ends, because requests
 * are built ahead: after the last stage, times are infinite.
 */
export function* pacedArrivals(
  plan: Plan,
  turnsOf: TurnCounter,
): Generator<Place & Arrival, never> {
  const cursors = new TinyQueue(
    (plan.load.paces ?? []).map((pace, order) => paceCursor(plan, pace, order, turnsOf)),
    (first, second) => first.dueUs - second.dueUs || first.order - second.order,
  );
  for (let conversation = 0; ; conversation++) {
    const cursor = cursors.pop() as PaceCursor;
    yield cursor.take(conversation);
    cursors.push(cursor);
  }
}

/** Each thread merges the paces for itself, in constant memory. Going far back starts again. */
function pacedPlaces(plan: Plan, turnsOf: TurnCounter): (conversation: number) => Place {
  const indexes = new Uint8Array(REMEMBERED);
  const ranks = new Float64Array(REMEMBERED);
  let arrivals = pacedArrivals(plan, turnsOf);
  let known = 0;

  return (conversation) => {
    if (conversation < known - REMEMBERED) {
      arrivals = pacedArrivals(plan, turnsOf);
      known = 0;
    }
    for (; known <= conversation; known++) {
      const { index, rank } = arrivals.next().value;
      indexes[known % REMEMBERED] = index;
      ranks[known % REMEMBERED] = rank;
    }
    const slot = conversation % REMEMBERED;
    return { index: indexes[slot] as number, rank: ranks[slot] as number };
  };
}

/** The warm-up has the mix of the first stage, and equal shares if that stage has no load. */
function warmUpWeights(plan: Plan): number[] {
  const firstMs = plan.load.stages[0]?.durationMs ?? 1000;
  const rates = plan.workload.parts.map((part) => plannedRate(plan, part, 0, firstMs));
  return rates.some(Boolean) ? rates : rates.map(() => 1);
}

/** Places each conversation. Negative ones are the warm-up. */
export function placement(plan: Plan, turnsOf: TurnCounter): (conversation: number) => Place {
  const isPaced = plan.load.paces !== undefined;
  const weights = isPaced ? warmUpWeights(plan) : plan.workload.parts.map((part) => part.weight);
  const weighted = byWeight(weights, plan.seed);
  const measured = isPaced ? pacedPlaces(plan, turnsOf) : weighted;
  return (conversation) =>
    conversation < 0 ? weighted(-1 - conversation) : measured(conversation);
}
