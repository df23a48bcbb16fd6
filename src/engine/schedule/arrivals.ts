import type { Load, Plan, Shard } from '../../core/plan.js';
import { drawGamma, keyedRandom } from '../../core/random.js';
import type { Outline } from '../../core/workload.js';
import { arrivalTimeUs } from './rate-curve.js';
import { isOnShard } from './shards.js';

/**
 * Assumed time per output token, for sizing the preconnect. A cap shows that the user expects many
 * open requests, so a slow server is assumed with one and a typical server without.
 */
const TOKEN_MS = { capped: 100, uncapped: 30 };
const FIRST_TOKEN_MS = 50;
const MAX_REPLY_MS = 40_000;
const MAX_UNCAPPED_CONNECTIONS = 1000;

/** The start of one conversation. */
export interface Arrival {
  readonly conversation: number;
  readonly turns: number;
  /** From the run's start. In a closed loop, the earliest possible start. */
  readonly dueUs: number;
}

export interface Schedule {
  readonly load: Load;
  readonly seed: number;
  readonly outline: Outline;
  readonly shard: Shard;
}

/** Draws gaps with a mean of 1. */
function gapSource(load: Load, seed: number, purpose: string): () => number {
  if (load.arrival === 'constant') return () => 1;
  const random = keyedRandom(seed, purpose);
  return () => drawGamma(random, load.burstiness) / load.burstiness;
}

/** The last sum is kept, because a run reads its schedule several times before it starts. */
let lastGapSum = { key: '', sum: 0 };

function sumOfGaps(load: Load, seed: number, count: number): number {
  const key = [load.arrival, load.burstiness, seed, count].join();
  if (lastGapSum.key === key) return lastGapSum.sum;

  const nextGap = gapSource(load, seed, 'gap');
  let sum = 0;
  for (let gap = 0; gap < count; gap++) sum += nextGap();
  lastGapSum = { key, sum };
  return sum;
}

/** Yields each conversation's position in a unit-rate arrival process, skipping its later turns. */
function positionSource(load: Load, seed: number, purpose: string): (turns: number) => number {
  const nextGap = gapSource(load, seed, purpose);
  let scale = 1;
  let position = 0;
  if (load.rescale && load.requests !== null && purpose === 'gap') {
    scale = load.requests / sumOfGaps(load, seed, load.requests);
    position = nextGap();
  }

  return (turns) => {
    const start = position;
    const gaps = load.rateCounts === 'requests' ? turns : 1;
    for (let gap = 0; gap < gaps; gap++) position += nextGap();
    return start * scale;
  };
}

/** Every host generates the whole schedule and keeps its shard, so sharding preserves bursts. */
export function* measuredArrivals({ load, seed, outline, shard }: Schedule): Generator<Arrival> {
  const nextPosition = positionSource(load, seed, 'gap');
  const endUs = (load.durationMs ?? Number.POSITIVE_INFINITY) * 1000;
  let requestsLeft = load.requests ?? Number.POSITIVE_INFINITY;
  const count = load.sessionCount ?? Number.POSITIVE_INFINITY;

  for (let conversation = 0; requestsLeft > 0 && conversation < count; conversation++) {
    const tracedUs = load.kind === 'trace' ? outline.startUs(conversation) : 0;
    if (tracedUs === null) return;
    const turns = Math.min(outline.turns(conversation), requestsLeft);
    const dueUs = load.kind === 'open' ? arrivalTimeUs(load, nextPosition(turns)) : tracedUs;
    if (dueUs >= endUs) return;

    requestsLeft -= turns;
    if (isOnShard(conversation, shard)) yield { conversation, turns, dueUs: Math.round(dueUs) };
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
