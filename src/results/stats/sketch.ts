import { nearestRank } from './statistics.js';

const GROWTH = Math.log(1.01);

/** Percentiles accurate to 1%, for charts, in far less memory than an HDR histogram. */
export class Sketch {
  private readonly counts = new Map<number, number>();
  private count = 0;

  record(us: number | null): void {
    if (us === null) return;
    const bucket = Math.round(Math.log(Math.max(1, us)) / GROWTH);
    this.counts.set(bucket, (this.counts.get(bucket) ?? 0) + 1);
    this.count++;
  }

  /** Nearest-rank; null without a sample. */
  percentileMs(percent: number): number | null {
    let left = nearestRank(this.count, percent);
    for (const bucket of Int32Array.from(this.counts.keys()).sort()) {
      left -= this.counts.get(bucket) ?? 0;
      if (left <= 0) return Math.exp(bucket * GROWTH) / 1000;
    }
    return null;
  }
}
