/**
 * Timing every token gap takes one read for each event. A worker that is near saturation times the
 * gaps of one stream in every few, and reads the others a few times a second.
 */
import { DEFERRED_READ_US, type ReadPriority } from '../../core/transport.js';
import type { EventTimes } from './event-times.js';

/** The share of its time that the worker may be busy before it begins to sample, and while it does. */
const BUSY_LIMIT = { first: 0.85, sampling: 0.75 };
/** A short busy stretch may be a garbage collection or another process, which sampling does not cure. */
const THIN_AFTER_PERIODS = 4;
/** It samples more densely again when that would leave it under this share. */
const RELAXED_LIMIT = 0.7;
/** Streams that are left out stay out, so a denser sample takes effect only as new ones start. */
const RELAX_AFTER_PERIODS = 8;
const LONGEST_INTERVAL = 16;
/** Deferring a shorter reply would save no reads. */
const SHORTEST_DEFERRED = 16;
/** A stream is read promptly again this long before it is expected to reach its output limit. */
const END_MARGIN_US = DEFERRED_READ_US * 1.5;

/** The weight of one reply in the running shares below. */
const SMOOTHING = 0.02;
const RARE = 0.02;
/** An end marker this long after the last token would take its timestamp in a deferred read. */
const LATE_MARKER_US = 2000;
const GOLDEN_RATIO = (Math.sqrt(5) - 1) / 2;

/** Decides how thinly one worker samples. */
export class GapSampler {
  /** One stream in this many is timed. */
  interval = 1;
  /** Whether requests are waiting, or soon will be, for the slots that endings free. */
  areSlotsAwaited = false;
  /** Running shares of replies: those that ended before their limit, and those with a late marker. */
  private earlyShare: number;
  private lateMarkerShare = 0;
  private busyPeriods = 0;
  private calmPeriods = 0;
  private draw = 0;

  /** `endsAtLimit` says whether the server was asked to go on to the output limit. */
  constructor(endsAtLimit: boolean) {
    this.earlyShare = endsAtLimit ? 0 : RARE * 2;
  }

  /** To be called a few times a second, with the share of that time that the worker was busy. */
  adjust(busyShare: number): void {
    const { interval } = this;
    const canRelax = interval > 1 && (busyShare * interval) / (interval - 1) < RELAXED_LIMIT;
    this.calmPeriods = canRelax ? this.calmPeriods + 1 : 0;
    const limit = interval === 1 ? BUSY_LIMIT.first : BUSY_LIMIT.sampling;
    this.busyPeriods = busyShare > limit ? this.busyPeriods + 1 : 0;
    if (this.busyPeriods >= THIN_AFTER_PERIODS) {
      this.interval = Math.min(LONGEST_INTERVAL, Math.ceil(interval * 1.5));
      this.busyPeriods = 0;
    } else if (this.calmPeriods >= RELAX_AFTER_PERIODS) {
      this.interval = interval - 1;
      this.calmPeriods = 0;
    }
  }

  /** A stream's place in the sample is drawn before it starts, evenly spread over 0 to 1. */
  startStream(outputTokens: number, hasNextTurn: boolean): StreamSample {
    this.draw = (this.draw + GOLDEN_RATIO) % 1;
    return new StreamSample(this, this.draw, outputTokens, hasNextTurn);
  }

  /**
   * The interval for one stream. A deferred stream's ending is seen in time only if it comes at the
   * output limit, so where replies end early, none is deferred that something waits for.
   */
  intervalFor(hasNextTurn: boolean): number {
    if (this.interval === 1 || this.earlyShare < RARE) return this.interval;
    const isHarmful = hasNextTurn || this.areSlotsAwaited || this.lateMarkerShare >= RARE;
    return isHarmful ? 1 : this.interval;
  }

  /** Learns from a successful reply how this server ends them. */
  observe(isEarly: boolean, markerDelayUs: number): void {
    this.earlyShare += (Number(isEarly) - this.earlyShare) * SMOOTHING;
    const isLate = markerDelayUs > LATE_MARKER_US;
    this.lateMarkerShare += (Number(isLate) - this.lateMarkerShare) * SMOOTHING;
  }
}

/** Chooses the read priority of one stream as its events come. */
export class StreamSample {
  /** The longest interval that it stayed in the sample for, or 0 once it has been left out. */
  weight = 1;

  constructor(
    private readonly sampler: GapSampler,
    private readonly draw: number,
    private readonly outputTokens: number,
    private readonly hasNextTurn: boolean,
  ) {}

  /** The first token has the time of its read, and the last one frees a slot: both are urgent. */
  priority(events: number, times: EventTimes): ReadPriority {
    const left = this.outputTokens - events;
    if (events === 0 || (left <= 1 && left >= 0)) return 'urgent';
    if (this.outputTokens < SHORTEST_DEFERRED) return 'normal';

    const interval = this.sampler.intervalFor(this.hasNextTurn);
    if (interval === 1) return 'normal';
    if (this.draw * interval < 1) {
      if (this.weight > 0 && interval > this.weight) this.weight = interval;
      return 'normal';
    }
    this.weight = 0;
    return left * times.meanGapUs > END_MARGIN_US ? 'deferred' : 'normal';
  }

  /** For a reply that succeeded. */
  end(events: number, markerDelayUs: number): void {
    const isEarly = this.outputTokens - events > Math.max(2, this.outputTokens * 0.02);
    if (this.outputTokens >= SHORTEST_DEFERRED) this.sampler.observe(isEarly, markerDelayUs);
  }
}
