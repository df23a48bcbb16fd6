import { crc32 } from 'node:zlib';
import type { Backend } from '../src/core/backend.js';
import { nowUs } from '../src/core/clock.js';
import { errorMessage } from '../src/core/errors.js';
import type { Endpoint } from '../src/core/plan.js';
import { type OutgoingRequest, TransportError } from '../src/core/transport.js';
import type { Turn } from '../src/core/turn.js';
import type { WorkerTask } from '../src/core/worker-messages.js';
import type { Conversation, Workload } from '../src/core/workload.js';
import { addSecrets, encodeTurn } from '../src/engine/exchange/request.js';
import { ordinal, replicaOf, shareOf } from '../src/engine/schedule/shards.js';

const WINDOW_BYTES = 64 * 1024 * 1024;
const WINDOW_SECONDS = 0.25;
const LEAST_WINDOW = 32;
const BATCH = 12;
const SLICE_US = 500;

/** A turn as finished bytes. */
export interface PreparedRequest {
  readonly conversation: Conversation;
  readonly turn: Turn;
  readonly replica: number;
  /** An error when the back end could not encode this turn. */
  readonly request: OutgoingRequest | TransportError;
  readonly bytes: number;
  readonly checksum: number;
}

/** This worker's conversations in one direction: the measured ones, or the warm-up's. */
interface Lane {
  /** The ordinal of the next one to build. */
  next: number;
  ahead: number;
  readonly end: number;
  readonly sign: 1 | -1;
}

/** Builds requests, and keeps a window of first turns ready that moves as they are taken. */
export class RequestPrefetcher {
  private readonly task: WorkerTask;
  private readonly backend: Backend;
  private readonly workload: Workload;
  private readonly ready = new Map<number, PreparedRequest | Promise<PreparedRequest>>();
  private readonly measured: Lane;
  private readonly warmup: Lane;
  private readonly stride: number;
  private window: number;
  private bytes = 0;

  constructor(task: WorkerTask, backend: Backend, workload: Workload) {
    const { load } = task.plan;
    this.task = task;
    this.backend = backend;
    this.workload = workload;
    this.stride = task.shard.count * task.workers;

    const first = task.index * task.shard.count + task.shard.index;
    const forever = Number.POSITIVE_INFINITY;
    this.measured = { next: first, ahead: 0, end: load.requests ?? forever, sign: 1 };
    this.warmup = { next: first, ahead: 0, end: load.warmupMs > 0 ? forever : 0, sign: -1 };
    this.window = Math.max(LEAST_WINDOW, ((load.rate ?? 0) * WINDOW_SECONDS) / this.stride);
  }

  /** Fills the window before the load, with room for all of a closed loop's first requests. */
  async fill(): Promise<void> {
    const { kind, maxConcurrency } = this.task.plan.load;
    const usual = this.window;
    if (kind === 'closed') {
      this.window += shareOf(maxConcurrency ?? 0, { index: 0, count: this.stride });
    }
    while (this.buildOne(this.warmup) || this.buildOne(this.measured)) {
      if (this.ready.size % LEAST_WINDOW === 0) await Promise.allSettled(this.ready.values());
    }
    await Promise.allSettled(this.ready.values());
    this.window = usual;
  }

  /** Builds for a slice of time that is too short to disturb a timestamp. */
  topUp(): void {
    // Several at a time, which finds the code and the bank of words still in the CPU's cache.
    if (this.measured.ahead > this.window - BATCH && this.warmup.end === 0) return;
    const untilUs = nowUs() + SLICE_US;
    while ((this.buildOne(this.warmup) || this.buildOne(this.measured)) && nowUs() < untilUs);
  }

  /** A conversation's first turn. One that is not ready is built now, and shows as send lag. */
  takeFirst(index: number): PreparedRequest | Promise<PreparedRequest> {
    const lane = index < 0 ? this.warmup : this.measured;
    const body = this.ready.get(index);
    if (body === undefined) {
      lane.next = Math.max(lane.next, ordinal(index) + this.stride);
      return this.buildFirst(index);
    }
    this.ready.delete(index);
    lane.ahead--;
    if (!(body instanceof Promise)) this.bytes -= body.bytes;
    return body;
  }

  build(conversation: Conversation, number: number, replies: readonly string[]): PreparedRequest {
    const { plan, secrets } = this.task;
    const { endpoints, requestIdHeader } = plan.target;
    let turn = conversation.turn(number, replies);
    if (requestIdHeader !== null) {
      const id = `${turn.conversation}-${turn.turn}`;
      turn = { ...turn, headers: { ...turn.headers, [requestIdHeader]: id } };
    }

    const replica = replicaOf(turn.conversation, endpoints.length);
    try {
      const wire = encodeTurn(this.backend, endpoints[replica] as Endpoint, turn);
      const request = addSecrets(wire, secrets, this.backend);
      const bytes = (request.body?.length ?? 0) + request.path.length;
      const checksum = crc32(request.body ?? wire.path);
      return { conversation, turn, replica, request, bytes, checksum };
    } catch (error) {
      const request = new TransportError('client-error', `Encoding failed: ${errorMessage(error)}`);
      return { conversation, turn, replica, request, bytes: 0, checksum: 0 };
    }
  }

  private buildFirst(index: number): PreparedRequest | Promise<PreparedRequest> {
    const conversation = this.workload.conversation(index);
    if (!(conversation instanceof Promise)) return this.build(conversation, 0, []);
    return conversation.then((read) => this.build(read, 0, []));
  }

  private buildOne(lane: Lane): boolean {
    if (lane.ahead >= this.window || lane.next >= lane.end) return false;
    if (this.bytes >= WINDOW_BYTES && lane.ahead > 0) return false;
    const index = lane.sign === 1 ? lane.next : -lane.next - 1;
    lane.next += this.stride;
    lane.ahead++;

    const keep = (body: PreparedRequest): void => {
      this.ready.set(index, body);
      this.bytes += body.bytes;
    };
    // The window may reach past a trace's end. A failure counts only if the request is then taken.
    try {
      const body = this.buildFirst(index);
      if (body instanceof Promise) {
        this.ready.set(index, body);
        body.then((built) => this.ready.has(index) && keep(built)).catch(() => {});
      } else {
        keep(body);
      }
    } catch {
      // It is built again when it is taken.
    }
    return true;
  }
}
