/** The buckets of an HDR histogram (1 µs up, 3 digits), in a small form and in a fast one. */
import { createRequire } from 'node:module';
import type { Histogram } from 'hdr-histogram-js';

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
export const EXACT_BITS = 11;

/** Up to this many occupied buckets, a list of them is at most a third of the library's array. */
const MAX_LISTED_BUCKETS = 4096;

/** The width of the bucket of a duration in whole microseconds. */
export function bucketWidth(us: number): number {
  if (us < 2 ** 31) return 1 << Math.max(0, 32 - EXACT_BITS - Math.clz32(us));
  return 2 * bucketWidth(Math.floor(us / 2));
}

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

/** The counts of an HDR histogram's buckets. Durations are in whole microseconds. */
export interface BucketCounts {
  readonly isFull: boolean;
  add(us: number, count: number): void;
  /** The lowest value of the bucket that holds this rank, counted from 1. */
  bucketAt(rank: number): number;
  /** Each occupied bucket's lowest value and count, in ascending order. */
  toPairs(): number[];
}

/** Every bucket in one array of 188 kB, whatever was recorded. */
export class BucketArray implements BucketCounts {
  readonly isFull = false;
  private readonly histogram = new MicrosecondHistogram();

  add(us: number, count: number): void {
    this.histogram.recordValueWithCount(us, count);
  }

  bucketAt(rank: number): number {
    let index = -1;
    for (let seen = 0; seen < rank; ) seen += this.histogram.getCountAtIndex(++index);
    return this.histogram.valueFromIndex(index);
  }

  toPairs(): number[] {
    const { histogram } = this;
    const pairs: number[] = [];
    const last = histogram.countsArrayIndex(histogram.maxValue);
    for (let index = 0; index <= last; index++) {
      const count = histogram.getCountAtIndex(index);
      if (count > 0) pairs.push(histogram.valueFromIndex(index), count);
    }
    return pairs;
  }
}

/** Only the occupied buckets, in a sorted list: 16 bytes for each. */
export class BucketList implements BucketCounts {
  private readonly pairs: number[] = [];

  get isFull(): boolean {
    return this.pairs.length >= 2 * MAX_LISTED_BUCKETS;
  }

  add(us: number, count: number): void {
    const { pairs } = this;
    const bucket = us - (us % bucketWidth(us));
    let low = 0;
    for (let high = pairs.length / 2; low < high; ) {
      const middle = (low + high) >> 1;
      if ((pairs[2 * middle] as number) < bucket) low = middle + 1;
      else high = middle;
    }

    const at = 2 * low;
    if (pairs[at] === bucket) pairs[at + 1] = (pairs[at + 1] as number) + count;
    else pairs.splice(at, 0, bucket, count);
  }

  bucketAt(rank: number): number {
    let at = 0;
    for (let seen = 0; seen < rank; at += 2) seen += this.pairs[at + 1] as number;
    return this.pairs[at - 2] as number;
  }

  toPairs(): number[] {
    return [...this.pairs];
  }
}
