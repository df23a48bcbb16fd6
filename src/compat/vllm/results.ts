/** A run's results by the definitions of vLLM's benchmark. Null means not measured. */

import type { Plan } from '../../core/plan.js';
import { isSingleToken } from '../../results/metrics/durations.js';
import { perSecond, type SampleStatistics, statisticsOf, totalOf } from '../numpy-statistics.js';
import {
  type CompletedRun,
  type CountedRequest,
  eventTimesUs,
  finishUs,
  firstStartUs,
  type TimedRequest,
  timePerTokenMs,
} from '../requests.js';
import type { Traffic } from './load.js';

export const VLLM_METRICS = [
  'ttft',
  'tpot',
  'itl',
  'e2el',
  'client_queue_time',
  'e2el_including_client_queue',
] as const;

export type VllmMetric = (typeof VLLM_METRICS)[number];

export interface VllmReportOptions {
  /** False for embeddings and rerank. */
  readonly generates?: boolean;
  readonly metrics: readonly VllmMetric[];
  readonly percents: readonly number[];
  /** Limits in milliseconds. */
  readonly goodput: ReadonlyMap<'ttft' | 'tpot' | 'e2el', number> | null;
}

export interface VllmSettings extends VllmReportOptions {
  readonly isCurrent: boolean;
  readonly traffic: Traffic;
  /** If set, input lengths are the client's count plus these, instead of the server's count. */
  readonly specialTokens: number | null;
}

export interface VllmRequest extends CountedRequest {
  readonly queueMs: number;
}

export interface VllmResults {
  readonly settings: VllmSettings;
  readonly requests: readonly VllmRequest[];
  readonly seconds: number | null;
  readonly completed: number;
  /** Includes requests that were cancelled or never sent. */
  readonly failed: number;
  readonly inputTokens: number | null;
  readonly outputTokens: number | null;
  /** The texts that were embedded or ranked. */
  readonly items: number | null;
  readonly itemRate: number | null;
  readonly requestRate: number | null;
  readonly goodRate: number | null;
  readonly outputRate: number | null;
  readonly tokenRate: number | null;
  /** Seconds of audio per second of the run. */
  readonly audioRate: number | null;
  readonly peakEventRate: number | null;
  readonly peakConcurrency: number;
  readonly metrics: readonly (readonly [VllmMetric, SampleStatistics | null])[];
}

type Samples = (request: VllmRequest) => readonly (number | null)[];

const SAMPLES: Readonly<Record<VllmMetric, Samples>> = {
  ttft: (request) => [request.ttftMs],
  tpot: (request) => [timePerTokenMs(request)],
  itl: (request) => request.gapsMs,
  e2el: (request) => [request.latencyMs],
  client_queue_time: (request) => [request.queueMs],
  e2el_including_client_queue: (request) => [request.queueMs + (request.latencyMs ?? 0)],
};

function countTokens(request: TimedRequest, plan: Plan, settings: VllmSettings): VllmRequest {
  const { promptTokens, inputTokens, outputTokens, dueUs, clearedUs } = request.record;
  const { specialTokens } = settings;
  const isClientCount = specialTokens !== null && promptTokens !== null;
  // Without a rate, vLLM releases every request at the start.
  const releasedUs = plan.load.kind === 'closed' ? 0 : dueUs;
  return {
    ...request,
    inputTokens: isClientCount ? promptTokens + specialTokens : inputTokens,
    outputTokens: request.succeeded ? outputTokens : 0,
    queueMs: Math.max(0, clearedUs - releasedUs) / 1000,
  };
}

/** An unmeasured value misses its limit, except the TPOT of a one-token reply, which has none. */
export function meetsGoodput(
  request: VllmRequest,
  limits: NonNullable<VllmReportOptions['goodput']>,
): boolean {
  return [...limits].every(([metric, limit]) => {
    const [value = null] = SAMPLES[metric](request);
    return value === null ? metric === 'tpot' && isSingleToken(request.record) : value <= limit;
  });
}

/** The most token events, and the most requests open at any time, within one whole second. */
function peaks(successes: readonly VllmRequest[]): [events: number | null, requests: number] {
  const zeroUs = firstStartUs(successes);
  const secondOf = (atUs: number): number => Math.floor((atUs - zeroUs) / 1e6);
  const events: number[] = [];
  const open: number[] = [];
  const add = (counts: number[], second: number, count = 1): void => {
    counts[second] = (counts[second] ?? 0) + count;
  };

  for (const request of successes) {
    const eventsUs = request.ttftMs === null ? [] : eventTimesUs(request.record);
    for (const [at, atUs] of eventsUs.entries()) {
      add(events, secondOf(atUs), at === 0 ? 1 : request.tokensPerEvent);
    }
    const last = secondOf(finishUs(request));
    for (let second = secondOf(request.startUs); second <= last; second++) add(open, second);
  }
  const maxOf = (counts: number[]): number => counts.reduce((max, n) => Math.max(max, n), 0);
  return [Math.round(maxOf(events)) || null, maxOf(open)];
}

function isReported(metric: VllmMetric, { metrics, traffic }: VllmSettings): boolean {
  if (metric.endsWith('client_queue') && !Number.isFinite(traffic.rate)) return false;
  return metrics.includes(metric) && !(metric.includes('queue') && traffic.maxConcurrency === null);
}

export function vllmResults(
  timed: readonly TimedRequest[],
  { plan, summary }: CompletedRun,
  settings: VllmSettings,
): VllmResults {
  const requests = timed.map((request) => countTokens(request, plan, settings));
  const successes = requests.filter((request) => request.succeeded);
  const seconds = requests.reduce((max, { record }) => Math.max(max, record.endUs), 0) / 1e6;
  const inputTokens = totalOf(successes.map((request) => request.inputTokens));
  const outputTokens =
    settings.generates === false ? 0 : totalOf(successes.map((request) => request.outputTokens));
  const items = totalOf(successes.map(({ record }) => record.items ?? null));
  const { goodput } = settings;
  const good = goodput && successes.filter((request) => meetsGoodput(request, goodput)).length;
  const [peakEventRate, peakConcurrency] = peaks(successes);

  return {
    settings,
    requests,
    seconds: seconds || null,
    completed: successes.length,
    failed: summary.requests.due - successes.length,
    inputTokens,
    outputTokens,
    items,
    itemRate: perSecond(items, seconds),
    requestRate: perSecond(successes.length, seconds),
    goodRate: perSecond(good, seconds),
    outputRate: perSecond(outputTokens, seconds),
    audioRate: summary.media?.audio_clips ? perSecond(summary.media.audio_s, seconds) : 0,
    tokenRate: perSecond(totalOf([inputTokens, outputTokens]), seconds),
    peakEventRate,
    peakConcurrency,
    metrics: VLLM_METRICS.filter((metric) => isReported(metric, settings)).map((metric) => [
      metric,
      statisticsOf(successes.flatMap(SAMPLES[metric])),
    ]),
  };
}
