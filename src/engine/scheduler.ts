import { nowUs } from '../core/clock.js';
import type { Load, Shard } from '../core/plan.js';
import type { Stop } from '../core/run-data.js';
import { COMPLETION, OUTCOMES, SLOTS } from '../core/worker-messages.js';
import { formatNumber, formatShare } from '../io/text.js';
import type { LiveCounters } from './live-counters.js';
import type { AdmissionController } from './schedule/admission.js';
import { workerOf } from './schedule/shards.js';
import type { WorkerPool, WorkerPoolListener } from './worker-pool.js';

/**
 * A request is dispatched to its worker up to this long before it is due, with its deadline. A
 * pause of the main thread then delays no arrival, and one message carries many requests.
 */
const HORIZON_US = 50_000;
/** The scheduler wakes this long before the next request is due. */
const MIN_LEAD_US = 30_000;
const MAX_SLEEP_US = 100_000;
const FEW_SLOTS_SHARE = 0.2;
/** How long open requests may continue after an interrupt or an error. */
const SHORT_DRAIN_US = 2_000_000;
/** Time for a worker to report a request that has reached its deadline. */
const DEADLINE_GRACE_US = 5_000_000;

/** How this host runs its shard. These settings do not affect the requests that are sent. */
export interface HostSettings {
  readonly workers: number;
  readonly shard: Shard;
  /**
   * Called once the workers are ready. Resolves to the `nowUs` time at which the load, including
   * any warm-up, starts. Without a barrier the load starts immediately.
   */
  readonly barrier?: () => Promise<number>;
  /** True when the start time was fixed in advance, so nothing may delay the call to `barrier`. */
  readonly isStartFixed?: boolean;
  /** Checked before each dispatch, so that a host that was frozen stops without a late burst. */
  readonly veto?: () => Stop | null;
}

/** Drives admission control in real time, on the main thread. It does no parsing or file I/O. */
export class Scheduler implements WorkerPoolListener {
  stop: Stop | null = null;
  /** When open requests are cancelled. It is set when sending stops. */
  private cancelUs = Number.POSITIVE_INFINITY;
  private timer: NodeJS.Timeout | undefined;
  private onEnd: (() => void) | null = null;

  constructor(
    private readonly admission: AdmissionController,
    private readonly pool: WorkerPool,
    private readonly load: Load,
    private readonly host: HostSettings,
    private readonly zeroUs: number,
    readonly counters: LiveCounters,
  ) {}

  /** Time since the start of measurement; negative during the warm-up. */
  get atUs(): number {
    return nowUs() - this.zeroUs;
  }

  /** Resolves when nothing is left to send or wait for, or the drain is over. */
  run(): Promise<void> {
    this.pool.listener = this;
    this.pool.broadcast({ kind: 'start', zeroUs: this.zeroUs });
    return new Promise((resolve) => {
      this.onEnd = resolve;
      this.tick();
    });
  }

  /** Stops sending, and gives open requests a short time to complete. The first cause is kept. */
  stopEarly(stop: Stop): void {
    if (this.stop !== null || this.onEnd === null) return;
    this.stop = stop;
    this.stopSending(this.atUs, Math.min(SHORT_DRAIN_US, this.load.drainMs * 1000));
    setImmediate(this.tick);
  }

  onCompletions(batch: readonly number[]): void {
    for (let at = 0; at < batch.length; at += COMPLETION.size) {
      const conversation = batch[at + COMPLETION.conversation] as number;
      this.admission.release({
        conversation,
        turn: batch[at + COMPLETION.turn] as number,
        succeeded: OUTCOMES[batch[at + COMPLETION.outcome] as number] === 'succeeded',
        endUs: batch[at + COMPLETION.endUs] as number,
      });
      if (conversation >= 0) this.counters.add(batch, at);
    }
    this.checkErrorRate();
    this.tick();
  }

  onFailure(text: string): void {
    this.counters.lastError = text;
  }

  onWorkerLost(message: string): void {
    this.stopEarly({ cause: 'broke', message });
    this.stop = { cause: 'broke', message };
  }

  private stopSending(atUs: number, waitUs: number): void {
    this.admission.stop(atUs);
    this.cancelUs = Math.min(this.cancelUs, atUs + waitUs);
  }

  /**
   * A request's deadline counts from its slot, so it falls after the end of a drain of the same
   * length. Such a drain, the default, lets open requests end by themselves: a hung one is then a
   * timeout, and not a cancellation without a cause.
   */
  private endDrain(atUs: number): void {
    const { drainMs, timeoutMs } = this.load;
    this.stopSending(atUs, drainMs === timeoutMs ? timeoutMs * 1000 + DEADLINE_GRACE_US : 0);
  }

  private checkErrorRate(): void {
    const { maxErrorRate } = this.load;
    const { started } = this.admission;
    if (maxErrorRate === null || !this.counters.hasFailedAtRate(maxErrorRate, started)) return;
    const share = `${formatNumber(this.counters.failed)} of ${formatNumber(started)}`;
    const message = `${share} requests failed, which reached --max-error-rate ${formatShare(maxErrorRate)}.`;
    this.stopEarly({ cause: 'error-rate', message });
  }

  private readonly tick = (): void => {
    if (this.onEnd === null) return;
    clearTimeout(this.timer);
    const veto = this.host.veto?.();
    if (veto) this.stopEarly(veto);

    const { admission, atUs } = this;
    this.dispatch(atUs);
    const arrivalsEndUs = admission.arrivalsEndUs(atUs) ?? Number.POSITIVE_INFINITY;
    const drainEndUs = arrivalsEndUs + this.load.drainMs * 1000;
    if (atUs >= drainEndUs) this.endDrain(atUs);
    if (admission.isIdle(atUs) || atUs >= this.cancelUs) {
      admission.stop(atUs);
      this.onEnd();
      this.onEnd = null;
      return;
    }

    const endUs = atUs < drainEndUs ? Math.min(drainEndUs, this.cancelUs) : this.cancelUs;
    const waitUs = Math.min(admission.nextDeadlineUs(atUs, MIN_LEAD_US), endUs) - atUs;
    const waitMs = Math.ceil(Math.min(waitUs, MAX_SLEEP_US) / 1000);
    this.timer = setTimeout(this.tick, Math.max(1, waitMs));
  };

  /** Sends each worker one batch, in the `DISPATCH` layout, of the requests due within the horizon. */
  private dispatch(atUs: number): void {
    const { admission, pool } = this;
    const batches: number[][] = [];
    const horizonUs = atUs + HORIZON_US;
    for (
      let next = admission.admit(atUs, horizonUs);
      next;
      next = admission.admit(atUs, horizonUs)
    ) {
      const worker = workerOf(next.conversation, this.host.shard, pool.size);
      batches[worker] ??= [];
      batches[worker].push(next.conversation, next.turn, next.turns, next.dueUs, next.clearedUs);
    }

    const free = admission.freeShare;
    const level = free === 0 ? SLOTS.full : free < FEW_SLOTS_SHARE ? SLOTS.few : SLOTS.plenty;
    Atomics.store(pool.slots, 0, level);
    batches.forEach((batch, worker) => {
      pool.post(worker, batch);
    });
  }
}
