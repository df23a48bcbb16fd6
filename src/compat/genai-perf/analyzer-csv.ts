/** The CSV of perf_analyzer's `-f`, which Model Analyzer reads. Times are whole microseconds. */

import type { Counter, GpuReading } from '../../core/scrape.js';
import { csvLine } from '../../report/csv.js';
import { meansByModel } from '../../results/analysis/overlapping-pages.js';
import { durationsOf } from '../../results/metrics/durations.js';
import { sumBy } from '../../results/stats/statistics.js';
import { perSecond, statisticsOf } from '../numpy-statistics.js';
import type { MeasuredSpan } from './analyzer-windows.js';
import { type LoadLevel, levelColumn } from './config.js';
import { gpuStatistics, readTelemetry, type Telemetry } from './results.js';

export type AnalyzerRow = Readonly<Record<string, number | string | null>>;

interface AnalyzerColumns {
  readonly isVerbose: boolean;
  readonly hasMetrics: boolean;
  /** An extra percentile column, which replaces the mean. */
  readonly percent: number | null;
}

const SERVER_STAGES: Readonly<Record<string, Counter>> = {
  'Server Queue': 'queueSumS',
  'Server Compute Input': 'computeInputSumS',
  'Server Compute Infer': 'computeInferSumS',
  'Server Compute Output': 'computeOutputSumS',
};

/** Model Analyzer tolerates a missing column, but fails on an empty time cell. */
function serverCells({ latest }: Telemetry, waitUs: number): AnalyzerRow {
  const stages: [string, number][] = [];
  for (const [column, counter] of Object.entries(SERVER_STAGES)) {
    const pages = latest.filter(({ values }) => values[counter] !== undefined);
    const total = (name: Counter): number => sumBy(pages, ({ values }) => values[name] ?? 0);
    const requests = total('queueCount');
    if (requests === 0) return {};
    // A mean over an ensemble's models would be that of the one that runs for every token.
    const means = [...meansByModel(pages, counter, 'queueCount').values()];
    const meanS = means.length > 0 ? Math.max(...means) : total(counter) / requests;
    stages.push([column, Math.round(meanS * 1e6)]);
  }
  const serverUs = sumBy(stages, ([, meanUs]) => meanUs);
  return {
    'Network+Server Send/Recv': Math.max(0, waitUs - serverUs),
    ...Object.fromEntries(stages),
  };
}

function gpuCells(telemetry: Telemetry): AnalyzerRow {
  const cell = (quantity: keyof GpuReading, isPeak: boolean): string =>
    [...telemetry.gpus]
      .map(([gpu, readings]) => {
        const statistics = gpuStatistics(readings, quantity);
        if (statistics === null) return '';
        const value = isPeak ? statistics.percentile(100) : statistics.mean;
        return `${gpu.replace(/[:;]/g, '-')}:${Number(value.toFixed(6))};`;
      })
      .join('');
  return {
    'Avg GPU Utilization': cell('use', false),
    'Avg GPU Power Usage': cell('powerW', false),
    'Max GPU Memory Usage': cell('memoryUsedBytes', true),
    'Total GPU Memory': cell('memoryTotalBytes', true),
  };
}

/** The span must contain a successful request. */
export async function analyzerRow(
  level: LoadLevel,
  { endUs, requests }: MeasuredSpan,
  folder: string,
  { isVerbose, hasMetrics, percent }: AnalyzerColumns,
): Promise<AnalyzerRow> {
  const telemetry = await readTelemetry(folder);
  const latency = statisticsOf(requests.map(({ latencyMs }) => latencyMs && latencyMs * 1000));
  const sending = statisticsOf(requests.map(({ record }) => durationsOf(record).send_lag));
  const sendUs = Math.round(sending?.mean ?? Number.NaN);
  const meanUs = Math.round(latency?.mean ?? Number.NaN);
  const events = sumBy(requests, ({ record }) => record.events);
  const rate = (count: number): number => Number(perSecond(count, endUs / 1e6)?.toPrecision(6));
  const percents = [...new Set([50, 90, 95, 99, percent ?? 50])].sort((one, other) => one - other);

  return {
    [levelColumn(level)]: level.value,
    'Inferences/Second': rate(requests.length),
    ...(requests[0]?.ttftMs !== null && { 'Response Throughput': rate(events) }),
    'Client Send': sendUs,
    ...serverCells(telemetry, meanUs),
    // Replies are timed as they are read, so there is no separate receive time.
    'Client Recv': null,
    ...Object.fromEntries(
      percents.map((it) => [`p${it} latency`, Math.round(latency?.percentile(it) ?? Number.NaN)]),
    ),
    ...(isVerbose && percent === null && { 'Avg latency': meanUs }),
    ...(isVerbose && { 'request/response': sendUs, 'response wait': meanUs }),
    ...(isVerbose && hasMetrics && gpuCells(telemetry)),
  };
}

/** Writes only the columns that every row has. */
export function analyzerCsv(rows: readonly AnalyzerRow[]): string {
  const columns = Object.keys(rows[0] ?? {}).filter((name) => rows.every((row) => name in row));
  return [columns, ...rows.map((row) => columns.map((name) => row[name]))].map(csvLine).join('');
}
