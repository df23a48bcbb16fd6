import TinyQueue from 'tinyqueue';
import { nowUs } from '../core/clock.js';

export interface TimerEntry {
  /** Must not change between `set` and `fire`. */
  readonly dueUs: number;
  fire(): void;
}

export interface Timer {
  /** Fires the entry once: never early, never during this call, and in order of due time. */
  set(entry: TimerEntry): void;
}

/** Firing yields to the event loop this often, so that arrival timestamps stay accurate. */
const SLICE_US = 250;
const MAX_TIMEOUT_MS = 2 ** 31 - 1;

/** One system timer for every stream, over a binary heap. */
export class SharedTimer implements Timer {
  private readonly heap = new TinyQueue<TimerEntry>([], (left, right) => left.dueUs - right.dueUs);
  private timeout: NodeJS.Timeout | undefined;
  /** When the heap is next polled; minus infinity while a poll is running or queued. */
  private armedForUs = Number.POSITIVE_INFINITY;

  set(entry: TimerEntry): void {
    this.heap.push(entry);
    if (entry.dueUs < this.armedForUs) this.arm(entry.dueUs);
  }

  private arm(dueUs: number): void {
    clearTimeout(this.timeout);
    const waitMs = Math.ceil((dueUs - nowUs()) / 1000);
    if (waitMs > 0) {
      this.armedForUs = dueUs;
      this.timeout = setTimeout(this.fireDue, Math.min(waitMs, MAX_TIMEOUT_MS)).unref();
    } else {
      this.armedForUs = Number.NEGATIVE_INFINITY;
      setImmediate(this.fireDue);
    }
  }

  private readonly fireDue = (): void => {
    this.armedForUs = Number.NEGATIVE_INFINITY;
    const untilUs = nowUs() + SLICE_US;
    for (let first = this.heap.peek(); first !== undefined; first = this.heap.peek()) {
      const atUs = nowUs();
      if (first.dueUs > atUs || atUs > untilUs) {
        this.arm(first.dueUs);
        return;
      }
      this.heap.pop();
      first.fire();
    }
    this.armedForUs = Number.POSITIVE_INFINITY;
  };
}
