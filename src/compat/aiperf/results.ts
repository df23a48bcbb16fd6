/** A run's results by AIPerf's definitions. A metric that was not measured is left out. */

import { listOf } from '../../core/json.js';
import { userOutputLimit } from '../../core/output-limit.js';
import { loadTokenizer } from '../../workload/tokenizer/tokenizer.js';
import { perSecond, statisticsOf, totalOf } from '../numpy-statistics.js';
import {
  type CompletedRun,
  countTokens,
  finishUs,
  firstStartUs,
  lastFinishUs,
  readRequests,
} from '../requests.js';
import type { AiperfJob } from './job.js';
import {
  ERROR_ISL,
  isGood,
  type MeasuredRequest,
  REQUEST_METRICS,
  type RecordMetric,
  usageDiffPercent,
} from './request-metrics.js';
import {
  distribution,
  errorAdjusted,
  type MetricResult,
  type RunPeriod,
  total,
} from './statistics.js';
import { type Step, stepsOf, timeWeightedMetrics } from './time-weighted.js';

/** AIPerf calls a replay degraded when the p99 of its lag is above this. */
const DEGRADED_LAG_MS = 500;

const USAGE_TOLERANCE_PERCENT = 10;
const OSL_TOLERANCE = { share: 0.05, mostTokens: 50 };
const ERROR_ADJUSTED =
  /^(time_to_first_token|request_latency|inter_token_latency|decode_duration)$/;
const CONTEXT_OVERFLOW = /context[ _](length|window)|maximum context|prompt is too long/i;

/** The tag and header of the sum of a request's metric, by that metric's tag. */
const SUMS: Readonly<Record<string, readonly [tag: string, header?: string]>> = {
  input_sequence_length: ['total_isl'],
  output_sequence_length: ['total_osl'],
  output_token_count: ['total_output_tokens', 'Total Output Tokens'],
  reasoning_token_count: ['total_reasoning_tokens', 'Total Reasoning Tokens'],
  error_isl: ['total_error_isl'],
  usage_prompt_tokens: ['total_usage_prompt_tokens'],
  usage_completion_tokens: ['total_usage_completion_tokens'],
  usage_total_tokens: ['total_usage_total_tokens'],
  usage_reasoning_tokens: ['total_usage_reasoning_tokens'],
  usage_prompt_cache_read_tokens: ['total_usage_prompt_cache_read_tokens'],
};

export interface AiperfResults extends AiperfJob {
  readonly run: CompletedRun;
  /** Every request that got a slot, in workload order. */
  readonly requests: readonly MeasuredRequest[];
  /** The whole run, over which rates are taken. */
  readonly window: RunPeriod;
  readonly steps: readonly Step[];
  readonly metrics: readonly MetricResult[];
}

/** The requests of a period. One that was cancelled neither succeeded nor failed. */
interface Outcomes {
  readonly good: readonly MeasuredRequest[];
  readonly failed: readonly MeasuredRequest[];
}

function metricResults(
  metric: RecordMetric,
  requests: readonly MeasuredRequest[],
  failures: number,
): MetricResult[] {
  const samples = requests.flatMap((request) => listOf(metric.read(request) ?? undefined));
  const results = distribution(metric, samples);
  if (ERROR_ADJUSTED.test(metric.tag))
    return [...results, ...errorAdjusted(metric, samples, failures)];

  const [tag, header = `Total ${metric.header}`] = SUMS[metric.tag] ?? [];
  // A sum of only some requests would be taken for the total.
  if (tag === undefined || samples.length < requests.length) return results;
  return [...results, ...total(tag, header, metric.unit, results[0]?.figures.sum ?? null)];
}

/** Times from when a request was due, which include any wait in the client. */
function dueMetrics({ good, failed }: Outcomes): MetricResult[] {
  const fromDue = (atUs: (request: MeasuredRequest) => number): number[] =>
    [...good, ...failed].map((it) => Math.max(0, atUs(it) - it.record.dueUs) / 1000);
  return [
    ...distribution(
      { tag: 'credit_to_start_latency', header: 'Credit-to-Start Latency', unit: 'ms' },
      fromDue((it) => it.startUs),
    ),
    ...distribution(
      { tag: 'effective_latency', header: 'Effective Latency (CO-aware)', unit: 'ms' },
      fromDue((it) => (it.succeeded ? finishUs(it) : it.record.endUs)),
    ),
  ];
}

function rateMetrics({ good }: Outcomes, seconds: number): MetricResult[] {
  if (good.length === 0) return [];
  const input = totalOf(good.map((request) => request.inputTokens));
  const output = totalOf(good.map((request) => request.outputTokens));
  const tokenRate = (side: string, tokens: number | null): MetricResult[] =>
    total(
      `${side.toLowerCase()}_token_throughput`,
      `${side} Token Throughput`,
      'tokens/sec',
      perSecond(tokens, seconds),
    );
  return [
    ...tokenRate('Output', output),
    ...tokenRate('Input', input),
    ...tokenRate('Total', totalOf([input, output])),
    ...total(
      'request_throughput',
      'Request Throughput',
      'requests/sec',
      perSecond(good.length, seconds),
    ),
    ...total(
      'benchmark_duration',
      'Benchmark Duration',
      'sec',
      (lastFinishUs(good) - firstStartUs(good)) / 1e6,
    ),
  ];
}

function countMetrics({ good, failed }: Outcomes): MetricResult[] {
  const completed = good.length + failed.length;
  if (completed === 0) return [];
  const overflows = countWhere(failed, ({ record }) =>
    CONTEXT_OVERFLOW.test(record.failure?.message ?? ''),
  );
  return [
    ...total('request_count', 'Request Count', 'requests', good.length),
    ...total('error_request_count', 'Error Request Count', 'requests', failed.length || null),
    ...total(
      'completed_request_count',
      'Completed Requests (Success + Error)',
      'requests',
      completed,
    ),
    ...total('request_error_rate', 'Request Error Rate', '%', (100 * failed.length) / completed),
    ...total('context_overflow_count', 'Context Overflow Count', 'requests', overflows),
  ];
}

/** How many requests pass a test, among those that it applies to. Null if it applies to none. */
function countWhere(
  requests: readonly MeasuredRequest[],
  test: (request: MeasuredRequest) => boolean | null,
): number | null {
  const answers = requests.map(test).filter((answer) => answer !== null);
  return answers.length === 0 ? null : answers.filter(Boolean).length;
}

function missesLength({ askedTokens, outputTokens }: MeasuredRequest): boolean | null {
  if (askedTokens === null || outputTokens === null) return null;
  const allowed = Math.min(askedTokens * OSL_TOLERANCE.share, OSL_TOLERANCE.mostTokens);
  return Math.abs(outputTokens - askedTokens) > allowed;
}

function differsFromUsage(request: MeasuredRequest): boolean | null {
  const percents = [usageDiffPercent(request, 'input'), usageDiffPercent(request, 'output')];
  if (percents.includes(null)) return null;
  return percents.some((percent) => (percent ?? 0) > USAGE_TOLERANCE_PERCENT);
}

function checkMetrics({ good }: Outcomes): MetricResult[] {
  const cached = totalOf(good.map(({ record }) => record.cachedTokens));
  const input = totalOf(good.map(({ record }) => record.inputTokens));
  const cachedPercent = cached === null || !input ? null : (100 * cached) / input;
  return [
    ...total(
      'osl_mismatch_count',
      'OSL Mismatch Count',
      'requests',
      countWhere(good, missesLength),
    ),
    ...total(
      'usage_discrepancy_count',
      'Usage Discrepancy Count',
      'requests',
      countWhere(good, differsFromUsage),
    ),
    ...total(
      'overall_usage_prompt_cache_read_pct',
      'Overall Usage Prompt Cache Read %',
      '%',
      cachedPercent,
    ),
  ];
}

function goodputMetrics(
  { good, failed }: Outcomes,
  limits: ReadonlyMap<string, number> | null,
  seconds: number,
): MetricResult[] {
  const completed = good.length + failed.length;
  if (limits === null || completed === 0) return [];
  const count = good.filter((request) => isGood(request, limits)).length;
  return [
    ...total('goodput', 'Goodput', 'requests/sec', perSecond(count, seconds)),
    ...total('good_request_count', 'Good Request Count', 'requests', count),
    ...total('good_request_fraction', 'GoodRequestFraction', 'ratio', count / completed),
  ];
}

/** The metrics of these requests, with rates over the window. */
export function metricsOf(
  requests: readonly MeasuredRequest[],
  window: RunPeriod,
  { settings, steps }: Pick<AiperfResults, 'settings' | 'steps'>,
): MetricResult[] {
  const good = requests.filter((request) => request.succeeded);
  const failed = requests.filter(({ record }) => record.outcome === 'failed');
  const outcomes = { good, failed };
  const seconds = (window.toUs - window.fromUs) / 1e6;
  const hasTokens =
    good.length > 0 &&
    good.every((it) => ![it.ttftMs, it.inputTokens, it.outputTokens].includes(null));
  return [
    ...REQUEST_METRICS.flatMap((metric) => metricResults(metric, good, failed.length)),
    ...metricResults(ERROR_ISL, failed, 0),
    ...rateMetrics(outcomes, seconds),
    ...goodputMetrics(outcomes, settings.goodput, seconds),
    ...countMetrics(outcomes),
    ...checkMetrics(outcomes),
    ...dueMetrics(outcomes),
    ...timeWeightedMetrics(steps, window, hasTokens),
  ];
}

async function measuredRequests(
  run: CompletedRun,
  { settings }: AiperfJob,
): Promise<MeasuredRequest[]> {
  const { workload, target } = run.plan;
  const file = settings.usesServerCounts ? null : workload.tokenizerFile;
  const tokenizer = file && (await loadTokenizer(file.path));
  const generates = settings.type.task === 'generate' || settings.type.task === 'transcribe';
  const isLimited = settings.type.task === 'generate' && userOutputLimit(target) !== Infinity;

  return (await readRequests(run.folder)).map((timed) => {
    const { record } = timed;
    const counted = countTokens(timed, tokenizer);
    // The client's count of a later turn assumes that each reply had the length asked for.
    const isEstimate =
      record.turn > 0 && target.ignoreEos !== true && record.inputSource === 'server';
    const inputTokens = isEstimate ? record.inputTokens : counted.inputTokens;
    return {
      ...counted,
      inputTokens: settings.type.task === 'rank' ? null : inputTokens,
      outputTokens: generates ? counted.outputTokens : null,
      hasServerCounts: tokenizer === null || isEstimate,
      askedTokens: isLimited ? record.askedTokens : null,
    };
  });
}

/** From the start to the last reply, or to the end of a duration that ran its course. */
function windowOf(
  { plan, summary }: CompletedRun,
  requests: readonly MeasuredRequest[],
): RunPeriod {
  const { durationMs, requests: count, kind } = plan.load;
  const endsByTime = summary.status === 'complete' && count === null && kind === 'open';
  const lastUs = requests.reduce((last, { record }) => Math.max(last, record.endUs), 0);
  return { fromUs: 0, toUs: Math.max(lastUs, endsByTime ? (durationMs ?? 0) * 1000 : 0) };
}

/** How late a replay's requests were sent, from the least late one. Only first turns have a time. */
function scheduleMetrics(requests: readonly MeasuredRequest[]): MetricResult[] {
  const timed = requests.filter(({ succeeded, record }) => succeeded && record.turn === 0);
  const late = statisticsOf(timed.map(({ startUs, record }) => (startUs - record.dueUs) / 1000));
  if (late === null) return [];
  const lagMs = (percent: number): number => late.percentile(percent) - late.percentile(0);
  const isDegraded = lagMs(99) > DEGRADED_LAG_MS;
  return [
    ...[50, 90, 99].flatMap((it) =>
      total(`replay_sched_lag_p${it}`, `Replay Schedule Lag p${it}`, 'ms', lagMs(it)),
    ),
    ...total('replay_sched_degraded', 'Replay Schedule Degraded', 'count', Number(isDegraded)),
  ];
}

export async function aiperfResults(run: CompletedRun, job: AiperfJob): Promise<AiperfResults> {
  const requests = await measuredRequests(run, job);
  const window = windowOf(run, requests);
  const steps = stepsOf(requests.filter((request) => request.succeeded));
  const { parts, predictedCachedShare: share } = run.plan.workload;
  // AIPerf gives this figure for WEKA traces alone.
  const isWeka = parts.some((part) => part.dataset?.sessions === 'weka');
  const hitPercent = share !== null && isWeka ? share * 100 : null;
  const metrics = [
    ...metricsOf(requests, window, { ...job, steps }),
    ...(job.settings.phase.type === 'fixed_schedule' ? scheduleMetrics(requests) : []),
    ...total('theoretical_prefix_cache_hit', 'Theoretical Prefix Cache Hit', '%', hitPercent),
  ];
  return { ...job, run, requests, window, steps, metrics };
}
