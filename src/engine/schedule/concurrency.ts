/** Limits and counts the requests that are open at one time. */

/** Starts and ends that are reported up to this late still affect the count. */
const OPEN_HISTORY_US = 1_000_000;

interface Concurrency {
  readonly open: number;
  readonly peakOpen: number;
}

/**
 * Counts open requests from their start and end times. The scheduler's own count would be too high,
 * because it dispatches requests early and receives completions late.
 */
export class ConcurrencyLog {
  private startsUs: number[] = [];
  private endsUs: number[] = [];
  private settled: Concurrency = { open: 0, peakOpen: 0 };

  start(atUs: number): void {
    this.startsUs.push(atUs);
  }

  end(atUs: number): void {
    this.endsUs.push(atUs);
  }

  /** The count at `atUs`, and the peak up to then. `atUs` must not decrease between calls. */
  at(atUs: number): Concurrency {
    const starts = Float64Array.from(this.startsUs).sort();
    const ends = Float64Array.from(this.endsUs).sort();
    let { open, peakOpen } = this.settled;
    let [started, ended] = [0, 0];

    const advance = (untilUs: number): Concurrency => {
      for (; (starts[started] ?? Number.NaN) <= untilUs; started++) {
        for (; (ends[ended] ?? Number.NaN) <= (starts[started] as number); ended++) open--;
        peakOpen = Math.max(peakOpen, ++open);
      }
      for (; (ends[ended] ?? Number.NaN) <= untilUs; ended++) open--;
      return { open, peakOpen };
    };

    this.settled = advance(atUs - OPEN_HISTORY_US);
    this.startsUs = Array.from(starts.subarray(started));
    this.endsUs = Array.from(ends.subarray(ended));
    return advance(atUs);
  }
}

/** A counting semaphore that records when each free slot was released. */
export class Slots {
  private readonly freedUs: Float64Array;
  private oldest = 0;
  private free = 0;
  private used = 0;
  private limit = 0;

  constructor(maxLimit: number) {
    this.freedUs = new Float64Array(Math.max(1, maxLimit));
  }

  get hasRoom(): boolean {
    return this.free > 0;
  }

  get freeShare(): number {
    return this.free / Math.max(1, this.limit);
  }

  /** Lowering the limit cancels nothing: it takes effect as slots are released. */
  setLimit(limit: number, atUs: number): void {
    this.limit = limit;
    this.free = Math.max(0, Math.min(this.free, limit - this.used));
    while (this.used + this.free < limit) this.add(atUs);
  }

  /** Acquires the slot that has been free longest, and returns the time of its release. */
  acquire(): number {
    const freedUs = this.freedUs[this.oldest] as number;
    this.oldest = (this.oldest + 1) % this.freedUs.length;
    this.free--;
    this.used++;
    return freedUs;
  }

  release(atUs: number): void {
    this.used--;
    if (this.used + this.free < this.limit) this.add(atUs);
  }

  private add(atUs: number): void {
    this.freedUs[(this.oldest + this.free++) % this.freedUs.length] = atUs;
  }
}
