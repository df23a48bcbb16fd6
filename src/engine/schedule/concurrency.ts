/** Instants that come this late can still change the count. */
const OPEN_HISTORY_US = 1_000_000;

export interface Concurrency {
  readonly open: number;
  readonly peakOpen: number;
}

/**
 * Counts open requests by the instants at which they began and ended. The scheduler's own count
 * would be too high, since it hands requests out early and hears of endings late.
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

  /** The count at an instant, and its peak until then. Later calls must give later instants. */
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
