import { crc32 } from 'node:zlib';
import type { Backend } from '../src/core/backend.js';
import { nowUs } from '../src/core/clock.js';
import { errorMessage } from '../src/core/errors.js';
import { hasMedia, type MediaCounts } from '../src/core/media.js';
import type { Endpoint } from '../src/core/plan.js';
import { type OutgoingRequest, TransportError } from '../src/core/transport.js';
import type { Message, Turn } from '../src/core/turn.js';
import type { WorkerTask } from '../src/core/worker-messages.js';
import type { Conversation, Workload } from '../src/core/workload.js';
import { addSecrets, encodeTurn } from '../src/engine/exchange/request.js';
import { ordinal, replicaOf, shareOf } from '../src/engine/schedule/shards.js';
import type { MediaEncoder } from './media-encoder.js';

const WINDOW_BYTES = 64 * 1024 * 1024;
/** A closed loop sends all its first requests at once, which no encoder can keep up with. */
const FIRST_MEDIA_BYTES = 1024 * 1024 * 1024;
/** A request that is already due waits behind these, and their size is not known yet. */
const MAX_ENCODING = 4;
const WINDOW_SECONDS = 0.25;
const MIN_WINDOW = 32;
/** The encoder's thread has a low priority, and may fall behind for a while. */
const MEDIA_RESERVE = 32;
/** A cap holds the real rate below the one asked for, so little more than the cap is needed. */
const MAX_BEYOND_CAP = 1024;
const BATCH_SIZE = 12;
const SLICE_US = 500;

/** A turn, encoded and ready to send. */
export interface PreparedRequest {
  readonly conversation: Conversation;
  readonly turn: Turn;
  readonly replica: number;
  /** An error when the back end could not encode this turn. */
  readonly request: OutgoingRequest | TransportError;
  readonly bytes: number;
  readonly checksum: number;
  readonly media?: MediaCounts;
}

/** Prefetch progress through this worker's measured (sign 1) or warm-up (sign -1) conversations. */
interface Cursor {
  /** The ordinal of the next one to build. */
  next: number;
  ahead: number;
  readonly end: number;
  readonly sign: 1 | -1;
}

type Unencoded = Pick<PreparedRequest, 'conversation' | 'turn' | 'replica'>;

function notBuilt(unencoded: Unencoded, reason: string): PreparedRequest {
  const request = new TransportError('client-error', `Encoding failed: ${reason}`);
  return { ...unencoded, request, bytes: 0, checksum: 0 };
}

async function buildWithMedia(
  encoder: MediaEncoder,
  unencoded: Unencoded,
): Promise<PreparedRequest> {
  const encoded = await encoder.encode({ turn: unencoded.turn, replica: unencoded.replica });
  if (typeof encoded === 'string') return notBuilt(unencoded, encoded);
  return { ...unencoded, ...encoded, bytes: encoded.request.body?.length ?? 0 };
}

/** Builds requests, and keeps a sliding window of first turns ready to send. */
export class RequestPrefetcher {
  private readonly ready = new Map<number, PreparedRequest | Promise<PreparedRequest>>();
  /** Requests that wait for a dataset's row. These promises never reject. */
  private readonly building = new Set<Promise<unknown>>();
  private readonly measured: Cursor;
  private readonly warmup: Cursor;
  private readonly stride: number;
  private window: number;
  private windowBytes = WINDOW_BYTES;
  private bytes = 0;

  constructor(
    private readonly task: WorkerTask,
    private readonly backend: Backend,
    private readonly workload: Workload,
    private readonly mediaEncoder: MediaEncoder | null = null,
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
    const reserve = mediaEncoder === null ? 0 : MEDIA_RESERVE;
    this.window = Math.max(MIN_WINDOW, Math.min(arrivals, capped)) + reserve;
  }

  /** Fills the window before the load, with room for all of a closed loop's first requests. */
  async fill(): Promise<void> {
    const { kind, maxConcurrency } = this.task.plan.load;
    const steadyWindow = this.window;
    if (kind === 'closed') {
      this.window += shareOf(maxConcurrency ?? 0, { index: 0, count: this.stride });
      if (this.mediaEncoder !== null) this.windowBytes = FIRST_MEDIA_BYTES / this.task.workers;
    }
    while (this.buildOne(this.warmup) || this.buildOne(this.measured)) {
      // A request's bytes count towards the window only once it is built.
      const most = this.mediaEncoder === null ? MIN_WINDOW : MAX_ENCODING;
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
  takeFirst(index: number): PreparedRequest | Promise<PreparedRequest> {
    const cursor = index < 0 ? this.warmup : this.measured;
    const prepared = this.ready.get(index);
    if (prepared === undefined) {
      cursor.next = Math.max(cursor.next, ordinal(index) + this.stride);
      return this.buildFirst(index);
    }
    this.ready.delete(index);
    cursor.ahead--;
    if (!(prepared instanceof Promise)) this.bytes -= prepared.bytes;
    return prepared;
  }

  build(
    conversation: Conversation,
    index: number,
    replies: readonly (Message | undefined)[],
  ): PreparedRequest | Promise<PreparedRequest> {
    const { plan, secrets } = this.task;
    const { endpoints, requestIdHeader } = plan.target;
    let turn = conversation.turn(index, replies);
    if (requestIdHeader !== null) {
      const id = `${turn.conversation}-${turn.turn}`;
      turn = { ...turn, headers: { ...turn.headers, [requestIdHeader]: id } };
    }

    const replica = replicaOf(turn.conversation, endpoints.length);
    if (this.mediaEncoder !== null && hasMedia(turn)) {
      return buildWithMedia(this.mediaEncoder, { conversation, turn, replica });
    }
    try {
      const wire = encodeTurn(this.backend, endpoints[replica] as Endpoint, turn);
      const request = addSecrets(wire, secrets, this.backend);
      const bytes = (request.body?.length ?? 0) + request.path.length;
      const checksum = crc32(request.body ?? wire.path);
      return { conversation, turn, replica, request, bytes, checksum };
    } catch (error) {
      return notBuilt({ conversation, turn, replica }, errorMessage(error));
    }
  }

  private buildFirst(index: number): PreparedRequest | Promise<PreparedRequest> {
    const conversation = this.workload.conversation(index);
    if (!(conversation instanceof Promise)) return this.build(conversation, 0, []);
    return conversation.then((loaded) => this.build(loaded, 0, []));
  }

  private buildOne(cursor: Cursor): boolean {
    if (cursor.ahead >= this.window || cursor.next >= cursor.end) return false;
    if (this.bytes >= this.windowBytes && cursor.ahead > 0) return false;
    if (this.mediaEncoder !== null && this.building.size >= MAX_ENCODING) return false;
    const index = cursor.sign === 1 ? cursor.next : -cursor.next - 1;
    cursor.next += this.stride;
    cursor.ahead++;

    const keep = (prepared: PreparedRequest): void => {
      this.ready.set(index, prepared);
      this.bytes += prepared.bytes;
    };
    // The window may reach past a trace's end. A failure counts only if the request is then taken.
    try {
      const prepared = this.buildFirst(index);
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
