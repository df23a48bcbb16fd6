/** The metrics of one request, by AIPerf's definitions. What was not measured is null. */

import { perSecond } from '../numpy-statistics.js';
import { type CountedRequest, timePerTokenMs } from '../requests.js';

export interface MeasuredRequest extends CountedRequest {
  /** Whether the server's counts stand in for the tokenizer's. */
  readonly hasServerCounts: boolean;
  /** Null if no limit was sent. */
  readonly askedTokens: number | null;
}

export interface MetricName {
  readonly tag: string;
  readonly header: string;
  readonly unit: string;
}

type Reader = (request: MeasuredRequest) => number | readonly number[] | null;

export interface RecordMetric extends MetricName {
  readonly read: Reader;
}

function metric(tag: string, header: string, unit: string, read: Reader): RecordMetric {
  return { tag, header, unit, read };
}

const ratePerSecond = (count: number | null, ms: number | null): number | null =>
  perSecond(count, ms && ms / 1000);

function difference(one: number | null, other: number | null): number | null {
  return one === null || other === null ? null : one - other;
}

function percentOff(value: number | null, from: number | null): number | null {
  return value === null || !from ? null : ((value - from) / from) * 100;
}

function usageInput({ record }: MeasuredRequest): number | null {
  return record.inputSource === 'server' ? record.inputTokens : null;
}

function usageOutput({ record }: MeasuredRequest): number | null {
  return record.outputSource === 'server' ? record.outputTokens : null;
}

function usageTotal(request: MeasuredRequest): number | null {
  const [input, output] = [usageInput(request), usageOutput(request)];
  return input === null || output === null ? null : input + output;
}

/** How far the server's count is from the tokenizer's. */
export function usageDiffPercent(
  request: MeasuredRequest,
  side: 'input' | 'output',
): number | null {
  if (request.hasServerCounts) return null;
  const percent =
    side === 'input'
      ? percentOff(usageInput(request), request.inputTokens)
      : percentOff(usageOutput(request), request.outputTokens);
  return percent && Math.abs(percent);
}

function answerTokens({ outputTokens, record }: MeasuredRequest): number | null {
  return difference(outputTokens, record.reasoningTokens ?? 0);
}

function firstAnswerMs({ record, startUs, ttftMs }: MeasuredRequest): number | null {
  const atUs = record.answerUs ?? null;
  return atUs === null || ttftMs === null ? null : (atUs - startUs) / 1000;
}

function imagesOf({ record }: MeasuredRequest): number | null {
  return record.media?.images || null;
}

function exchangeMs({ record }: MeasuredRequest): number | null {
  return record.sentUs === null ? null : (record.endUs - record.sentUs) / 1000;
}

const PER_USER = 'tokens/sec/user';

/** The rows of the terminal's table, in its order. */
export const SHOWN_METRICS: readonly RecordMetric[] = [
  metric('time_to_first_token', 'Time to First Token', 'ms', (it) => it.ttftMs),
  metric('time_to_second_token', 'Time to Second Token', 'ms', (it) => it.secondGapMs),
  metric('time_to_first_output_token', 'Time to First Output Token', 'ms', firstAnswerMs),
  metric('request_latency', 'Request Latency', 'ms', (it) => it.latencyMs),
  metric('decode_duration', 'Decode Duration', 'ms', (it) => difference(it.latencyMs, it.ttftMs)),
  metric('inter_token_latency', 'Inter Token Latency', 'ms', timePerTokenMs),
  metric('output_token_throughput_per_user', 'Output Token Throughput Per User', PER_USER, (it) =>
    ratePerSecond(1, timePerTokenMs(it)),
  ),
  metric('e2e_output_token_throughput', 'E2E Output Token Throughput', PER_USER, (it) =>
    ratePerSecond(it.outputTokens, it.latencyMs),
  ),
  metric('output_sequence_length', 'Output Sequence Length', 'tokens', (it) => it.outputTokens),
  metric('input_sequence_length', 'Input Sequence Length', 'tokens', (it) => it.inputTokens),
];

const TOKEN_METRICS: readonly RecordMetric[] = [
  metric('inter_chunk_latency', 'Inter Chunk Latency', 'ms', ({ gapsMs }) =>
    gapsMs.length === 0 ? null : gapsMs,
  ),
  metric('prefill_throughput_per_user', 'Prefill Throughput Per User', PER_USER, (it) =>
    ratePerSecond(it.inputTokens, it.ttftMs),
  ),
  metric('output_token_count', 'Output Token Count', 'tokens', answerTokens),
  metric(
    'reasoning_token_count',
    'Reasoning Token Count',
    'tokens',
    (it) => it.record.reasoningTokens ?? null,
  ),
  metric('osl_mismatch_diff_pct', 'OSL Mismatch Diff %', '%', (it) =>
    percentOff(it.outputTokens, it.askedTokens),
  ),
];

const USAGE_METRICS: readonly RecordMetric[] = [
  metric('usage_prompt_tokens', 'Usage Prompt Tokens', 'tokens', usageInput),
  metric('usage_completion_tokens', 'Usage Completion Tokens', 'tokens', usageOutput),
  metric('usage_total_tokens', 'Usage Total Tokens', 'tokens', usageTotal),
  metric(
    'usage_reasoning_tokens',
    'Usage Reasoning Tokens',
    'tokens',
    (it) => it.record.reasoningTokens ?? null,
  ),
  metric(
    'usage_prompt_cache_read_tokens',
    'Usage Prompt Cache Read Tokens',
    'tokens',
    (it) => it.record.cachedTokens,
  ),
  metric('usage_prompt_tokens_diff_pct', 'Usage Prompt Diff %', '%', (it) =>
    usageDiffPercent(it, 'input'),
  ),
  metric('usage_completion_tokens_diff_pct', 'Usage Completion Diff %', '%', (it) =>
    usageDiffPercent(it, 'output'),
  ),
];

const HTTP_METRICS: readonly RecordMetric[] = [
  metric(
    'http_req_connection_overhead',
    'HTTP Connection Overhead',
    'ms',
    (it) => it.record.connectUs / 1000,
  ),
  metric('http_req_connection_reused', 'HTTP Connection Reused', 'ratio', (it) =>
    Number(it.record.connectUs === 0),
  ),
  metric('http_req_duration', 'HTTP Duration (excl. conn)', 'ms', exchangeMs),
  metric('http_req_total', 'HTTP Total Time', 'ms', (it) => (it.record.endUs - it.startUs) / 1000),
];

const IMAGE_METRICS: readonly RecordMetric[] = [
  metric('num_images', 'Number of Images', 'images', imagesOf),
  metric('image_throughput', 'Image Throughput', 'images/sec', (it) =>
    ratePerSecond(imagesOf(it), it.latencyMs),
  ),
  metric('image_latency', 'Image Latency', 'ms/image', (it) => {
    const images = imagesOf(it);
    return images && it.latencyMs && it.latencyMs / images;
  }),
];

/** The metrics of a request that succeeded. */
export const REQUEST_METRICS = [
  ...SHOWN_METRICS,
  ...TOKEN_METRICS,
  ...USAGE_METRICS,
  ...HTTP_METRICS,
  ...IMAGE_METRICS,
];

/** The only metric of a request that failed. */
export const ERROR_ISL = metric(
  'error_isl',
  'Error Input Sequence Length',
  'tokens',
  (it) => it.inputTokens,
);

export const GOODPUT_METRICS = REQUEST_METRICS.map(({ tag }) => tag).filter(
  (tag) => tag !== 'inter_chunk_latency',
);

/** A limit on a rate or on output is a minimum, and any other is a maximum. */
export function isGood(request: MeasuredRequest, limits: ReadonlyMap<string, number>): boolean {
  return [...limits].every(([name, limit]) => {
    const value = REQUEST_METRICS.find(({ tag }) => tag === name)?.read(request);
    if (typeof value !== 'number') return false;
    return /throughput|^output_/.test(name) ? value >= limit : value <= limit;
  });
}
