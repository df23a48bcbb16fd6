/** The summary of `genai-perf analyze`: a row for each point, then one for each GPU at each. */
import type { LoadLevel } from './config.js';
import type { GenaiFigures } from './figures.js';
import { GPU_METRICS, pythonCsv, statistic } from './tables.js';

type Row = readonly (string | number | null)[];

export interface PointRows {
  readonly requestRate: number;
  readonly load: Row;
  readonly gpus: readonly Row[];
}

const TAILS = {
  'p99 Time To First Token (ms)': 'time_to_first_token',
  'p99 Inter Token Latency (ms)': 'inter_token_latency',
  'p99 Request Latency (ms)': 'request_latency',
  'p99 Output Sequence Length (tokens)': 'output_sequence_length',
};
const RATES = {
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

export function analyzeRows(figures: GenaiFigures, index: number): PointRows {
  const { run, level, perRequest, totals, telemetry } = figures;
  const name = `${run.plan.target.models[0]?.name}_run_config_${index}`;
  const tail = (metric: string): number | undefined =>
    perRequest.find((it) => it.name === metric)?.value.percentile(99);
  const rate = (metric: string): number | undefined =>
    totals.find((it) => it.name === metric)?.value;
  const input = tail('input_sequence_length');
  const values = [...Object.values(TAILS).map(tail), ...Object.values(RATES).map(rate)];

  const gpuCells = (gpu: string): Row =>
    Object.entries(GPU_COLUMNS).map(([column, [, quantity, scale]]) => {
      const statistics = telemetry.statistics(gpu, quantity, scale);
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
    gpus: telemetry.gpus().map((gpu, at) => [name, at, ...gpuCells(gpu)]),
  };
}

/** The tool puts the highest throughput first. */
export function analyzeCsv(measured: readonly PointRows[], { mode }: LoadLevel): string {
  const points = [...measured].sort((one, other) => other.requestRate - one.requestRate);
  const load = mode === 'request_rate' ? 'Request Rate' : 'Concurrency';
  return pythonCsv([
    ['Config Name', load, 'ISL', 'Num Dataset Entries', ...Object.keys({ ...TAILS, ...RATES })],
    ...points.map((point) => point.load),
    [],
    ['Config Name', 'GPU', ...Object.keys(GPU_COLUMNS)],
    ...points.flatMap((point) => point.gpus),
  ]);
}
