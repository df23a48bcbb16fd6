/** The result file of vLLM's benchmark: one flat object, with its keys in the tool's order. */
import type { JsonObject } from '../../core/json.js';
import type { Plan } from '../../core/plan.js';
import type { Summary } from '../../core/summary.js';
import { caveatField, floatText, listPieces } from '../files.js';
import type { VllmFigures, VllmRequest } from './figures.js';
import { rampRate, type Traffic } from './traffic.js';

export interface ResultHeading {
  readonly date: string;
  readonly backend: string;
  readonly label: string | null;
  readonly modelId: string;
  readonly tokenizerId: string | null;
  readonly metadata: JsonObject;
  readonly isDetailed: boolean;
}

type Run = { readonly plan: Plan; readonly summary: Summary };

const seconds = (ms: number | null): number | null => (ms === null ? null : ms / 1000);

const COLUMNS: Readonly<Record<string, (request: VllmRequest) => unknown>> = {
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
const BRIEF_COLUMNS = ['latencies', 'queue_times'];
const NEWER_COLUMNS = [...BRIEF_COLUMNS, 'start_times'];

function localTime(date: Date): string {
  return new Date(date.getTime() - date.getTimezoneOffset() * 60_000).toISOString().slice(0, -1);
}

/** `YYYYMMDD-HHMMSS` in local time. */
export function timeStamp(date: Date): string {
  return localTime(date).slice(0, 19).replace(/[-:]/g, '').replace('T', '-');
}

export function resultName(heading: ResultHeading, traffic: Traffic): string {
  const { ramp, rate, maxConcurrency } = traffic;
  const load = ramp ? `ramp-up-${ramp.strategy}-${ramp.start}qps-${ramp.end}` : floatText(rate);
  const cap = maxConcurrency === null ? '' : `-concurrency${maxConcurrency}`;
  const model = heading.modelId.split('/').at(-1);
  return `${heading.label ?? heading.backend}-${load}qps${cap}-${model}-${heading.date}.json`;
}

function settingFields(heading: ResultHeading, figures: VllmFigures, plan: Plan): JsonObject {
  const { isCurrent, traffic } = figures.settings;
  const { ramp } = traffic;
  const orInfinite = (value: number): number | string => (Number.isFinite(value) ? value : 'inf');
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

function totalFields(figures: VllmFigures): JsonObject {
  const { isCurrent } = figures.settings;
  return {
    duration: figures.seconds,
    completed: figures.completed,
    ...(isCurrent && { failed: figures.failed }),
    total_input_tokens: figures.inputTokens,
    total_output_tokens: figures.outputTokens,
    request_throughput: figures.requestRate,
    // The older script's key ends in a colon, and its readers expect that.
    [isCurrent ? 'request_goodput' : 'request_goodput:']: figures.goodRate,
    output_throughput: figures.outputRate,
    total_token_throughput: figures.tokenRate,
  };
}

function columnFields({ settings, requests }: VllmFigures, isDetailed: boolean): JsonObject {
  const isWritten = (name: string): boolean =>
    settings.isCurrent ? isDetailed || BRIEF_COLUMNS.includes(name) : !NEWER_COLUMNS.includes(name);
  const columns = Object.entries(COLUMNS).filter(([name]) => isWritten(name));
  return Object.fromEntries(columns.map(([name, read]) => [name, requests.map(read)]));
}

/** When a ramp reached each whole rate. */
function rampFields({ settings, requests }: VllmFigures, summary: Summary): JsonObject {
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

function metricFields({ metrics, settings }: VllmFigures): JsonObject {
  const fields = metrics.flatMap(([metric, statistics]) => [
    [`mean_${metric}_ms`, statistics?.mean ?? null],
    [`median_${metric}_ms`, statistics?.percentile(50) ?? null],
    [`std_${metric}_ms`, statistics?.deviation ?? null],
    ...settings.percents.map((percent) => [
      `p${percent}_${metric}_ms`,
      statistics?.percentile(percent) ?? null,
    ]),
  ]);
  return Object.fromEntries(fields);
}

export async function* resultPieces(
  heading: ResultHeading,
  figures: VllmFigures,
  { plan, summary }: Run,
): AsyncGenerator<string> {
  const fields = {
    ...settingFields(heading, figures, plan),
    ...totalFields(figures),
    ...columnFields(figures, heading.isDetailed),
    ...(figures.settings.isCurrent && {
      max_output_tokens_per_s: figures.peakEventRate,
      max_concurrent_requests: figures.peakConcurrency,
      // Seconds of sound for each second of the run, and none is sent.
      rtfx: 0,
    }),
    ...rampFields(figures, summary),
    ...metricFields(figures),
    ...caveatField(summary),
  };

  let opening = '{';
  for (const [name, value] of Object.entries(fields)) {
    yield `${opening}${JSON.stringify(name)}: `;
    if (Array.isArray(value)) yield* listPieces(value);
    else yield JSON.stringify(value);
    opening = ', ';
  }
  yield '}';
}
