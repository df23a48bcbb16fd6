import { createRequire } from 'node:module';
import type { Histogram } from 'hdr-histogram-js';
import type { HistogramData } from '../../core/run-data.js';
import type { Statistics } from '../../core/summary.js';
import { nearestRank } from './statistics.js';

/** The part of the JavaScript histogram that its public type leaves out. A test pins it. */
interface Buckets extends Histogram {
  countsArrayIndex(value: number): number;
  getCountAtIndex(index: number): number;
  valueFromIndex(index: number): number;
  highestEquivalentValue(value: number): number;
}

// The package's index also loads a WebAssembly build and a compressor, in every thread.
const Float64Histogram: new (lowest: number, highest: number, digits: number) => Buckets =
  createRequire(import.meta.url)('hdr-histogram-js/dist/Float64Histogram.js').default;

const HOUR_US = 3_600_000_000;
/** Below this, a bucket is one microsecond wide; each doubling after it doubles the width. */
const EXACT_BITS = 11;

/** The library finds a bucket with `log2` and three calls of `pow`. Shifts give the same one. */
class MicrosecondHistogram extends Float64Histogram {
  constructor() {
    super(1, HOUR_US, 3);
    this.autoResize = true;
  }

  override countsArrayIndex(us: number): number {
    if (us >= 2 ** 31) return super.countsArrayIndex(us);
    const shift = Math.max(0, 32 - EXACT_BITS - Math.clz32(us));
    return (shift << (EXACT_BITS - 1)) + (us >> shift);
  }
}

/** To the six decimals that results are stored with. */
export function rounded(value: number): number {
  return Math.round(value * 1e6) / 1e6;
}

/** Microseconds as milliseconds, to the microsecond. */
export function toMs(us: number): number {
  return Math.round(us) / 1000;
}

/**
 * Durations in an HDR histogram, with the exact count, sum and extremes that it lacks.
 * All share one layout (1 µs up, 3 digits, 64-bit counts), so merging loses nothing.
 */
export class LatencyHistogram {
  count = 0;
  /** Less than `count` when sampled durations were recorded with a weight. */
  samples = 0;
  sum = 0;
  min = Number.POSITIVE_INFINITY;
  max = 0;
  private readonly histogram = new MicrosecondHistogram();

  /** Ignores invalid durations: the library would accept NaN and then report zeros. */
  record(us: number | null): void {
    if (us === null || !(us >= 0 && us <= Number.MAX_SAFE_INTEGER)) return;
    this.histogram.recordValue(Math.round(us));
    this.count++;
    this.samples++;
    this.sum += us;
    this.min = Math.min(this.min, us);
    this.max = Math.max(this.max, us);
  }

  merge(data: HistogramData): void {
    if (data.count === 0) return;
    for (let at = 0; at < data.buckets.length; at += 2) {
      this.histogram.recordValueWithCount(
        data.buckets[at] as number,
        data.buckets[at + 1] as number,
      );
    }
    this.count += data.count;
    this.samples += data.samples ?? data.count;
    this.sum += data.sum;
    this.min = Math.min(this.min, data.min);
    this.max = Math.max(this.max, data.max);
  }

  toData(): HistogramData {
    const { count, samples, sum, max, histogram } = this;
    const buckets: number[] = [];
    const last = histogram.countsArrayIndex(Math.round(max));
    for (let index = 0; index <= last; index++) {
      const inBucket = histogram.getCountAtIndex(index);
      if (inBucket > 0) buckets.push(histogram.valueFromIndex(index), inBucket);
    }
    return { count, sum, min: count === 0 ? 0 : this.min, max, buckets, samples };
  }

  /**
   * The nearest-rank percentile in microseconds, with `slower` further samples that rank above
   * all others. It is Infinity when the rank falls among those, and null without any sample.
   */
  percentileUs(percent: number, slower = 0): number | null {
    const total = this.count + slower;
    if (total === 0) return null;
    const rank = nearestRank(total, percent);
    if (rank > this.count) return Number.POSITIVE_INFINITY;

    let index = -1;
    for (let seen = 0; seen < rank; ) seen += this.histogram.getCountAtIndex(++index);
    const top = this.histogram.highestEquivalentValue(this.histogram.valueFromIndex(index));
    return Math.min(this.max, Math.max(this.min, top));
  }

  statistics(): Statistics | null {
    if (this.count === 0) return null;
    const at = (percent: number): number => toMs(this.percentileUs(percent) as number);
    return {
      count: this.samples,
      mean: toMs(this.sum / this.count),
      min: toMs(this.min),
      p50: at(50),
      p90: at(90),
      p95: at(95),
      p99: at(99),
      max: toMs(this.max),
    };
  }
}

/** A block's few durations, in the buckets of `LatencyHistogram`, exported without a full scan. */
export class SparseHistogram {
  private readonly counts = new Map<number, number>();
  private count = 0;
  private samples = 0;
  private sum = 0;
  private min = Number.POSITIVE_INFINITY;
  private max = 0;

  /** Takes whole microseconds, of 0 or more, and counts them `weight` times. */
  record(us: number, weight = 1): void {
    const shift = 32 - EXACT_BITS - Math.clz32(us);
    const bucket = shift > 0 && us < 2 ** 31 ? (us >> shift) << shift : us;
    this.counts.set(bucket, (this.counts.get(bucket) ?? 0) + weight);
    this.count += weight;
    this.samples++;
    this.sum += us * weight;
    if (us < this.min) this.min = us;
    if (us > this.max) this.max = us;
  }

  toData(): HistogramData {
    const { count, samples, sum, max } = this;
    const buckets: number[] = [];
    this.counts.forEach((inBucket, bucket) => {
      buckets.push(bucket, inBucket);
    });
    return { count, sum, min: count === 0 ? 0 : this.min, max, buckets, samples };
  }
}
