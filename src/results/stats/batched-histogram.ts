import type { HistogramData } from '../../core/run-data.js';
import type { Window } from '../analysis/stored-run.js';
import { LatencyHistogram, SparseHistogram, toMs } from './histogram.js';
import { type Estimate, MANY_DEGREES, ratioEstimate, studentT, sumOf } from './statistics.js';

/** Few, long batches stay nearly independent even when a queue fluctuates slowly. */
export const BATCHES = 10;

/** The index of the window's batch that contains an instant; -1 outside the window. */
export function batchAt({ fromUs, toUs }: Window, atUs: number): number {
  if (atUs < fromUs || atUs >= toUs) return -1;
  return Math.floor(((atUs - fromUs) / (toUs - fromUs)) * BATCHES);
}

export function countUpTo({ buckets }: HistogramData, limitUs: number): number {
  let count = 0;
  for (let at = 0; at < buckets.length; at += 2) {
    if ((buckets[at] as number) <= limitUs) count += buckets[at + 1] as number;
  }
  return count;
}

/** One metric's durations per batch, for confidence intervals by batch means. */
export class BatchedHistogram {
  private readonly batches = Array.from({ length: BATCHES }, () => new SparseHistogram());
  private cached: { data: HistogramData[]; pooled: LatencyHistogram } | null = null;

  record(batch: number, us: number | null): void {
    if (us === null) return;
    this.batches[batch]?.record(Math.round(us));
    this.cached = null;
  }

  /**
   * Milliseconds; null without a sample. Woodruff's method: the share of samples below the estimate
   * varies between batches, and that interval of ranks is converted to durations. `misses` counts,
   * per batch, further samples that rank above all others.
   */
  percentile(percent: number, confidence: number, misses: readonly number[] = []): Estimate | null {
    const { data, pooled } = this.snapshot();
    const slower = Math.round(sumOf(misses));
    const valueUs = pooled.percentileUs(percent, slower);
    if (valueUs === null) return null;

    const shares = data.map((batch, index) => ({
      sum: countUpTo(batch, valueUs),
      weight: batch.count + (misses[index] ?? 0),
    }));
    const below = ratioEstimate(shares, confidence);
    const share = percent / 100;
    // Batches can agree by chance, so the margin is at least that of independent samples.
    const independent = Math.sqrt((share * (1 - share)) / (pooled.count + slower));
    const leastMargin = independent * studentT(confidence, MANY_DEGREES);
    const margin = Math.max(below === null ? 0 : below.high - below.value, leastMargin);

    // Drift can widen the rank interval past 0 or 1, but the samples still bracket the median.
    const isBracketed = Number.isFinite(margin) && leastMargin < Math.min(share, 0.5);
    const hasFloor = share - margin > 0 || isBracketed;
    const hasCeiling = share + margin < 1 || (isBracketed && share <= 0.5);
    const at = (rank: number): number => toMs(pooled.percentileUs(rank * 100, slower) as number);
    return {
      value: toMs(valueUs),
      low: hasFloor ? at(Math.max(0, share - margin)) : 0,
      high: hasCeiling ? at(Math.min(1, share + margin)) : Number.POSITIVE_INFINITY,
    };
  }

  private snapshot(): { data: HistogramData[]; pooled: LatencyHistogram } {
    if (this.cached !== null) return this.cached;
    const data = this.batches.map((batch) => batch.toData());
    const pooled = new LatencyHistogram();
    for (const batch of data) pooled.merge(batch);
    this.cached = { data, pooled };
    return this.cached;
  }
}
