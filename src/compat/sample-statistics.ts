/** Statistics as NumPy gives them, which both tools use. They differ from loadgen's own. */
export interface SampleStatistics {
  readonly mean: number;
  /** Divided by the count, not by one less. */
  readonly deviation: number;
  /** Interpolated between the two nearest samples, so 0 is the least and 100 the greatest. */
  percentile(percent: number): number;
}

/** Null without samples. */
export function statisticsOf(samples: readonly (number | null)[]): SampleStatistics | null {
  const sorted = Float64Array.from(samples.filter((sample) => sample !== null)).sort();
  if (sorted.length === 0) return null;

  const mean = sorted.reduce((sum, sample) => sum + sample, 0) / sorted.length;
  const squares = sorted.reduce((sum, sample) => sum + (sample - mean) ** 2, 0);
  return {
    mean,
    deviation: Math.sqrt(squares / sorted.length),
    percentile(percent) {
      const rank = (percent / 100) * (sorted.length - 1);
      const below = sorted[Math.floor(rank)] ?? mean;
      const above = sorted[Math.ceil(rank)] ?? mean;
      return below + (above - below) * (rank % 1);
    },
  };
}

/** Null if any count is unknown: a total of the others would pass for the whole. */
export function totalOf(counts: readonly (number | null)[]): number | null {
  let total = 0;
  for (const count of counts) {
    if (count === null) return null;
    total += count;
  }
  return total;
}

export function perSecond(count: number | null, seconds: number | null): number | null {
  return count === null || !seconds ? null : count / seconds;
}
