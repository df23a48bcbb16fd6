import { nowUs } from '../../core/clock.js';
import { CLOCK_REALTIME, type Libc } from './libc.js';

/** Two clocks that were read further apart than this give no usable offset. */
const MAX_READING_US = 20;
const MAX_READINGS = 16;
/** A larger change of the offset is a step. NTP's slewing moves both clocks alike. */
const MIN_STEP_US = 25;
/** The kernel stamps a segment a little before the socket becomes readable. */
const EARLY_US = 1000;

/** Converts kernel timestamps, which are on the wall clock, to the monotonic clock. */
export class WallClock {
  private readonly timespec = new Uint32Array(new ArrayBuffer(16));
  /** Seconds are counted from here, so that a double keeps fractions of a microsecond. */
  private readonly originS = Math.floor(Date.now() / 1000);
  private offsetUs = Number.NaN;
  private previousOffsetUs = Number.NaN;
  /** When the latest step was noticed. */
  private steppedUs = Number.NEGATIVE_INFINITY;

  constructor(private readonly libc: Libc) {
    while (Number.isNaN(this.offsetUs)) this.synchronize();
    this.steppedUs = Number.NEGATIVE_INFINITY;
  }

  /** Measures the offset again. To be called before each batch of reads. Returns the time. */
  synchronize(): number {
    const { timespec } = this;
    for (let reading = 0; reading < MAX_READINGS; reading++) {
      const beforeUs = nowUs();
      this.libc.readClock(CLOCK_REALTIME, timespec);
      const afterUs = nowUs();
      if (afterUs - beforeUs > MAX_READING_US) continue;

      const wallUs = this.sinceOriginUs(timespec[0] as number, timespec[2] as number);
      const offsetUs = wallUs - (beforeUs + afterUs) / 2;
      if (Math.abs(offsetUs - this.offsetUs) < MIN_STEP_US) return afterUs;
      this.previousOffsetUs = this.offsetUs;
      this.offsetUs = offsetUs;
      this.steppedUs = afterUs;
      return afterUs;
    }
    return nowUs();
  }

  /**
   * The monotonic time of a timestamp that was just read, and is no older than `fromUs`. It is NaN
   * when a step of the wall clock leaves it ambiguous. `recentUs` is any earlier reading of the clock.
   */
  toMonotonicUs(seconds: number, nanoseconds: number, fromUs: number, recentUs: number): number {
    const wallUs = this.sinceOriginUs(seconds, nanoseconds);
    const earliestUs = fromUs - EARLY_US;
    const atUs = wallUs - this.offsetUs;
    const isUsual = atUs >= earliestUs && this.steppedUs < earliestUs;
    return isUsual && (atUs <= recentUs || atUs <= nowUs())
      ? atUs
      : this.resolve(wallUs, earliestUs);
  }

  /** Across a step, a timestamp belongs to whichever offset puts it in the possible range. */
  private resolve(wallUs: number, earliestUs: number): number {
    const latestUs = this.synchronize() + MIN_STEP_US;
    const atUs = wallUs - this.offsetUs;
    if (this.steppedUs < earliestUs) return atUs > latestUs ? Number.NaN : atUs;

    const previousUs = wallUs - this.previousOffsetUs;
    const fitsCurrent = atUs >= earliestUs && atUs <= latestUs;
    const fitsPrevious = previousUs >= earliestUs && previousUs <= latestUs;
    if (fitsCurrent === fitsPrevious) return Number.NaN;
    return fitsCurrent ? atUs : previousUs;
  }

  private sinceOriginUs(seconds: number, nanoseconds: number): number {
    return (seconds - this.originS) * 1e6 + nanoseconds / 1000;
  }
}
