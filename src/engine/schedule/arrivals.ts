import { positionSource } from '../../core/arrival-process.js';
import type { Load, Plan, Shard } from '../../core/plan.js';
import { arrivalTimeUs } from '../../core/rate-curve.js';
import type { Arrival, Outline } from '../../core/workload.js';
import { isOnShard } from './shards.js';

/**
 * Assumed time per output token, for sizing the preconnect. A cap shows that the user expects many
 * open requests, so a slow server is assumed with one and a typical server without.
 */
const TOKEN_MS = { capped: 100, uncapped: 30 };
const FIRST_TOKEN_MS = 50;
const MAX_REPLY_MS = 40_000;
const MAX_UNCAPPED_CONNECTIONS = 1000;

export interface Schedule {
  readonly load: Load;
  readonly seed: number;
  readonly outline: Outline;
  readonly shard: Shard;
  /** The time between the starts of a closed loop's first sessions. Absent if they start together. */
  readonly startGapUs?: number;
}

/** Every conversation of the run, up to the end of its trace or its stages. */
function* allArrivals({ load, seed, outline }: Schedule): Generator<Arrival> {
  const nextPosition = positionSource(load, seed, 'gap');
  for (let conversation = 0; ; conversation++) {
    const tracedUs = load.kind === 'trace' ? outline.startUs(conversation) : 0;
    if (tracedUs === null) return;
    const turns = outline.turns(conversation);
    const dueUs = load.kind === 'open' ? arrivalTimeUs(load, nextPosition(turns)) : tracedUs;
    yield { conversation, turns, dueUs };
  }
}

/** Every host generates the whole schedule and keeps its shard, so sharding preserves bursts. */
export function* measuredArrivals(schedule: Schedule): Generator<Arrival> {
  const { load, outline, shard } = schedule;
  const endUs = (load.durationMs ?? Number.POSITIVE_INFINITY) * 1000;
  const lastConversation = (load.sessionCount ?? Number.POSITIVE_INFINITY) - 1;
  let requestsLeft = load.requests ?? Number.POSITIVE_INFINITY;

  for (const arrival of outline.pacedArrivals?.() ?? allArrivals(schedule)) {
    const { conversation, dueUs } = arrival;
    if (dueUs >= endUs) return;

    const turns = Math.min(arrival.turns, requestsLeft);
    requestsLeft -= turns;
    if (isOnShard(conversation, shard)) yield { conversation, turns, dueUs: Math.round(dueUs) };
    if (requestsLeft === 0 || conversation === lastConversation) return;
  }
}

/** Arrivals before time 0, at the run's initial rate. Infinite in a closed loop. */
export function* warmupArrivals({ load, seed, outline, shard }: Schedule): Generator<Arrival> {
  if (load.warmupMs === 0) return;
  const nextPosition = positionSource(load, seed, 'warm-up gap');
  const firstStage = load.stages[0]?.rate;
  const rate = load.rate ?? (firstStage?.from || firstStage?.to || 1);

  for (let conversation = -1; ; conversation--) {
    const turns = outline.turns(conversation);
    const offsetUs = load.kind === 'closed' ? 0 : (nextPosition(turns) * 1e6) / rate;
    const dueUs = Math.round(offsetUs - load.warmupMs * 1000);
    if (dueUs >= 0) return;
    if (isOnShard(conversation, shard)) yield { conversation, turns, dueUs };
  }
}

/** A position in a schedule. A backlog is the distance between two cursors, so needs no memory. */
export class ArrivalCursor {
  /** Null past the end. */
  head: Arrival | null = null;
  passed = 0;

  constructor(private readonly arrivals: Iterator<Arrival>) {
    this.head = arrivals.next().value ?? null;
  }

  advance(): void {
    this.passed++;
    this.head = this.arrivals.next().value ?? null;
  }
}

/** How many connections a host opens before the load: the arrivals during one estimated reply. */
export function connectionsNeeded(plan: Plan, schedule: Schedule, cap: number): number {
  const { load, workload } = plan;
  if (load.kind === 'closed') return cap;

  const isCapped = load.maxConcurrency !== null;
  const tokenMs = isCapped ? TOKEN_MS.capped : TOKEN_MS.uncapped;
  const replyMs = Math.min(MAX_REPLY_MS, FIRST_TOKEN_MS + workload.outputTokens * tokenMs);
  const untilUs = (replyMs - load.warmupMs) * 1000;
  const limit = isCapped ? cap : Math.min(cap, MAX_UNCAPPED_CONNECTIONS);

  let count = 0;
  for (const arrivals of [warmupArrivals(schedule), measuredArrivals(schedule)]) {
    for (const { dueUs } of arrivals) {
      if (dueUs > untilUs || count >= limit) break;
      count++;
    }
  }
  return Math.max(1, count);
}
