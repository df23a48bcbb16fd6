import { sumOf } from '../results/stats/statistics.js';

/** Statistics by NumPy's definitions, which the other tools use and loadgen's reports do not. */
export interface SampleStatistics {
  readonly mean: number;
  /** The population standard deviation. */
  readonly deviation: number;
  /** Linearly interpolated, so 0 is the minimum and 100 the maximum. */
  percentile(percent: number): number;
}

/** Null without samples. */
export function statisticsOf(samples: readonly (number | null)[]): SampleStatistics | null {
  const sorted = Float64Array.from(samples.filter((sample) => sample !== null)).sort();
  if (sorted.length === 0) return null;

  const mean = sumOf(sorted) / sorted.length;
  const squares = sumOf(sorted.map((sample) => (sample - mean) ** 2));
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

/** Null if any count is unknown, since a partial sum would be mistaken for the total. */
export function totalOf(counts: readonly (number | null)[]): number | null {
  return counts.every((count) => count !== null) ? sumOf(counts) : null;
}

export function perSecond(count: number | null, seconds: number | null): number | null {
  return count === null || !seconds ? null : count / seconds;
}

/** `column` is `avg`, `std`, `min`, `max` or a percentile such as `p99`. */
export function statistic(statistics: SampleStatistics, column: string): number {
  if (column === 'avg') return statistics.mean;
  if (column === 'std') return statistics.deviation;
  return statistics.percentile({ min: 0, max: 100 }[column] ?? Number(column.slice(1)));
}
