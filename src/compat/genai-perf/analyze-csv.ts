/** The CSV of `genai-perf analyze`: a row per sweep point, then a row per GPU and point. */

import type { GpuReading } from '../../core/scrape.js';
import { type CsvRow, pythonCsv } from '../result-files.js';
import { type LoadLevel, levelColumn } from './config.js';
import type { GenaiResults } from './results.js';
import { GPU_METRICS, statistic } from './tables.js';
import { gpuStatistics } from './telemetry.js';

export interface PointRows {
  readonly requestRate: number;
  readonly load: CsvRow;
  readonly gpus: readonly CsvRow[];
}

const P99_COLUMNS = {
  'p99 Time To First Token (ms)': 'time_to_first_token',
  'p99 Inter Token Latency (ms)': 'inter_token_latency',
  'p99 Request Latency (ms)': 'request_latency',
  'p99 Output Sequence Length (tokens)': 'output_sequence_length',
};
const RATE_COLUMNS = {
  'Avg. Output Token Throughput (tokens/sec)': 'output_token_throughput',
  'Request Throughput (requests/sec)': 'request_throughput',
};
const GPU_COLUMNS = {
  'p99 GPU Power Usage (W)': GPU_METRICS.gpu_power_usage,
  'p99 GPU Energy Consumption (MJ)': GPU_METRICS.energy_consumption,
  'p99 GPU Utilization (%)': GPU_METRICS.gpu_utilization,
  'p99 GPU Memory Used (GB)': GPU_METRICS.gpu_memory_used,
  'Avg. GPU Power Limit (W)': GPU_METRICS.gpu_power_limit,
  'Avg. GPU Total Memory (GB)': GPU_METRICS.total_gpu_memory,
};

export function analyzeRows(results: GenaiResults, index: number): PointRows {
  const { run, level, perRequest, totals, telemetry } = results;
  const name = `${run.plan.target.models[0]?.name}_run_config_${index}`;
  const p99 = (metric: string): number | undefined =>
    perRequest.find((it) => it.name === metric)?.value.percentile(99);
  const rate = (metric: string): number | undefined =>
    totals.find((it) => it.name === metric)?.value;
  const input = p99('input_sequence_length');
  const values = [...Object.values(P99_COLUMNS).map(p99), ...Object.values(RATE_COLUMNS).map(rate)];

  const gpuCells = (readings: readonly GpuReading[]): CsvRow =>
    Object.entries(GPU_COLUMNS).map(([column, [, quantity, scale]]) => {
      const statistics = gpuStatistics(readings, quantity, scale);
      const kind = column.startsWith('p99') ? 'p99' : 'avg';
      return statistics && statistic(statistics, kind).toFixed(2);
    });
  return {
    requestRate: rate('request_throughput') ?? 0,
    load: [
      name,
      level.value,
      input === undefined ? null : Math.trunc(input),
      run.plan.workload.reusedAfter,
      ...values.map((value) => value?.toFixed(2) ?? null),
    ],
    gpus: [...telemetry.gpus.values()].map((gpu, at) => [name, at, ...gpuCells(gpu)]),
  };
}

/** The tool puts the highest throughput first. */
export function analyzeCsv(measured: readonly PointRows[], level: LoadLevel): string {
  const points = [...measured].sort((one, other) => other.requestRate - one.requestRate);
  const load = levelColumn(level);
  return pythonCsv([
    [
      'Config Name',
      load,
      'ISL',
      'Num Dataset Entries',
      ...Object.keys({ ...P99_COLUMNS, ...RATE_COLUMNS }),
    ],
    ...points.map((point) => point.load),
    [],
    ['Config Name', 'GPU', ...Object.keys(GPU_COLUMNS)],
    ...points.flatMap((point) => point.gpus),
  ]);
}
