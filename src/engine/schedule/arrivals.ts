import type { Load, Shard } from '../../core/plan.js';
import { drawGamma, keyedRandom } from '../../core/random.js';
import type { Outline } from '../../core/workload.js';
import { instantOfArrivalUs } from './rate-curve.js';
import { isOnShard } from './shards.js';

/** The start of one conversation. */
export interface Arrival {
  readonly conversation: number;
  readonly turns: number;
  /** From the run's start. In a closed loop, the earliest that it may be. */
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

/** Gives the place of each conversation in the unit process, and steps over its turns. */
function placeSource(load: Load, seed: number, purpose: string): (turns: number) => number {
  const nextGap = gapSource(load, seed, purpose);
  let scale = 1;
  let place = 0;
  if (load.rescale && load.requests !== null && purpose === 'gap') {
    const rehearsal = gapSource(load, seed, purpose);
    let total = 0;
    for (let request = 0; request < load.requests; request++) total += rehearsal();
    scale = load.requests / total;
    place = nextGap();
  }

  return (turns) => {
    const start = place;
    const gaps = load.rateCounts === 'requests' ? turns : 1;
    for (let gap = 0; gap < gaps; gap++) place += nextGap();
    return start * scale;
  };
}

/** Every host walks the one schedule and keeps its stripe, so bursts survive any split. */
export function* measuredArrivals({ load, seed, outline, shard }: Schedule): Generator<Arrival> {
  const nextPlace = placeSource(load, seed, 'gap');
  const endUs = (load.durationMs ?? Number.POSITIVE_INFINITY) * 1000;
  let requestsLeft = load.requests ?? Number.POSITIVE_INFINITY;

  for (let conversation = 0; requestsLeft > 0; conversation++) {
    const tracedUs = load.kind === 'trace' ? outline.startUs(conversation) : 0;
    if (tracedUs === null) return;
    const turns = Math.min(outline.turns(conversation), requestsLeft);
    const dueUs = load.kind === 'open' ? instantOfArrivalUs(load, nextPlace(turns)) : tracedUs;
    if (dueUs >= endUs) return;

    requestsLeft -= turns;
    if (isOnShard(conversation, shard)) yield { conversation, turns, dueUs: Math.round(dueUs) };
  }
}

/** The load before time 0, at the run's first rate. In a closed loop it has no end of its own. */
export function* warmupArrivals({ load, seed, outline, shard }: Schedule): Generator<Arrival> {
  if (load.warmupMs === 0) return;
  const nextPlace = placeSource(load, seed, 'warm-up gap');
  const firstStage = load.stages[0]?.rate;
  const rate = load.rate ?? (firstStage?.from || firstStage?.to || 1);

  for (let conversation = -1; ; conversation--) {
    const turns = outline.turns(conversation);
    const intoUs = load.kind === 'closed' ? 0 : (nextPlace(turns) * 1e6) / rate;
    const dueUs = Math.round(intoUs - load.warmupMs * 1000);
    if (dueUs >= 0) return;
    if (isOnShard(conversation, shard)) yield { conversation, turns, dueUs };
  }
}

/** A place in a schedule. A backlog is the distance between two cursors, and takes no memory. */
export class ArrivalCursor {
  /** Null past the end. */
  head: Arrival | null = null;
  passed = 0;
  private readonly arrivals: Iterator<Arrival>;

  constructor(arrivals: Iterator<Arrival>) {
    this.arrivals = arrivals;
    this.head = arrivals.next().value ?? null;
  }

  advance(): void {
    this.passed++;
    this.head = this.arrivals.next().value ?? null;
  }
}
