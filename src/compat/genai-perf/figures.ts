/** A run's figures by GenAI-Perf's definitions. A metric with no samples is left out. */
import type { Plan } from '../../core/plan.js';
import type { Summary } from '../../core/summary.js';
import { loadTokenizer, type Tokenizer } from '../../workload/tokenizer/tokenizer.js';
import { finishUs, paceMs, type TimedRequest } from '../requests.js';
import { perSecond, type SampleStatistics, statisticsOf, totalOf } from '../sample-statistics.js';
import type { ArtifactSettings, LoadLevel } from './config.js';
import { readTelemetry, type Telemetry } from './telemetry.js';

export interface GenaiRequest extends TimedRequest {
  readonly inputTokens: number | null;
  readonly outputTokens: number | null;
}

export interface GenaiMetric<Value> {
  readonly name: string;
  readonly unit: string;
  readonly value: Value;
}

export interface Measures {
  readonly perRequest: readonly GenaiMetric<SampleStatistics>[];
  readonly totals: readonly GenaiMetric<number>[];
}

export interface GenaiRun {
  readonly folder: string;
  readonly plan: Plan;
  readonly summary: Summary;
}

export interface GenaiFigures extends Measures {
  readonly run: GenaiRun;
  readonly settings: ArtifactSettings;
  readonly level: LoadLevel;
  /** The successes. */
  readonly requests: readonly GenaiRequest[];
  readonly telemetry: Telemetry;
}

type Read = (request: GenaiRequest) => number | null;

const tokenGapMs: Read = (request) =>
  request.record.events < 2 ? null : paceMs(request, request.outputTokens);
const inverse = (count: number | null, ms: number | null): number | null =>
  perSecond(count, ms && ms / 1000);

/** In the order of the tool's rows. */
const METRICS: Readonly<Record<string, readonly [unit: string, read: Read]>> = {
  time_to_first_token: ['ms', (request) => request.ttftMs],
  time_to_second_token: ['ms', (request) => request.secondGapMs],
  request_latency: ['ms', (request) => request.latencyMs],
  inter_token_latency: ['ms', tokenGapMs],
  output_token_throughput_per_user: ['tokens/sec/user', (it) => inverse(1, tokenGapMs(it))],
  output_token_throughput_per_request: [
    'tokens/sec',
    (it) => inverse(it.outputTokens, it.latencyMs),
  ],
  output_sequence_length: ['tokens', (request) => request.outputTokens],
  input_sequence_length: ['tokens', (request) => request.inputTokens],
};
const ONLY_CURRENT = /second_token|per_user/;
const ONLY_LEGACY = /per_request/;

export const GOODPUT_METRICS = Object.keys(METRICS).filter((name) => !name.includes('sequence'));

/** The tool counts both texts itself. Without a tokenizer, the server's counts stand in. */
function counted(request: TimedRequest, tokenizer: Tokenizer | null): GenaiRequest {
  const { inputTokens, outputTokens, outputSource, promptTokens, text } = request.record;
  if (tokenizer === null) return { ...request, inputTokens, outputTokens };
  const isCounted = outputSource === 'tokenizer' || !text;
  return {
    ...request,
    inputTokens: promptTokens ?? inputTokens,
    outputTokens: isCounted ? outputTokens : tokenizer.count(text),
  };
}

/** Throughputs are lower limits, and times upper ones. */
function isGood(request: GenaiRequest, limits: ReadonlyMap<string, number>): boolean {
  return [...limits].every(([name, limit]) => {
    const value = METRICS[name]?.[1](request) ?? null;
    return value !== null && (name.includes('throughput') ? value >= limit : value <= limit);
  });
}

export function measuresOf(
  requests: readonly GenaiRequest[],
  { isLegacy, goodput, service }: ArtifactSettings,
): Measures {
  const generates = service.type !== 'embeddings';
  const perRequest = Object.entries(METRICS).flatMap(([name, [unit, read]]) => {
    const isWanted = generates
      ? !(isLegacy ? ONLY_CURRENT : ONLY_LEGACY).test(name)
      : name === 'request_latency';
    const value = isWanted ? statisticsOf(requests.map(read)) : null;
    return value === null ? [] : [{ name, unit, value }];
  });

  const fromUs = requests.reduce((least, { startUs }) => Math.min(least, startUs), Infinity);
  const toUs = requests.reduce((most, request) => Math.max(most, finishUs(request)), 0);
  const seconds = requests.length === 0 ? null : (toUs - fromUs) / 1e6;
  const tokens = generates ? totalOf(requests.map((request) => request.outputTokens)) : null;
  const good = goodput && requests.filter((request) => isGood(request, goodput)).length;
  const totals = [
    { name: 'output_token_throughput', unit: 'tokens/sec', value: perSecond(tokens, seconds) },
    {
      name: 'request_throughput',
      unit: 'requests/sec',
      value: perSecond(requests.length, seconds),
    },
    { name: 'request_goodput', unit: 'requests/sec', value: perSecond(good, seconds) },
    { name: 'request_count', unit: 'count', value: isLegacy ? null : requests.length },
  ].filter((total): total is GenaiMetric<number> => total.value !== null);
  return { perRequest, totals };
}

export async function genaiFigures(
  timed: readonly TimedRequest[],
  run: GenaiRun,
  settings: ArtifactSettings,
  level: LoadLevel,
): Promise<GenaiFigures> {
  const file = run.plan.workload.tokenizerFile;
  const tokenizer = file && (await loadTokenizer(file.path));
  const requests = timed.filter((it) => it.succeeded).map((it) => counted(it, tokenizer));
  const telemetry = await readTelemetry(run.folder);
  return { ...measuresOf(requests, settings), run, settings, level, requests, telemetry };
}
