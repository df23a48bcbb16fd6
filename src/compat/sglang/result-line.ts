/** The line that SGLang's benchmark appends to its result file, with its keys in the tool's order. */

import type { JsonObject } from '../../core/json.js';
import type { Summary } from '../../core/summary.js';
import { writeChunks } from '../../io/result-file.js';
import { amountOf } from '../../io/values.js';
import type { CommandLine } from '../command-line.js';
import { mainName } from '../flag-table.js';
import { caveatField, jsonChunks } from '../result-files.js';
import { flagOfField } from '../vllm/flags.js';
import { COLUMNS, latencyFields, localTime, orInfinite, plainName } from '../vllm/result-file.js';
import type { SglangDataset } from './datasets.js';
import { SGLANG_FLAGS } from './flags.js';
import type { SglangResults } from './results.js';
import type { SglangTranslation } from './translate.js';

interface ResultFile {
  readonly path: string;
  /** The fields that repeat the command line. */
  readonly heading: JsonObject;
  readonly isDetailed: boolean;
}

const FILE_SETTINGS = ['sharegpt_output_len'];
const RANDOM_SETTINGS = ['random_input_len', 'random_output_len', 'random_range_ratio'];
const SETTINGS: Readonly<Record<SglangDataset, readonly string[]>> = {
  sharegpt: FILE_SETTINGS,
  custom: FILE_SETTINGS,
  openai: FILE_SETTINGS,
  random: RANDOM_SETTINGS,
  'random-ids': RANDOM_SETTINGS,
  image: RANDOM_SETTINGS,
  mooncake: [],
  'generated-shared-prefix': [
    'gsp_num_groups',
    'gsp_prompts_per_group',
    'gsp_system_prompt_len',
    'gsp_question_len',
    'gsp_output_len',
    'gsp_range_ratio',
    'gsp_group_distribution',
    'gsp_zipf_alpha',
  ],
};
const DETAILS = ['output_lens', 'ttfts', 'itls', 'generated_texts', 'errors'];

/** A flag's value or default, without marking the flag as one that had an effect. */
function settingOf(line: CommandLine, field: string): unknown {
  const name = flagOfField(field);
  const flags = Object.values(SGLANG_FLAGS).flat();
  const value = line.peek(name) ?? flags.find((flag) => mainName(flag) === name)?.default ?? null;
  const amount = typeof value === 'string' ? amountOf(value) : Number.NaN;
  return Number.isFinite(amount) ? amount : value;
}

function defaultName(line: CommandLine, { backend, dataset }: SglangTranslation): string {
  const setting = (field: string): unknown => settingOf(line, field);
  const monthAndDay = localTime(new Date()).slice(5, 10).replace('-', '');
  const lengths = [setting('random_input_len'), setting('random_output_len')];
  const parts = [
    plainName(backend),
    monthAndDay,
    setting('num_prompts'),
    ...(SETTINGS[dataset] === RANDOM_SETTINGS ? lengths : [dataset]),
    ...(dataset === 'image' ? [`${setting('image_count')}imgs`, setting('image_resolution')] : []),
  ];
  return `${parts.join('_')}.jsonl`;
}

/** Under its old name, the tool wrote the settings of sharegpt and random for every dataset. */
export function readResultFile(
  line: CommandLine,
  translation: SglangTranslation,
  isOldName: boolean,
): ResultFile {
  const { backend, dataset, traffic } = translation;
  const settings = [
    ...(isOldName ? [...FILE_SETTINGS, ...RANDOM_SETTINGS] : []),
    ...SETTINGS[dataset],
  ];
  return {
    path: line.text('--output-file') ?? defaultName(line, translation),
    heading: {
      tag: line.text('--tag') ?? null,
      backend: plainName(backend),
      dataset_name: dataset,
      request_rate: dataset === 'mooncake' ? 'trace' : orInfinite(traffic.rate),
      max_concurrency: traffic.maxConcurrency,
      ...Object.fromEntries(settings.map((field) => [field, settingOf(line, field)])),
    },
    isDetailed: line.has('--output-details'),
  };
}

function figureFields(results: SglangResults): JsonObject {
  const { metrics, percents } = results.settings;
  const statistics = new Map(results.metrics);
  const latencies = metrics.flatMap((metric) =>
    latencyFields(
      metric === 'e2el' ? 'e2e_latency' : metric,
      statistics.get(metric) ?? null,
      percents,
    ),
  );
  return {
    duration: results.seconds,
    completed: results.completed,
    total_input_tokens: results.inputTokens,
    total_input_text_tokens: results.textTokens,
    total_input_vision_tokens: results.visionTokens,
    total_output_tokens: results.outputTokens,
    total_output_tokens_retokenized: results.retokenizedTokens,
    request_throughput: results.requestRate,
    input_throughput: results.inputRate,
    output_throughput: results.outputRate,
    total_throughput: results.tokenRate,
    ...Object.fromEntries(latencies),
    concurrency: results.concurrency,
    accept_length: results.acceptLength,
    max_output_tokens_per_s: results.peakEventRate,
    max_concurrent_requests: results.peakConcurrency,
  };
}

function goodputFields({ attainment, goodRate }: SglangResults): JsonObject {
  if (attainment === null) return {};
  return {
    goodput_slos_ms: attainment.limitsMs,
    request_goodput: goodRate,
    slo_attainment: attainment.share,
    slo_attainment_by_metric: attainment.shareByMetric,
  };
}

/** Records do not say which tier of the cache held a token. */
function cacheFields({ cache }: SglangResults): JsonObject {
  if (cache === null) return {};
  const report = {
    total_prompt_tokens: cache.promptTokens,
    total_cached_tokens: cache.cachedTokens,
    cache_hit_rate_pct: cache.percent && Number(cache.percent.toFixed(2)),
    device_cached_tokens: null,
    host_cached_tokens: null,
    storage_cached_tokens: null,
    storage_backend: null,
  };
  return { cache_report: report };
}

function detailFields({ requests, cache }: SglangResults): JsonObject {
  const columns = Object.entries(COLUMNS).filter(([name]) => DETAILS.includes(name));
  return {
    // Unlike the total, these are the server's counts.
    input_lens: requests.map(({ record }) => record.inputTokens),
    ...Object.fromEntries(columns.map(([name, read]) => [name, requests.map(read)])),
    ...(cache && {
      cached_tokens: requests.map(({ record }) => record.cachedTokens),
      cached_tokens_details: requests.map(() => null),
    }),
  };
}

async function* asLine(fields: JsonObject): AsyncGenerator<string> {
  yield* jsonChunks(fields);
  yield '\n';
}

export async function appendResult(
  file: ResultFile,
  results: SglangResults,
  summary: Summary,
): Promise<void> {
  const fields = {
    ...file.heading,
    server_info: results.serverInfo,
    ...figureFields(results),
    ...goodputFields(results),
    ...cacheFields(results),
    ...(file.isDetailed && detailFields(results)),
    ...caveatField(summary),
  };
  await writeChunks(file.path, asLine(fields), true, '');
}
