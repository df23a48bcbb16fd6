import { nowUs } from '../core/clock.js';
import { DONE, OUTCOMES } from '../core/messages.js';
import type { Load } from '../core/plan.js';
import type { Stop } from '../core/run-data.js';
import { formatNumber, formatShare } from '../core/text.js';
import type { Gate } from '../schedule/gate.js';
import { workerOf } from '../schedule/stripes.js';
import type { Crew, CrewListener } from './crew.js';
import type { HostSettings } from './host-settings.js';
import { Scoreboard } from './scoreboard.js';

/** Timers are good only to a millisecond or two, so a deadline this near is met by a timed wait. */
const EXACT_WAIT_US = 6000;
const TIMER_MARGIN_US = 3000;
const LONGEST_SLEEP_US = 100_000;
/** From this rate on, requests leave in batches: a wake-up for each would cost more than its send. */
const BATCHING_RATE = 1000;
const BATCH_US = 1000;
const NEVER_RUNG = new Int32Array(new SharedArrayBuffer(4));
/** How long open requests may go on after an interrupt or a fault. */
const SHORT_DRAIN_US = 2_000_000;

/** Drives the gate against the clock, on the main thread. It never parses, prints or writes. */
export class Scheduler implements CrewListener {
  readonly scoreboard = new Scoreboard();
  stop: Stop | null = null;
  private readonly gate: Gate;
  private readonly crew: Crew;
  private readonly load: Load;
  private readonly host: HostSettings;
  private readonly zeroUs: number;
  readonly isBatching: boolean;
  private stopDrainEndUs = Number.POSITIVE_INFINITY;
  private timer: NodeJS.Timeout | undefined;
  private isTickSet = false;
  private onEnd: (() => void) | null = null;

  constructor(gate: Gate, crew: Crew, load: Load, host: HostSettings, zeroUs: number) {
    this.gate = gate;
    this.crew = crew;
    this.load = load;
    this.host = host;
    this.zeroUs = zeroUs;
    this.isBatching = (load.rate ?? 0) / host.shard.count >= BATCHING_RATE;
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
      this.tickSoon();
    });
  }

  /** Sends no more, and gives what is open a short time to end. The first cause stands. */
  stopEarly(stop: Stop): void {
    if (this.stop !== null || this.onEnd === null) return;
    this.stop = stop;
    this.gate.stop(this.atUs);
    this.stopDrainEndUs = this.atUs + Math.min(SHORT_DRAIN_US, this.load.drainMs * 1000);
    this.tickSoon();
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
    this.tickSoon();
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

  private tickSoon(): void {
    if (this.isTickSet) return;
    this.isTickSet = true;
    setImmediate(this.tick);
  }

  private readonly tick = (): void => {
    if (this.onEnd === null) return;
    clearTimeout(this.timer);
    // The bell is read before the ports are, or a ring between the two would be missed.
    const rings = Atomics.load(this.crew.bell, 0);
    this.crew.poll();
    this.sendDue();

    const atUs = this.atUs;
    const arrivalsEndUs = this.gate.arrivalsEndUs(atUs) ?? Number.POSITIVE_INFINITY;
    const drainEndUs = Math.min(this.stopDrainEndUs, arrivalsEndUs + this.load.drainMs * 1000);
    if (this.gate.isIdle(atUs) || atUs >= drainEndUs) {
      this.gate.stop(atUs);
      this.onEnd();
      this.onEnd = null;
      return;
    }

    const waitUs = Math.min(this.gate.nextDeadlineUs(atUs), drainEndUs) - atUs;
    this.isTickSet = waitUs <= EXACT_WAIT_US;
    if (this.isTickSet) {
      this.block(waitUs, rings);
      this.sendDue();
      setImmediate(this.tick);
    } else {
      this.timer = setTimeout(
        this.onTimer,
        (Math.min(waitUs, LONGEST_SLEEP_US) - TIMER_MARGIN_US) / 1000,
      );
    }
  };

  /** An ending cuts the wait short only if it can let a request through. */
  private block(waitUs: number, rings: number): void {
    const { bell } = this.crew;
    if (this.isBatching) Atomics.wait(NEVER_RUNG, 0, 0, BATCH_US / 1000);
    else if (this.gate.awaitsEndings) Atomics.wait(bell, 0, rings, waitUs / 1000);
    else Atomics.wait(NEVER_RUNG, 0, 0, waitUs / 1000);
    if (Atomics.load(bell, 0) !== rings) this.crew.poll();
  }

  private readonly onTimer = (): void => this.tickSoon();

  /** One message to each worker, in the order of `FIRE`, with everything that is due. */
  private sendDue(): void {
    const veto = this.host.veto?.();
    if (veto) this.stopEarly(veto);

    const atUs = this.atUs;
    const batches: number[][] = [];
    for (let next = this.gate.admit(atUs); next !== null; next = this.gate.admit(atUs)) {
      const worker = workerOf(next.conversation, this.host.shard, this.crew.size);
      batches[worker] ??= [];
      batches[worker].push(next.conversation, next.turn, next.turns, next.dueUs, next.clearedUs);
    }
    batches.forEach((batch, worker) => {
      this.crew.tell(worker, batch);
    });
  }
}
