import type { Stamp } from '../../core/transport.js';
import type { EventRun } from './token-events.js';

/** Events that arrived at most this far apart count as simultaneous. */
const RESOLUTION_US = 2000;
const RESOLUTION_SHARE_OF_GAP = 0.25;

/** The arrival times of one reply's token events. */
export class EventTimes {
  /** Each event has the time of the read that completed it. */
  readonly atUs: number[] = [];
  /** The number of reads that delivered token events. */
  reads = 0;
  /** Each event's choice, once a reply with several has ended. */
  choices: number[] | null = null;
  /** Flat pairs: the index of an event that shared a late read with the next, and its window. */
  private shared: number[] | null = null;

  add({ atUs, windowUs }: Pick<Stamp, 'atUs' | 'windowUs'>): void {
    const count = this.atUs.length;
    if (count === 0 || atUs !== this.atUs[count - 1]) {
      this.reads++;
    } else if (windowUs > RESOLUTION_US) {
      this.shared ??= [];
      this.shared.push(count - 1, windowUs);
    }
    this.atUs.push(atUs);
  }

  /** The times of these runs' events alone. */
  select(runs: readonly EventRun[], hasChoices: boolean): EventTimes {
    const windowsUs = new Map<number | undefined, number | undefined>();
    const shared = this.shared ?? [];
    for (let at = 0; at < shared.length; at += 2) {
      windowsUs.set(this.atUs[shared[at] as number], shared[at + 1]);
    }

    const selected = new EventTimes();
    if (hasChoices) selected.choices = [];
    for (const { start, events, choice } of runs) {
      for (const atUs of this.atUs.slice(start, start + events)) {
        selected.add({ atUs, windowUs: windowsUs.get(atUs) ?? 0 });
        selected.choices?.push(choice);
      }
    }
    return selected;
  }

  /** NaN before the second event. */
  get meanGapUs(): number {
    const gaps = this.atUs.length - 1;
    return ((this.atUs[gaps] as number) - (this.atUs[0] as number)) / gaps;
  }

  /**
   * Indexes of the events whose arrival time is unknown. Events that share a read were either sent
   * together or merged by a late read. Only a read window that is short relative to the mean gap
   * rules out the latter.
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
