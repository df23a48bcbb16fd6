import type { HistogramData } from '../../core/run-data.js';
import type { Window } from '../analysis/stored-run.js';
import { LatencyHistogram, SparseHistogram, toMs } from './histogram.js';
import { type Estimate, MANY_DEGREES, ratioEstimate, studentT } from './statistics.js';

/** Few batches are long, and so stay independent under the slow swings of a queue. */
export const BATCHES = 10;

/** Which of a window's equal stretches an instant falls in; -1 outside the window. */
export function batchAt({ fromUs, toUs }: Window, atUs: number): number {
  if (atUs < fromUs || atUs >= toUs) return -1;
  return Math.floor(((atUs - fromUs) / (toUs - fromUs)) * BATCHES);
}

function countUpTo({ buckets }: HistogramData, limitUs: number): number {
  let count = 0;
  for (let at = 0; at < buckets.length; at += 2) {
    if ((buckets[at] as number) <= limitUs) count += buckets[at + 1] as number;
  }
  return count;
}

/** One metric's durations, kept apart by stretch of time, so that their scatter can be seen. */
export class BatchedHistogram {
  private readonly batches = Array.from({ length: BATCHES }, () => new SparseHistogram());
  private settled: { data: HistogramData[]; pooled: LatencyHistogram } | null = null;

  record(batch: number, us: number | null): void {
    if (us === null) return;
    this.batches[batch]?.record(Math.round(us));
    this.settled = null;
  }

  /** Milliseconds; null without a sample. */
  mean(confidence: number): Estimate | null {
    const batches = this.settle().data.map(({ sum, count }) => ({
      sum: sum / 1000,
      weight: count,
    }));
    return ratioEstimate(batches, confidence);
  }

  /**
   * Milliseconds; null without a sample. The share of samples below the estimate varies from batch
   * to batch, and that doubt about its rank is read back as a range of durations (Woodruff's
   * method). `misses`, by batch, are further samples that rank above all others.
   */
  percentile(percent: number, confidence: number, misses: readonly number[] = []): Estimate | null {
    const { data, pooled } = this.settle();
    const slower = Math.round(misses.reduce((sum, count) => sum + count, 0));
    const valueUs = pooled.percentileUs(percent, slower);
    if (valueUs === null) return null;

    const shares = data.map((batch, index) => ({
      sum: countUpTo(batch, valueUs),
      weight: batch.count + (misses[index] ?? 0),
    }));
    const below = ratioEstimate(shares, confidence);
    const share = percent / 100;
    // Ten batches can agree by luck, so never claim more than independent samples would give.
    const independent = Math.sqrt((share * (1 - share)) / (pooled.count + slower));
    const leastReach = independent * studentT(confidence, MANY_DEGREES);
    const reach = Math.max(below === null ? 0 : below.high - below.value, leastReach);

    // A drifting run leaves the rank in full doubt, but its samples still surround its median.
    const isSurrounded = Number.isFinite(reach) && leastReach < Math.min(share, 0.5);
    const hasFloor = share - reach > 0 || isSurrounded;
    const hasCeiling = share + reach < 1 || (isSurrounded && share <= 0.5);
    const at = (rank: number): number => toMs(pooled.percentileUs(rank * 100, slower) as number);
    return {
      value: toMs(valueUs),
      low: hasFloor ? at(Math.max(0, share - reach)) : 0,
      high: hasCeiling ? at(Math.min(1, share + reach)) : Number.POSITIVE_INFINITY,
    };
  }

  private settle(): { data: HistogramData[]; pooled: LatencyHistogram } {
    if (this.settled !== null) return this.settled;
    const data = this.batches.map((batch) => batch.toData());
    const pooled = new LatencyHistogram();
    for (const batch of data) pooled.merge(batch);
    this.settled = { data, pooled };
    return this.settled;
  }
}
