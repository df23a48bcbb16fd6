/** A metric's figures, under the names that AIPerf's files give them. */

import { sumOf } from '../../results/stats/statistics.js';
import { statistic, statisticsOf } from '../numpy-statistics.js';
import type { MetricName } from './request-metrics.js';

const PERCENTS = [1, 5, 10, 25, 50, 75, 90, 95, 99];
const PERCENTILES = PERCENTS.map((percent) => `p${percent}`);
export const CSV_COLUMNS = ['avg', 'min', 'max', 'sum', ...PERCENTILES, 'std'];

export interface MetricResult extends MetricName {
  /** By column. A total has only `avg`. */
  readonly figures: Readonly<Record<string, number>>;
}

/** A period of the run. */
export interface RunPeriod {
  readonly fromUs: number;
  readonly toUs: number;
}

export function isTotal({ figures }: MetricResult): boolean {
  return !('min' in figures);
}

/** Each of these functions gives a list of one result, or none if nothing was measured. */
export function total(
  tag: string,
  header: string,
  unit: string,
  avg: number | null,
): MetricResult[] {
  return avg === null ? [] : [{ tag, header, unit, figures: { avg } }];
}

export function distribution(
  { tag, header, unit }: MetricName,
  samples: readonly number[],
): MetricResult[] {
  const statistics = statisticsOf(samples);
  if (statistics === null) return [];
  const columns = ['avg', ...PERCENTILES, 'min', 'max', 'std'];
  const figures = Object.fromEntries(columns.map((it) => [it, statistic(statistics, it)]));
  return [
    { tag, header, unit, figures: { ...figures, count: samples.length, sum: sumOf(samples) } },
  ];
}

/** Counts each failure as infinitely slow, and leaves out the figures that are then infinite. */
export function errorAdjusted(
  { tag, header, unit }: MetricName,
  samples: readonly number[],
  failures: number,
): MetricResult[] {
  if (failures === 0 || samples.length === 0) return [];
  const sorted = Float64Array.from(samples).sort();
  const count = samples.length + failures;
  const ranks = [...PERCENTS.map((it) => [`p${it}`, it] as const), ['min', 0] as const];
  const finite = ranks.flatMap(([column, percent]) => {
    const value = sorted[Math.round((percent / 100) * (count - 1))];
    return value === undefined ? [] : [[column, value]];
  });
  const figures = { ...Object.fromEntries(finite), count };
  return [{ tag: `adj_${tag}`, header: `${header} (error-adjusted)`, unit, figures }];
}
