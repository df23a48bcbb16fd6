import { nowUs } from '../core/clock.js';

export interface TimerEntry {
  /** Must not change between `set` and `ring`. */
  readonly dueUs: number;
  ring(): void;
}

export interface Timer {
  /** Rings the alarm once: never early, never during this call, and in order of due time. */
  set(alarm: TimerEntry): void;
}

/** The longest stretch of writing before sockets are read again, so that arrival stamps hold. */
const SLICE_US = 250;
const LONGEST_TIMEOUT_MS = 2 ** 31 - 1;

/** One system timer for every stream, over a binary heap. */
export class SharedTimer implements Timer {
  private readonly heap: TimerEntry[] = [];
  private timeout: NodeJS.Timeout | undefined;
  /** When the heap is next looked at; minus infinity while that is under way or imminent. */
  private armedForUs = Number.POSITIVE_INFINITY;

  set(alarm: TimerEntry): void {
    let at = this.heap.length;
    while (at > 0) {
      const parentAt = (at - 1) >> 1;
      const parent = this.heap[parentAt];
      if (parent === undefined || parent.dueUs <= alarm.dueUs) break;
      this.heap[at] = parent;
      at = parentAt;
    }
    this.heap[at] = alarm;
    if (alarm.dueUs < this.armedForUs) this.arm(alarm.dueUs);
  }

  private arm(dueUs: number): void {
    clearTimeout(this.timeout);
    const waitMs = Math.ceil((dueUs - nowUs()) / 1000);
    if (waitMs > 0) {
      this.armedForUs = dueUs;
      this.timeout = setTimeout(this.ringDue, Math.min(waitMs, LONGEST_TIMEOUT_MS)).unref();
    } else {
      this.armedForUs = Number.NEGATIVE_INFINITY;
      setImmediate(this.ringDue);
    }
  }

  private readonly ringDue = (): void => {
    this.armedForUs = Number.NEGATIVE_INFINITY;
    const untilUs = nowUs() + SLICE_US;
    for (let first = this.heap[0]; first !== undefined; first = this.heap[0]) {
      const atUs = nowUs();
      if (first.dueUs > atUs || atUs > untilUs) {
        this.arm(first.dueUs);
        return;
      }
      this.removeFirst();
      first.ring();
    }
    this.armedForUs = Number.POSITIVE_INFINITY;
  };

  private removeFirst(): void {
    const { heap } = this;
    const moved = heap.pop();
    if (moved === undefined || heap.length === 0) return;

    let at = 0;
    for (let childAt = 1; childAt < heap.length; childAt = at * 2 + 1) {
      if (childAt + 1 < heap.length && this.dueAt(childAt + 1) < this.dueAt(childAt)) childAt++;
      const child = heap[childAt];
      if (child === undefined || child.dueUs >= moved.dueUs) break;
      heap[at] = child;
      at = childAt;
    }
    heap[at] = moved;
  }

  private dueAt(at: number): number {
    return this.heap[at]?.dueUs ?? Number.POSITIVE_INFINITY;
  }
}
