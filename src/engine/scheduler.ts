import { nowUs } from '../core/clock.js';
import type { Load } from '../core/plan.js';
import type { Stop } from '../core/run-data.js';
import { DONE, OUTCOMES, SLOTS } from '../core/worker-messages.js';
import { formatNumber, formatShare } from '../io/text.js';
import type { HostSettings } from './host-settings.js';
import { LiveCounters } from './live-counters.js';
import type { AdmissionController } from './schedule/admission.js';
import { workerOf } from './schedule/shards.js';
import type { WorkerPool, WorkerPoolListener } from './worker-pool.js';

/**
 * A request goes to its worker up to this long before it is due, with its deadline. A pause of the
 * main thread then delays no arrival, and one message carries many requests.
 */
const HORIZON_US = 50_000;
/** The scheduler wakes when the next request is this near. */
const LEAST_LEAD_US = 30_000;
const LONGEST_SLEEP_US = 100_000;
const FEW_SLOTS_SHARE = 0.2;
/** How long open requests may go on after an interrupt or a fault. */
const SHORT_DRAIN_US = 2_000_000;

/** Drives the gate against the clock, on the main thread. It never parses, prints or writes. */
export class Scheduler implements WorkerPoolListener {
  readonly scoreboard = new LiveCounters();
  stop: Stop | null = null;
  private readonly gate: AdmissionController;
  private readonly crew: WorkerPool;
  private readonly load: Load;
  private readonly host: HostSettings;
  private readonly zeroUs: number;
  private stopDrainEndUs = Number.POSITIVE_INFINITY;
  private timer: NodeJS.Timeout | undefined;
  private onEnd: (() => void) | null = null;

  constructor(
    gate: AdmissionController,
    crew: WorkerPool,
    load: Load,
    host: HostSettings,
    zeroUs: number,
  ) {
    this.gate = gate;
    this.crew = crew;
    this.load = load;
    this.host = host;
    this.zeroUs = zeroUs;
  }

  /** The run's time, which is negative during the warm-up. */
  get atUs(): number {
    return nowUs() - this.zeroUs;
  }

  /** Resolves when nothing is left to send or wait for, or the drain is over. */
  play(): Promise<void> {
    this.crew.listener = this;
    this.crew.tellAll({ kind: 'start', zeroUs: this.zeroUs });
    return new Promise((resolve) => {
      this.onEnd = resolve;
      this.tick();
    });
  }

  /** Sends no more, and gives what is open a short time to end. The first cause stands. */
  stopEarly(stop: Stop): void {
    if (this.stop !== null || this.onEnd === null) return;
    this.stop = stop;
    this.gate.stop(this.atUs);
    this.stopDrainEndUs = this.atUs + Math.min(SHORT_DRAIN_US, this.load.drainMs * 1000);
    setImmediate(this.tick);
  }

  onEndings(batch: readonly number[]): void {
    for (let at = 0; at < batch.length; at += DONE.size) {
      const conversation = batch[at + DONE.conversation] as number;
      this.gate.release({
        conversation,
        turn: batch[at + DONE.turn] as number,
        turns: batch[at + DONE.turns] as number,
        succeeded: OUTCOMES[batch[at + DONE.outcome] as number] === 'succeeded',
        endUs: batch[at + DONE.endUs] as number,
        thinkUs: batch[at + DONE.thinkUs] as number,
      });
      if (conversation >= 0) this.scoreboard.add(batch, at);
    }
    this.checkErrorRate();
    this.tick();
  }

  onFailure(text: string): void {
    this.scoreboard.lastError = text;
  }

  onLoss(message: string): void {
    this.stopEarly({ cause: 'broke', message });
    this.stop = { cause: 'broke', message };
  }

  private checkErrorRate(): void {
    const { maxErrorRate } = this.load;
    const { started } = this.gate;
    if (maxErrorRate === null || !this.scoreboard.hasFailedAtRate(maxErrorRate, started)) return;
    const share = `${formatNumber(this.scoreboard.failed)} of ${formatNumber(started)}`;
    const message = `${share} requests failed, which reached --max-error-rate ${formatShare(maxErrorRate)}.`;
    this.stopEarly({ cause: 'error-rate', message });
  }

  private readonly tick = (): void => {
    if (this.onEnd === null) return;
    clearTimeout(this.timer);
    const veto = this.host.veto?.();
    if (veto) this.stopEarly(veto);

    const { gate, atUs } = this;
    this.handOut(atUs);
    const arrivalsEndUs = gate.arrivalsEndUs(atUs) ?? Number.POSITIVE_INFINITY;
    const drainEndUs = Math.min(this.stopDrainEndUs, arrivalsEndUs + this.load.drainMs * 1000);
    if (gate.isIdle(atUs) || atUs >= drainEndUs) {
      gate.stop(atUs);
      this.onEnd();
      this.onEnd = null;
      return;
    }

    const waitUs = Math.min(gate.nextDeadlineUs(atUs, LEAST_LEAD_US), drainEndUs) - atUs;
    const waitMs = Math.ceil(Math.min(waitUs, LONGEST_SLEEP_US) / 1000);
    this.timer = setTimeout(this.tick, Math.max(1, waitMs));
  };

  /** One message to each worker, in the order of `FIRE`, with everything within the horizon. */
  private handOut(atUs: number): void {
    const { gate, crew } = this;
    const batches: number[][] = [];
    const horizonUs = atUs + HORIZON_US;
    for (let next = gate.admit(atUs, horizonUs); next; next = gate.admit(atUs, horizonUs)) {
      const worker = workerOf(next.conversation, this.host.shard, crew.size);
      batches[worker] ??= [];
      batches[worker].push(next.conversation, next.turn, next.turns, next.dueUs, next.clearedUs);
    }

    const free = gate.freeShare;
    const level = free === 0 ? SLOTS.full : free < FEW_SLOTS_SHARE ? SLOTS.few : SLOTS.plenty;
    Atomics.store(crew.slots, 0, level);
    batches.forEach((batch, worker) => {
      crew.tell(worker, batch);
    });
  }
}
