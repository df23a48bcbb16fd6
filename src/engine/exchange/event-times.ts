import type { Stamp } from '../../core/transport.js';

/** Events that can have arrived no further apart than this are taken to have arrived together. */
const RESOLUTION_US = 2000;
const RESOLUTION_SHARE_OF_GAP = 0.25;

/** The arrival times of one reply's token events. */
export class EventTimes {
  /** Each event has the time of the read that completed it. */
  readonly atUs: number[] = [];
  /** The reads that brought them. */
  reads = 0;
  /** Pairs: an event that shared a late read with the next one, and that read's window. */
  private shared: number[] | null = null;

  add({ atUs, windowUs }: Stamp): void {
    const count = this.atUs.length;
    if (count === 0 || atUs !== this.atUs[count - 1]) {
      this.reads++;
    } else if (windowUs > RESOLUTION_US) {
      this.shared ??= [];
      this.shared.push(count - 1, windowUs);
    }
    this.atUs.push(atUs);
  }

  /** NaN before the second event. */
  get meanGapUs(): number {
    const gaps = this.atUs.length - 1;
    return ((this.atUs[gaps] as number) - (this.atUs[0] as number)) / gaps;
  }

  /**
   * The events without a time of their own, in order. Events that share a read were either sent
   * together or merged by a late read, and only a window that is short beside the stream's gaps
   * rules out the second.
   */
  untimed(): number[] {
    const { shared } = this;
    const events: number[] = [];
    if (shared === null) return events;
    const limitUs = this.meanGapUs * RESOLUTION_SHARE_OF_GAP;
    for (let at = 0; at < shared.length; at += 2) {
      if ((shared[at + 1] as number) > limitUs) events.push(shared[at] as number);
    }
    return events;
  }

  /** Each event's time, with NaN for the untimed ones. */
  timedUs(): readonly number[] {
    if (this.shared === null) return this.atUs;
    const timesUs = this.atUs.slice();
    for (const event of this.untimed()) timesUs[event] = Number.NaN;
    return timesUs;
  }
}
