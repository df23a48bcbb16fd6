import type { HistogramData } from '../../core/run-data.js';
import type { Statistics } from '../../core/summary.js';
import { BucketArray, type BucketCounts, BucketList, bucketWidth, EXACT_BITS } from './buckets.js';
import { nearestRank } from './statistics.js';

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
  /** A list until it is full, so that a run with many small groups takes little memory. */
  private buckets: BucketCounts = new BucketList();

  /** Ignores invalid durations: the library would accept NaN and then report zeros. */
  record(us: number | null): void {
    if (us === null || !(us >= 0 && us <= Number.MAX_SAFE_INTEGER)) return;
    this.buckets.add(Math.round(us), 1);
    this.growIfFull();
    this.count++;
    this.samples++;
    this.sum += us;
    this.min = Math.min(this.min, us);
    this.max = Math.max(this.max, us);
  }

  merge(data: HistogramData): void {
    if (data.count === 0) return;
    this.addPairs(data.buckets);
    this.count += data.count;
    this.samples += data.samples ?? data.count;
    this.sum += data.sum;
    this.min = Math.min(this.min, data.min);
    this.max = Math.max(this.max, data.max);
  }

  toData(): HistogramData {
    const { count, samples, sum, max } = this;
    const buckets = this.buckets.toPairs();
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

    const bucket = this.buckets.bucketAt(rank);
    const top = bucket + bucketWidth(bucket) - 1;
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

  private addPairs(pairs: readonly number[]): void {
    for (let at = 0; at < pairs.length; at += 2) {
      this.buckets.add(pairs[at] as number, pairs[at + 1] as number);
      this.growIfFull();
    }
  }

  private growIfFull(): void {
    if (!this.buckets.isFull) return;
    const pairs = this.buckets.toPairs();
    this.buckets = new BucketArray();
    this.addPairs(pairs);
  }
}

/** A block's few durations, in the buckets of `LatencyHistogram`, kept unsorted for speed. */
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
