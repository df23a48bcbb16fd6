/**
 * Timing every token gap takes one read per event. A worker near saturation therefore times the
 * gaps of only one stream in N, and defers the others to a few reads per second.
 */
import { DEFERRED_READ_US, type ReadPriority } from '../../core/transport.js';
import type { EventTimes } from './event-times.js';

/** Event loop utilization above which sampling starts, and above which it gets sparser. */
const BUSY_LIMIT = { first: 0.85, sampling: 0.75 };
/** A short busy spell may be garbage collection or another process, which sampling cannot fix. */
const THIN_AFTER_PERIODS = 4;
/** Sampling gets denser again when the predicted utilization stays below this. */
const RELAXED_LIMIT = 0.7;
/** Excluded streams stay excluded, so denser sampling takes effect only as new streams start. */
const RELAX_AFTER_PERIODS = 8;
const MAX_INTERVAL = 16;
/** Deferring a shorter reply would save no reads. */
const MIN_DEFERRED_TOKENS = 16;
/** A stream is read promptly again this long before it is expected to reach its output limit. */
const END_MARGIN_US = DEFERRED_READ_US * 1.5;

/** The weight of one reply in the moving averages `earlyShare` and `lateMarkerShare`. */
const SMOOTHING = 0.02;
const RARE_SHARE = 0.02;
/** In a deferred read, an end marker this late would replace the last token's timestamp. */
const LATE_MARKER_US = 2000;
const GOLDEN_RATIO = (Math.sqrt(5) - 1) / 2;

/** Chooses the share of one worker's streams whose gaps are timed. */
export class GapSampler {
  /** One stream in this many is timed. */
  interval = 1;
  /** Whether requests are waiting for a free slot, or soon will be. */
  areSlotsAwaited = false;
  /** Shares of recent replies that ended before their limit, and that had a late end marker. */
  private earlyShare: number;
  private lateMarkerShare = 0;
  private busyPeriods = 0;
  private idlePeriods = 0;
  private draw = 0;

  /** `endsAtLimit` is true when the server is asked to generate up to the output limit. */
  constructor(endsAtLimit: boolean) {
    this.earlyShare = endsAtLimit ? 0 : RARE_SHARE * 2;
  }

  /** To be called a few times a second, with the share of that time that the worker was busy. */
  adjust(busyShare: number): void {
    const { interval } = this;
    const canRelax = interval > 1 && (busyShare * interval) / (interval - 1) < RELAXED_LIMIT;
    this.idlePeriods = canRelax ? this.idlePeriods + 1 : 0;
    const limit = interval === 1 ? BUSY_LIMIT.first : BUSY_LIMIT.sampling;
    this.busyPeriods = busyShare > limit ? this.busyPeriods + 1 : 0;
    if (this.busyPeriods >= THIN_AFTER_PERIODS) {
      this.interval = Math.min(MAX_INTERVAL, Math.ceil(interval * 1.5));
      this.busyPeriods = 0;
    } else if (this.idlePeriods >= RELAX_AFTER_PERIODS) {
      this.interval = interval - 1;
      this.idlePeriods = 0;
    }
  }

  /** Draws the stream's sampling value before it starts. Values are spread evenly over 0 to 1. */
  startStream(outputTokens: number, hasNextTurn: boolean): StreamSample {
    this.draw = (this.draw + GOLDEN_RATIO) % 1;
    return new StreamSample(this, this.draw, outputTokens, hasNextTurn);
  }

  /**
   * The sampling interval for one stream. A deferred stream's completion is detected promptly only
   * at the output limit, so if replies end early, streams that others wait on are not deferred.
   */
  intervalFor(hasNextTurn: boolean): number {
    if (this.interval === 1 || this.earlyShare < RARE_SHARE) return this.interval;
    const isHarmful = hasNextTurn || this.areSlotsAwaited || this.lateMarkerShare >= RARE_SHARE;
    return isHarmful ? 1 : this.interval;
  }

  /** Updates the moving averages with a successful reply. */
  observe(isEarly: boolean, markerDelayUs: number): void {
    this.earlyShare += (Number(isEarly) - this.earlyShare) * SMOOTHING;
    const isLate = markerDelayUs > LATE_MARKER_US;
    this.lateMarkerShare += (Number(isLate) - this.lateMarkerShare) * SMOOTHING;
  }
}

/** Chooses the read priority of one stream as its events come. */
export class StreamSample {
  /** The largest interval at which the stream was sampled, or 0 once it has been excluded. */
  weight = 1;

  constructor(
    private readonly sampler: GapSampler,
    private readonly draw: number,
    private readonly outputTokens: number,
    private readonly hasNextTurn: boolean,
  ) {}

  /** The first token sets TTFT and the last one frees a slot, so both are read urgently. */
  priority(events: number, times: EventTimes, choices = 1): ReadPriority {
    const left = this.outputTokens * choices - events;
    if (events === 0 || (left <= 1 && left >= 0)) return 'urgent';
    if (this.outputTokens < MIN_DEFERRED_TOKENS) return 'normal';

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
    if (this.outputTokens >= MIN_DEFERRED_TOKENS) this.sampler.observe(isEarly, markerDelayUs);
  }
}
