import { closeSync, openSync, readSync } from 'node:fs';
import { performance } from 'node:perf_hooks';
import { nowUs } from '../core/clock.js';

const BEAT_MS = 10;
/** Timers are good to about a millisecond. A beat later than this means that the thread stood. */
const OVERDUE_US = (BEAT_MS + 2) * 1000;

/** Linux counts the time that a thread was ready to run but had no core. */
class RunQueueClock {
  private readonly text = Buffer.alloc(96);
  private file: number | null = null;

  constructor() {
    try {
      this.file = openSync('/proc/thread-self/schedstat', 'r');
    } catch {
      // Elsewhere, only a late beat shows a wait for a core.
    }
  }

  totalUs(): number {
    if (this.file === null) return 0;
    const length = readSync(this.file, this.text, 0, this.text.length, 0);
    return Number(this.text.toString('latin1', 0, length).split(' ')[1]) / 1000 || 0;
  }

  close(): void {
    if (this.file !== null) closeSync(this.file);
    this.file = null;
  }
}

/**
 * Bounds how long bytes can have lain in a socket before this thread read them.
 *
 * An event loop sleeps only when no socket has bytes, so nothing read since it woke had arrived
 * before then. A loop that never sleeps still empties every socket once a turn. Time without a
 * core looks like sleep, so a heartbeat and the kernel's run-queue clock add it back.
 */
class LoopWatch {
  /** Everything that arrived before this instant has been read. */
  private emptyUs = nowUs();
  private awakeUs = nowUs();
  private turnUs = 0;
  private idleMs = performance.nodeTiming.idleTime;
  private beatUs = Number.POSITIVE_INFINITY;
  private withoutCoreUs = 0;

  /** The bound for a read that is stamped `atUs`, which must be now. */
  waitUs(atUs: number): number {
    const idleMs = performance.nodeTiming.idleTime;
    if (idleMs !== this.idleMs) {
      const stood = atUs - this.beatUs > OVERDUE_US;
      this.emptyUs = this.awakeUs + (stood ? 0 : (idleMs - this.idleMs) * 1000);
      this.idleMs = idleMs;
    }
    this.awakeUs = atUs;
    return Math.max(0, atUs - this.emptyUs) + this.withoutCoreUs;
  }

  /** To be called from `setImmediate`, at most once a turn: the loop has polled since the last. */
  turned(atUs: number): void {
    this.waitUs(atUs);
    this.emptyUs = Math.max(this.emptyUs, this.turnUs);
    this.turnUs = atUs;
  }

  /** Starts the heartbeat, which reports how late each beat is. Returns what stops it. */
  start(onBeat: (lateUs: number) => void): () => void {
    const runQueue = new RunQueueClock();
    let queuedUs = runQueue.totalUs();
    this.beatUs = nowUs();
    this.waitUs(this.beatUs);
    this.emptyUs = this.beatUs;

    const timer = setInterval(() => {
      const atUs = nowUs();
      this.waitUs(atUs);
      const totalUs = runQueue.totalUs();
      this.withoutCoreUs = totalUs - queuedUs;
      queuedUs = totalUs;
      const lateUs = Math.max(0, atUs - this.beatUs - BEAT_MS * 1000);
      this.beatUs = atUs;
      onBeat(lateUs);
    }, BEAT_MS);

    return () => {
      clearInterval(timer);
      runQueue.close();
      this.beatUs = Number.POSITIVE_INFINITY;
      this.withoutCoreUs = 0;
    };
  }
}

/** One for each thread, as there is one event loop. */
export const loopWatch = new LoopWatch();
