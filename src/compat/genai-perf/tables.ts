/** GenAI-Perf's summary: on the terminal, as CSV and as JSON. */

import type { JsonObject } from '../../core/json.js';
import type { GpuReading } from '../../core/scrape.js';
import { alignColumns, formatNumber } from '../../io/text.js';
import { type SampleStatistics, statistic } from '../numpy-statistics.js';
import type { CountedRequest } from '../requests.js';
import { caveatField, pythonCsv } from '../result-files.js';
import { genaiConfig } from './config.js';
import {
  computeMetrics,
  type GenaiMetric,
  type GenaiMetrics,
  type GenaiResults,
  gpuStatistics,
} from './results.js';

const TITLES: Readonly<Record<string, string>> = {
  embeddings: 'Embeddings Metrics',
  rankings: 'Rankings Metrics',
};

const LEGACY_COLUMNS = ['avg', 'min', 'max', 'p99', 'p95', 'p90', 'p75', 'p50', 'p25'];
const COLUMNS = [...LEGACY_COLUMNS, 'p10', 'p5', 'p1'];
const SHOWN_COLUMNS = ['avg', 'min', 'max', 'p99', 'p90', 'p75'];

export const GPU_METRICS = {
  gpu_power_usage: ['W', 'powerW', 1],
  gpu_power_limit: ['W', 'powerLimitW', 1],
  energy_consumption: ['MJ', 'energyJ', 1e-6],
  gpu_memory_used: ['GB', 'memoryUsedBytes', 1e-9],
  total_gpu_memory: ['GB', 'memoryTotalBytes', 1e-9],
  gpu_utilization: ['%', 'use', 100],
} as const satisfies Record<string, readonly [unit: string, keyof GpuReading, scale: number]>;
const CONSTANT_GPU_METRICS = /limit|total/;

function titleOf(name: string): string {
  const words = name.split('_').map((word) => word.charAt(0).toUpperCase() + word.slice(1));
  return words.join(' ').replace('Gpu', 'GPU');
}

function labelOf({ name, unit }: GenaiMetric<unknown>, isLegacy = false): string {
  if (isLegacy && unit === 'tokens') return titleOf(name);
  const isPlainRate = unit === 'requests/sec' || (isLegacy && unit === 'tokens/sec');
  return `${titleOf(name)} (${isPlainRate ? 'per sec' : unit})`;
}

function cells(statistics: SampleStatistics, columns: readonly string[]): string[] {
  return columns.map((column) => formatNumber(statistic(statistics, column), 2));
}

function metricRows(
  { perRequest, settings }: GenaiResults,
  columns: readonly string[],
): string[][] {
  return perRequest
    .filter(({ name }) => !name.endsWith('per_request'))
    .map((metric) => [labelOf(metric, settings.isLegacy), ...cells(metric.value, columns)]);
}

export function genaiTable(results: GenaiResults): string {
  const { isLegacy, service } = results.settings;
  const totals = results.totals.map((total) => [
    labelOf(total, isLegacy),
    formatNumber(total.value, 2),
    ...SHOWN_COLUMNS.slice(1).map(() => 'N/A'),
  ]);
  const rows = [['Statistic', ...SHOWN_COLUMNS], ...metricRows(results, SHOWN_COLUMNS), ...totals];
  const title = TITLES[service.type] ?? 'LLM Metrics';
  return [title, ...alignColumns(rows)].join('\n');
}

/** Each metric's statistics by GPU, which the tool numbers from 0. */
function gpuMetrics({ telemetry }: GenaiResults): GenaiMetric<[string, SampleStatistics][]>[] {
  const gpus = [...telemetry.gpus.values()];
  const metrics = Object.entries(GPU_METRICS).map(([name, [unit, quantity, scale]]) => {
    const value = gpus.flatMap((readings, index): [string, SampleStatistics][] => {
      const statistics = gpuStatistics(readings, quantity, scale);
      return statistics === null ? [] : [[String(index), statistics]];
    });
    return { name, unit, value };
  });
  return metrics.filter((metric) => metric.value.length > 0);
}

function gpuRows(results: GenaiResults, columns: readonly string[]): string[][] {
  const metrics = gpuMetrics(results);
  if (metrics.length === 0) return [];
  const rows = (isConstant: boolean): string[][] =>
    metrics
      .filter(({ name }) => CONSTANT_GPU_METRICS.test(name) === isConstant)
      .flatMap((metric) =>
        metric.value.map(([gpu, statistics]) => [
          labelOf(metric),
          gpu,
          ...cells(statistics, isConstant ? ['avg'] : columns),
        ]),
      );
  const varying = [[], ['Metric', 'GPU', ...columns], ...rows(false)];
  return [...varying, [], ['Metric', 'GPU', 'Value'], ...rows(true)];
}

export function genaiCsv(results: GenaiResults): string {
  const { isLegacy } = results.settings;
  const columns = isLegacy ? LEGACY_COLUMNS : COLUMNS;
  const totals = results.totals.map((total) => [
    labelOf(total, isLegacy),
    isLegacy ? total.value.toFixed(2) : formatNumber(total.value, 2),
  ]);
  return pythonCsv([
    ['Metric', ...columns],
    ...metricRows(results, columns),
    [],
    ['Metric', 'Value'],
    ...totals,
    ...gpuRows(results, columns),
  ]);
}

/** The CSV of the earliest releases, which Model Analyzer reads: nanoseconds, without commas. */
export function nanosecondCsv({ perRequest, totals }: GenaiResults): string {
  const times = perRequest
    .filter(({ unit }) => unit === 'ms')
    .map(({ name, value }) => [
      `${titleOf(name)} (ns)`,
      ...LEGACY_COLUMNS.map((column) => Math.round(statistic(value, column) * 1e6)),
    ]);
  const rates = totals.map((total) => [labelOf(total, true), total.value.toFixed(2)]);
  return pythonCsv([['Metric', ...LEGACY_COLUMNS], ...times, [], ['Metric', 'Value'], ...rates]);
}

function statisticFields(statistics: SampleStatistics): JsonObject {
  const columns = ['avg', ...COLUMNS.slice(3).reverse(), 'min', 'max', 'std'];
  return Object.fromEntries(columns.map((column) => [column, statistic(statistics, column)]));
}

function metricFields({ perRequest, totals }: GenaiMetrics): JsonObject {
  return Object.fromEntries([
    ...totals.map(({ name, unit, value }) => [name, { unit, avg: value }]),
    ...perRequest.map(({ name, unit, value }) => [name, { unit, ...statisticFields(value) }]),
  ]);
}

function sessionFields({ requests, settings }: GenaiResults): JsonObject {
  const sessions: Record<number, CountedRequest[]> = {};
  for (const request of requests) {
    const { conversation } = request.record;
    sessions[conversation] = [...(sessions[conversation] ?? []), request];
  }
  const fieldsOf = (turns: CountedRequest[]) => metricFields(computeMetrics(turns, settings));
  return Object.fromEntries(Object.entries(sessions).map(([id, turns]) => [id, fieldsOf(turns)]));
}

export function genaiJson(results: GenaiResults): JsonObject {
  const { run, settings, level } = results;
  const gpus = gpuMetrics(results).map(({ name, unit, value }) => {
    const byGpu = value.map(([gpu, statistics]) => [gpu, statisticFields(statistics)]);
    return [name, { unit, ...Object.fromEntries(byGpu) }];
  });
  return {
    ...metricFields(results),
    ...(gpus.length > 0 && { telemetry_stats: Object.fromEntries(gpus) }),
    input_config: { ...genaiConfig(run.plan, settings, level), ...caveatField(run.summary) },
    ...(level.mode === 'session_concurrency' && { sessions: sessionFields(results) }),
  };
}
