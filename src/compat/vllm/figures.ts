/** A run's figures by the definitions of vLLM's benchmark. Null is not measured. */
import type { Plan } from '../../core/plan.js';
import type { Summary } from '../../core/summary.js';
import { finishUs, paceMs, readTimesUs, type TimedRequest } from '../requests.js';
import { perSecond, type SampleStatistics, statisticsOf, totalOf } from '../sample-statistics.js';
import type { Traffic } from './traffic.js';

export const VLLM_METRICS = [
  'ttft',
  'tpot',
  'itl',
  'e2el',
  'client_queue_time',
  'e2el_including_client_queue',
] as const;

export type VllmMetric = (typeof VLLM_METRICS)[number];

export interface VllmChoices {
  readonly metrics: readonly VllmMetric[];
  readonly percents: readonly number[];
  /** Milliseconds. */
  readonly goodput: ReadonlyMap<'ttft' | 'tpot' | 'e2el', number> | null;
}

export interface VllmSettings extends VllmChoices {
  readonly isCurrent: boolean;
  readonly traffic: Traffic;
  /** When set, an input length is the client's count plus these, and not the server's count. */
  readonly specialTokens: number | null;
}

export interface VllmRequest extends TimedRequest {
  readonly inputTokens: number | null;
  readonly outputTokens: number | null;
  readonly queueMs: number;
}

export interface VllmFigures {
  readonly settings: VllmSettings;
  readonly requests: readonly VllmRequest[];
  readonly seconds: number | null;
  readonly completed: number;
  /** With those that were cancelled or never sent. */
  readonly failed: number;
  readonly inputTokens: number | null;
  readonly outputTokens: number | null;
  readonly requestRate: number | null;
  readonly goodRate: number | null;
  readonly outputRate: number | null;
  readonly tokenRate: number | null;
  readonly peakEventRate: number | null;
  readonly peakConcurrency: number;
  readonly metrics: readonly (readonly [VllmMetric, SampleStatistics | null])[];
}

const SAMPLES: Readonly<Record<VllmMetric, (request: VllmRequest) => readonly (number | null)[]>> =
  {
    ttft: (request) => [request.ttftMs],
    tpot: (request) => [paceMs(request, request.outputTokens)],
    itl: (request) => request.gapsMs,
    e2el: (request) => [request.latencyMs],
    client_queue_time: (request) => [request.queueMs],
    e2el_including_client_queue: (request) => [request.queueMs + (request.latencyMs ?? 0)],
  };

function counted(request: TimedRequest, plan: Plan, settings: VllmSettings): VllmRequest {
  const { promptTokens, inputTokens, outputTokens, dueUs, clearedUs } = request.record;
  const { specialTokens } = settings;
  const isOwnCount = specialTokens !== null && promptTokens !== null;
  // Without a rate, vLLM releases every request at the start.
  const releasedUs = plan.load.kind === 'closed' ? 0 : dueUs;
  return {
    ...request,
    inputTokens: isOwnCount ? promptTokens + specialTokens : inputTokens,
    outputTokens: request.succeeded ? outputTokens : 0,
    queueMs: Math.max(0, clearedUs - releasedUs) / 1000,
  };
}

/** A reply of one token has no pace to miss a limit by. Any other unmeasured figure is a miss. */
function isGood(request: VllmRequest, limits: NonNullable<VllmChoices['goodput']>): boolean {
  return [...limits].every(([metric, limit]) => {
    const [value = null] = SAMPLES[metric](request);
    return value === null ? metric === 'tpot' && request.outputTokens === 1 : value <= limit;
  });
}

/** The busiest whole seconds: by token events, and by requests that were open at any time in one. */
function peaks(successes: readonly VllmRequest[]): [events: number | null, requests: number] {
  const zeroUs = successes.reduce((least, { startUs }) => Math.min(least, startUs), Infinity);
  const secondOf = (atUs: number): number => Math.floor((atUs - zeroUs) / 1e6);
  const events: number[] = [];
  const open: number[] = [];
  const add = (counts: number[], second: number): void => {
    counts[second] = (counts[second] ?? 0) + 1;
  };

  for (const request of successes) {
    const eventsUs = request.ttftMs === null ? [] : readTimesUs(request.record);
    for (const atUs of eventsUs) add(events, secondOf(atUs));
    const last = secondOf(finishUs(request));
    for (let second = secondOf(request.startUs); second <= last; second++) add(open, second);
  }
  const greatest = (counts: number[]): number => counts.reduce((most, n) => Math.max(most, n), 0);
  return [greatest(events) || null, greatest(open)];
}

function isReported(metric: VllmMetric, { metrics, traffic }: VllmSettings): boolean {
  if (metric.endsWith('client_queue') && !Number.isFinite(traffic.rate)) return false;
  return metrics.includes(metric) && !(metric.includes('queue') && traffic.maxConcurrency === null);
}

export function vllmFigures(
  timed: readonly TimedRequest[],
  { plan, summary }: { readonly plan: Plan; readonly summary: Summary },
  settings: VllmSettings,
): VllmFigures {
  const requests = timed.map((request) => counted(request, plan, settings));
  const successes = requests.filter((request) => request.succeeded);
  const seconds = requests.reduce((most, { record }) => Math.max(most, record.endUs), 0) / 1e6;
  const inputTokens = totalOf(successes.map((request) => request.inputTokens));
  const outputTokens = totalOf(successes.map((request) => request.outputTokens));
  const { goodput } = settings;
  const good = goodput && successes.filter((request) => isGood(request, goodput)).length;
  const [peakEventRate, peakConcurrency] = peaks(successes);

  return {
    settings,
    requests,
    seconds: seconds || null,
    completed: successes.length,
    failed: summary.requests.due - successes.length,
    inputTokens,
    outputTokens,
    requestRate: perSecond(successes.length, seconds),
    goodRate: perSecond(good, seconds),
    outputRate: perSecond(outputTokens, seconds),
    tokenRate: perSecond(totalOf([inputTokens, outputTokens]), seconds),
    peakEventRate,
    peakConcurrency,
    metrics: VLLM_METRICS.filter((metric) => isReported(metric, settings)).map((metric) => [
      metric,
      statisticsOf(successes.flatMap(SAMPLES[metric])),
    ]),
  };
}
