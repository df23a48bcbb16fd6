/** The CSV of perf_analyzer's `-f`, which Model Analyzer reads. Times are whole microseconds. */
import type { Counter } from '../../core/scrape.js';
import { csvLine } from '../../report/csv.js';
import { durationsOf } from '../../results/metrics/durations.js';
import { perSecond, statisticsOf } from '../sample-statistics.js';
import type { MeasuredSpan } from './analyzer-windows.js';
import type { LoadLevel } from './config.js';
import { readTelemetry, type Telemetry, type TelemetryQuantity } from './telemetry.js';

export type AnalyzerRow = Readonly<Record<string, number | string | null>>;

export interface AnalyzerColumns {
  readonly isVerbose: boolean;
  readonly hasMetrics: boolean;
  /** A further percentile, which takes the place of the mean. */
  readonly percent: number | null;
}

const SERVER_STAGES: Readonly<Record<string, Counter>> = {
  'Server Queue': 'queueSumS',
  'Server Compute Input': 'computeInputSumS',
  'Server Compute Infer': 'computeInferSumS',
  'Server Compute Output': 'computeOutputSumS',
};

/** Model Analyzer passes over a column that is absent, but fails on an empty time. */
function serverCells(telemetry: Telemetry, waitUs: number): AnalyzerRow {
  const stages: [string, number][] = [];
  for (const [column, counter] of Object.entries(SERVER_STAGES)) {
    const meanUs = telemetry.meanUs(counter);
    if (meanUs === null) return {};
    stages.push([column, Math.round(meanUs)]);
  }
  const insideUs = stages.reduce((sum, [, meanUs]) => sum + meanUs, 0);
  return {
    'Network+Server Send/Recv': Math.max(0, waitUs - insideUs),
    ...Object.fromEntries(stages),
  };
}

function gpuCells(telemetry: Telemetry): AnalyzerRow {
  const cell = (quantity: TelemetryQuantity, isPeak: boolean): string =>
    telemetry
      .gpus()
      .map((gpu) => {
        const statistics = telemetry.statistics(gpu, quantity);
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

/** `span` must hold a success. */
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
  const events = requests.reduce((sum, { record }) => sum + record.events, 0);
  const rate = (count: number): number => Number(perSecond(count, endUs / 1e6)?.toPrecision(6));
  const percents = [...new Set([50, 90, 95, 99, percent ?? 50])].sort((one, other) => one - other);

  return {
    [level.mode === 'request_rate' ? 'Request Rate' : 'Concurrency']: level.value,
    'Inferences/Second': rate(requests.length),
    ...(requests[0]?.ttftMs !== null && { 'Response Throughput': rate(events) }),
    'Client Send': sendUs,
    ...serverCells(telemetry, meanUs),
    // A reply is timed as it is read, so receiving it has no time of its own.
    'Client Recv': null,
    ...Object.fromEntries(
      percents.map((it) => [`p${it} latency`, Math.round(latency?.percentile(it) ?? Number.NaN)]),
    ),
    ...(isVerbose && percent === null && { 'Avg latency': meanUs }),
    ...(isVerbose && { 'request/response': sendUs, 'response wait': meanUs }),
    ...(isVerbose && hasMetrics && gpuCells(telemetry)),
  };
}

/** The columns that every row has. */
export function analyzerCsv(rows: readonly AnalyzerRow[]): string {
  const columns = Object.keys(rows[0] ?? {}).filter((name) => rows.every((row) => name in row));
  return [columns, ...rows.map((row) => columns.map((name) => row[name]))].map(csvLine).join('');
}
