/** A run's results by GenAI-Perf's definitions. A metric with no samples is omitted. */

import type { GpuReading, Reading } from '../../core/scrape.js';
import { readRounds } from '../../results/store/blocks.js';
import { loadTokenizer } from '../../workload/tokenizer/tokenizer.js';
import { perSecond, type SampleStatistics, statisticsOf, totalOf } from '../numpy-statistics.js';
import {
  type CompletedRun,
  type CountedRequest,
  countTokens,
  firstStartUs,
  lastFinishUs,
  type TimedRequest,
  timePerTokenMs,
} from '../requests.js';
import { isBatchType } from './batches.js';
import type { ArtifactSettings, LoadLevel } from './config.js';

/** GPU readings and Triton's server-side times, from a run's scraped metrics pages. */
export interface Telemetry {
  /** Each GPU's readings, by UUID. */
  readonly gpus: ReadonlyMap<string, readonly GpuReading[]>;
  /** Each page's last good reading. */
  readonly latest: readonly Reading[];
}

export async function readTelemetry(folder: string): Promise<Telemetry> {
  const gpus = new Map<string, GpuReading[]>();
  const latest: Reading[] = [];
  for await (const round of readRounds(folder)) {
    const seen = new Map<string, GpuReading>();
    for (const [page, reading] of round.entries()) {
      if (reading.error !== null) continue;
      latest[page] = reading;
      for (const [gpu, values] of Object.entries(reading.gpus ?? {})) {
        // Two pages may describe one GPU, and their energy counters start from different times.
        seen.set(gpu, { ...values, ...seen.get(gpu) });
      }
    }
    for (const [gpu, values] of seen) {
      if (!gpus.has(gpu)) gpus.set(gpu, []);
      gpus.get(gpu)?.push(values);
    }
  }
  return { gpus, latest };
}

export function gpuStatistics(
  readings: readonly GpuReading[],
  quantity: keyof GpuReading,
  scale = 1,
): SampleStatistics | null {
  const values = readings.map((reading) => reading[quantity]);
  return statisticsOf(values.map((value) => (value === undefined ? null : value * scale)));
}

export interface GenaiMetric<Value> {
  readonly name: string;
  readonly unit: string;
  readonly value: Value;
}

export interface GenaiMetrics {
  readonly perRequest: readonly GenaiMetric<SampleStatistics>[];
  readonly totals: readonly GenaiMetric<number>[];
}

export interface GenaiResults extends GenaiMetrics {
  readonly run: CompletedRun;
  readonly settings: ArtifactSettings;
  readonly level: LoadLevel;
  /** Only the successful requests. */
  readonly requests: readonly CountedRequest[];
  readonly telemetry: Telemetry;
}

type Sample = (request: CountedRequest) => number | null;

const ratePerSecond = (count: number | null, ms: number | null): number | null =>
  perSecond(count, ms && ms / 1000);

/** In the order of the tool's rows. */
const METRICS: Readonly<Record<string, readonly [unit: string, read: Sample]>> = {
  time_to_first_token: ['ms', (request) => request.ttftMs],
  time_to_second_token: ['ms', (request) => request.secondGapMs],
  request_latency: ['ms', (request) => request.latencyMs],
  inter_token_latency: ['ms', timePerTokenMs],
  output_token_throughput_per_user: [
    'tokens/sec/user',
    (it) => ratePerSecond(1, timePerTokenMs(it)),
  ],
  output_token_throughput_per_request: [
    'tokens/sec',
    (it) => ratePerSecond(it.outputTokens, it.latencyMs),
  ],
  output_sequence_length: ['tokens', (request) => request.outputTokens],
  input_sequence_length: ['tokens', (request) => request.inputTokens],
};
const ONLY_CURRENT = /second_token|per_user/;
const ONLY_LEGACY = /per_request/;

export const GOODPUT_METRICS = Object.keys(METRICS).filter((name) => !name.includes('sequence'));

/** A throughput limit is a minimum, and a time limit is a maximum. */
function meetsGoodput(request: CountedRequest, limits: ReadonlyMap<string, number>): boolean {
  return [...limits].every(([name, limit]) => {
    const value = METRICS[name]?.[1](request) ?? null;
    return value !== null && (name.includes('throughput') ? value >= limit : value <= limit);
  });
}

export function computeMetrics(
  requests: readonly CountedRequest[],
  { isLegacy, goodput, service }: ArtifactSettings,
): GenaiMetrics {
  const generates = !isBatchType(service.type);
  const perRequest = Object.entries(METRICS).flatMap(([name, [unit, read]]) => {
    const isWanted = generates
      ? !(isLegacy ? ONLY_CURRENT : ONLY_LEGACY).test(name)
      : name === 'request_latency';
    const value = isWanted ? statisticsOf(requests.map(read)) : null;
    return value === null ? [] : [{ name, unit, value }];
  });

  const spanUs = lastFinishUs(requests) - firstStartUs(requests);
  const seconds = requests.length === 0 ? null : spanUs / 1e6;
  const rate = (count: number | null): number | null => perSecond(count, seconds);
  const tokens = generates ? totalOf(requests.map((request) => request.outputTokens)) : null;
  const good = goodput && requests.filter((request) => meetsGoodput(request, goodput)).length;
  const totals = [
    { name: 'output_token_throughput', unit: 'tokens/sec', value: rate(tokens) },
    { name: 'request_throughput', unit: 'requests/sec', value: rate(requests.length) },
    { name: 'request_goodput', unit: 'requests/sec', value: rate(good) },
    { name: 'request_count', unit: 'count', value: isLegacy ? null : requests.length },
  ].filter((total): total is GenaiMetric<number> => total.value !== null);
  return { perRequest, totals };
}

export async function genaiResults(
  timed: readonly TimedRequest[],
  run: CompletedRun,
  settings: ArtifactSettings,
  level: LoadLevel,
): Promise<GenaiResults> {
  const file = run.plan.workload.tokenizerFile;
  const tokenizer = file && (await loadTokenizer(file.path));
  const requests = timed.filter((it) => it.succeeded).map((it) => countTokens(it, tokenizer));
  const telemetry = await readTelemetry(run.folder);
  return { ...computeMetrics(requests, settings), run, settings, level, requests, telemetry };
}
