import { nowUs } from '../src/core/clock.js';
import { sessionRampOf } from '../src/core/session-ramp.js';
import type { WorkerTask } from '../src/core/worker-messages.js';
import { ordinal, shareOf } from '../src/engine/schedule/shards.js';
import type { Building, PreparedRequest, RequestBuilder } from './request-builder.js';

const WINDOW_BYTES = 64 * 1024 * 1024;
/** A closed loop sends all its first requests at once, which no thread can keep up with. */
const FIRST_REQUESTS_BYTES = 1024 * 1024 * 1024;
/** A request that is already due waits behind these, and their size is not known yet. */
const MAX_ENCODING = 4;
const WINDOW_SECONDS = 0.25;
const MIN_WINDOW = 32;
/** The builder's thread has a low priority, and may fall behind for a while. */
const THREAD_RESERVE = 32;
/** A cap holds the real rate below the one asked for, so little more than the cap is needed. */
const MAX_BEYOND_CAP = 1024;
const BATCH_SIZE = 12;
const SLICE_US = 500;

/** Prefetch progress through this worker's measured (sign 1) or warm-up (sign -1) conversations. */
interface Cursor {
  /** The ordinal of the next one to build. */
  next: number;
  ahead: number;
  readonly end: number;
  readonly sign: 1 | -1;
}

/** Keeps a sliding window of first turns ready to send. */
export class RequestPrefetcher {
  private readonly ready = new Map<number, Building>();
  /** Requests that wait for a dataset's row or the builder's thread. These promises never reject. */
  private readonly building = new Set<Promise<unknown>>();
  private readonly measured: Cursor;
  private readonly warmup: Cursor;
  private readonly stride: number;
  private window: number;
  private windowBytes = WINDOW_BYTES;
  private bytes = 0;

  constructor(
    private readonly task: WorkerTask,
    readonly builder: RequestBuilder,
  ) {
    const { load } = task.plan;
    this.stride = task.shard.count * task.workers;

    const first = task.index * task.shard.count + task.shard.index;
    const unlimited = Number.POSITIVE_INFINITY;
    const end = Math.min(load.requests ?? unlimited, load.sessionCount ?? unlimited);
    this.measured = { next: first, ahead: 0, end, sign: 1 };
    this.warmup = { next: first, ahead: 0, end: load.warmupMs > 0 ? unlimited : 0, sign: -1 };
    const arrivals = ((load.rate ?? 0) * WINDOW_SECONDS) / this.stride;
    const capped = (load.maxConcurrency ?? unlimited) / this.stride + MAX_BEYOND_CAP;
    const reserve = builder.isThreaded ? THREAD_RESERVE : 0;
    this.window = Math.max(MIN_WINDOW, Math.min(arrivals, capped)) + reserve;
  }

  /** Fills the window before the load, with room for a closed loop's first requests. */
  async fill(): Promise<void> {
    const { kind, maxConcurrency, sessions } = this.task.plan.load;
    const steadyWindow = this.window;
    if (kind === 'closed') {
      const first = shareOf(sessions ?? maxConcurrency ?? 0, { index: 0, count: this.stride });
      const ramp = this.builder.isThreaded ? sessionRampOf(this.task.plan) : null;
      this.window += Math.ceil(first * (ramp?.prebuiltShare ?? 1));
      if (this.builder.isThreaded) this.windowBytes = FIRST_REQUESTS_BYTES / this.task.workers;
    }
    while (this.buildOne(this.warmup) || this.buildOne(this.measured)) {
      // A request's bytes count towards the window only once it is built.
      const most = this.builder.isThreaded ? MAX_ENCODING : MIN_WINDOW;
      if (this.building.size >= most) await Promise.all(this.building);
    }
    await Promise.all(this.building);
    this.window = steadyWindow;
    this.windowBytes = WINDOW_BYTES;
  }

  /** Refills the window, for a time slice too short to affect timestamps. */
  refill(): void {
    // Building in batches keeps the code and the word bank in the CPU cache.
    if (this.measured.ahead > this.window - BATCH_SIZE && this.warmup.end === 0) return;
    const untilUs = nowUs() + SLICE_US;
    while ((this.buildOne(this.warmup) || this.buildOne(this.measured)) && nowUs() < untilUs);
  }

  /** A conversation's first turn. If not prefetched it is built now, which shows as send lag. */
  takeFirst(index: number): Building {
    const cursor = index < 0 ? this.warmup : this.measured;
    const prepared = this.ready.get(index);
    if (prepared === undefined) {
      cursor.next = Math.max(cursor.next, ordinal(index) + this.stride);
      return this.builder.build(index, 0, []);
    }
    this.ready.delete(index);
    cursor.ahead--;
    if (!(prepared instanceof Promise)) this.bytes -= prepared.bytes;
    return prepared;
  }

  private buildOne(cursor: Cursor): boolean {
    if (cursor.ahead >= this.window || cursor.next >= cursor.end) return false;
    if (this.bytes >= this.windowBytes && cursor.ahead > 0) return false;
    if (this.builder.isThreaded && this.building.size >= MAX_ENCODING) return false;
    const index = cursor.sign === 1 ? cursor.next : -cursor.next - 1;
    cursor.next += this.stride;
    cursor.ahead++;

    const keep = (prepared: PreparedRequest): void => {
      this.ready.set(index, prepared);
      this.bytes += prepared.bytes;
    };
    // The window may reach past a trace's end. A failure counts only if the request is then taken.
    try {
      const prepared = this.builder.build(index, 0, []);
      if (prepared instanceof Promise) {
        this.ready.set(index, prepared);
        const building: Promise<unknown> = prepared.then(
          (built) => this.building.delete(building) && this.ready.has(index) && keep(built),
          () => this.building.delete(building),
        );
        this.building.add(building);
      } else {
        keep(prepared);
      }
    } catch {
      // It is built again when it is taken.
    }
    return true;
  }
}
