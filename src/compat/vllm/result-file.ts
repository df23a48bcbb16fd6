/** The result file of vLLM's benchmark: one flat object, with its keys in the tool's order. */

import { isAbsolute, join, parse } from 'node:path';
import type { JsonObject } from '../../core/json.js';
import type { Plan } from '../../core/plan.js';
import type { Summary } from '../../core/summary.js';
import { writeChunks } from '../../io/result-file.js';
import { badValue } from '../../io/values.js';
import type { CommandLine } from '../command-line.js';
import type { SampleStatistics } from '../numpy-statistics.js';
import type { CompletedRun } from '../requests.js';
import { caveatField, floatText, jsonChunks } from '../result-files.js';
import { rampRate, type Traffic } from './load.js';
import type { VllmRequest, VllmResults } from './results.js';
import type { VllmTranslation } from './translate.js';

interface ResultFile {
  readonly backend: string;
  readonly label: string | null;
  readonly metadata: Readonly<Record<string, string>>;
  readonly isDetailed: boolean;
  readonly isAppended: boolean;
  /** The file's path. `defaultName` applies without `--result-filename`. */
  pathOf(defaultName: string): string;
}

interface ResultHeading extends ResultFile {
  readonly date: string;
  readonly modelId: string;
  readonly tokenizerId: string | null;
}

const seconds = (ms: number | null): number | null => (ms === null ? null : ms / 1000);

export const COLUMNS: Readonly<Record<string, (request: VllmRequest) => unknown>> = {
  input_lens: (request) => request.inputTokens,
  output_lens: (request) => request.outputTokens,
  ttfts: (request) => seconds(request.ttftMs),
  itls: (request) => request.gapsMs.map(seconds),
  latencies: (request) => seconds(request.latencyMs),
  start_times: (request) => request.startUs / 1e6,
  queue_times: (request) => seconds(request.queueMs),
  generated_texts: ({ record }) => record.text ?? '',
  errors: ({ record, succeeded }) =>
    succeeded ? '' : `${record.failure?.kind ?? record.outcome}: ${record.failure?.message ?? ''}`,
};
const UNDETAILED_COLUMNS = ['latencies', 'queue_times'];
const POOLING_COLUMNS = [...UNDETAILED_COLUMNS, 'input_lens', 'errors'];
const CURRENT_ONLY_COLUMNS = [...UNDETAILED_COLUMNS, 'start_times'];

function readPair(pair: string): [string, string] {
  const [name = '', value] = pair.split(/=(.*)/s);
  if (value === undefined) throw badValue('--metadata', pair, 'pairs such as tp=2');
  return [name.trim(), value.trim()];
}

/** A template or a module is named by its file, without the folder. */
export function plainName(backend: string): string {
  return /[/\\]|\.(ya?ml|json|[cm]?js)$/.test(backend) ? parse(backend).name : backend;
}

/** JSON has no infinity. */
export function orInfinite(value: number): number | string {
  return Number.isFinite(value) ? value : 'inf';
}

/** Null if no result file is requested. */
export function readResultFile(line: CommandLine, backend: string): ResultFile | null {
  const isAppended = line.has('--append-result');
  if (!line.has('--save-result') && !isAppended) return null;
  const folder = line.text('--result-dir') ?? '';
  const name = line.text('--result-filename');
  return {
    backend: plainName(backend),
    label: line.text('--label') ?? null,
    metadata: Object.fromEntries(line.all('--metadata').map(readPair)),
    isDetailed: line.has('--save-detailed'),
    isAppended,
    pathOf: (defaultName) => (name && isAbsolute(name) ? name : join(folder, name ?? defaultName)),
  };
}

export function localTime(date: Date): string {
  return new Date(date.getTime() - date.getTimezoneOffset() * 60_000).toISOString().slice(0, -1);
}

function resultName(heading: ResultHeading, traffic: Traffic): string {
  const { ramp, rate, maxConcurrency } = traffic;
  const load = ramp ? `ramp-up-${ramp.strategy}-${ramp.start}qps-${ramp.end}` : floatText(rate);
  const cap = maxConcurrency === null ? '' : `-concurrency${maxConcurrency}`;
  const model = heading.modelId.split('/').at(-1);
  return `${heading.label ?? heading.backend}-${load}qps${cap}-${model}-${heading.date}.json`;
}

function settingFields(heading: ResultHeading, results: VllmResults, plan: Plan): JsonObject {
  const { isCurrent, traffic } = results.settings;
  const { ramp } = traffic;
  return {
    date: heading.date,
    ...(isCurrent && { endpoint_type: heading.backend }),
    backend: heading.backend,
    ...(isCurrent && { label: heading.label }),
    model_id: heading.modelId,
    tokenizer_id: heading.tokenizerId,
    ...(!isCurrent && { best_of: plan.target.extraBody.best_of ?? 1 }),
    num_prompts: traffic.requests,
    ...heading.metadata,
    request_rate: orInfinite(traffic.rate),
    burstiness: orInfinite(traffic.burstiness),
    max_concurrency: traffic.maxConcurrency,
    ...(ramp && {
      ramp_up_strategy: ramp.strategy,
      ramp_up_start_rps: ramp.start,
      ramp_up_end_rps: ramp.end,
    }),
  };
}

/** The totals of embeddings and rerank, which vLLM calls pooling. */
function poolingFields(results: VllmResults): JsonObject {
  return {
    duration: results.seconds,
    completed: results.completed,
    total_input_tokens: results.inputTokens,
    total_input_sequences: results.items,
    request_throughput: results.requestRate,
    input_sequence_throughput: results.itemRate,
    total_token_throughput: results.tokenRate,
  };
}

function totalFields(results: VllmResults): JsonObject {
  const { isCurrent, generates = true } = results.settings;
  if (!generates) return poolingFields(results);
  return {
    duration: results.seconds,
    completed: results.completed,
    ...(isCurrent && { failed: results.failed }),
    total_input_tokens: results.inputTokens,
    total_output_tokens: results.outputTokens,
    request_throughput: results.requestRate,
    // The legacy script's key ends in a colon, which its consumers expect.
    [isCurrent ? 'request_goodput' : 'request_goodput:']: results.goodRate,
    output_throughput: results.outputRate,
    total_token_throughput: results.tokenRate,
  };
}

function columnFields({ settings, requests }: VllmResults, isDetailed: boolean): JsonObject {
  const isWritten = (name: string): boolean =>
    settings.isCurrent
      ? isDetailed || UNDETAILED_COLUMNS.includes(name)
      : !CURRENT_ONLY_COLUMNS.includes(name);
  const applies = (name: string): boolean =>
    settings.generates !== false || POOLING_COLUMNS.includes(name);
  const columns = Object.entries(COLUMNS).filter(([name]) => applies(name) && isWritten(name));
  return Object.fromEntries(columns.map(([name, read]) => [name, requests.map(read)]));
}

/** The time at which a ramp reached each whole rate. */
function rampFields({ settings, requests }: VllmResults, summary: Summary): JsonObject {
  const { ramp, requests: total } = settings.traffic;
  if (ramp === null) return {};
  const zeroMs = Date.parse(summary.started_at ?? '') || 0;
  const events: JsonObject[] = [];
  let next = Math.floor(ramp.start);
  for (const { record } of requests) {
    const rate = rampRate(ramp, record.conversation / Math.max(1, total - 1));
    const timestamp = localTime(new Date(zeroMs + record.dueUs / 1000));
    for (; next <= rate; next++) events.push({ rps: next, timestamp });
  }
  return { rps_change_events: events };
}

export function latencyFields(
  metric: string,
  statistics: SampleStatistics | null,
  percents: readonly number[],
): [string, number | null][] {
  return [
    [`mean_${metric}_ms`, statistics?.mean ?? null],
    [`median_${metric}_ms`, statistics?.percentile(50) ?? null],
    [`std_${metric}_ms`, statistics?.deviation ?? null],
    ...percents.map((percent): [string, number | null] => [
      `p${percent}_${metric}_ms`,
      statistics?.percentile(percent) ?? null,
    ]),
  ];
}

function metricFields({ metrics, settings }: VllmResults): JsonObject {
  const fields = metrics.flatMap(([metric, statistics]) =>
    latencyFields(metric, statistics, settings.percents),
  );
  return Object.fromEntries(fields);
}

/** Returns the file's path. */
export async function writeResult(
  file: ResultFile,
  { modelId, options, traffic }: VllmTranslation,
  results: VllmResults,
  { plan, summary }: CompletedRun,
): Promise<string> {
  const heading = {
    ...file,
    // YYYYMMDD-HHMMSS
    date: localTime(new Date()).slice(0, 19).replace(/[-:]/g, '').replace('T', '-'),
    modelId: modelId ?? plan.target.models[0]?.name ?? '',
    tokenizerId: options.tokenizer ?? null,
  };
  const fields = {
    ...settingFields(heading, results, plan),
    ...totalFields(results),
    ...columnFields(results, heading.isDetailed),
    ...(results.settings.isCurrent &&
      results.settings.generates !== false && {
        max_output_tokens_per_s: results.peakEventRate,
        max_concurrent_requests: results.peakConcurrency,
        rtfx: results.audioRate,
      }),
    ...rampFields(results, summary),
    ...metricFields(results),
    ...caveatField(summary),
  };

  const path = file.pathOf(resultName(heading, traffic));
  await writeChunks(path, jsonChunks(fields), file.isAppended);
  return path;
}
