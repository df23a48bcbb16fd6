/** A summary as labelled lines of text, shared by the terminal and the HTML report. */
import { hasFinding } from '../core/finding.js';
import type { Plan } from '../core/plan.js';
import type { Level, NoSteadyState, Statistics, SteadySummary, Summary } from '../core/summary.js';
import {
  counted,
  formatFigure,
  formatMs,
  formatNumber,
  formatShare,
  printable,
} from '../io/text.js';
import { describeLoad, describeTarget } from './plan-text.js';
import { cachedShare, figure } from './tables.js';

export type LabelledLine = readonly [label: string, text: string];

const SOURCES: Readonly<Record<string, string>> = {
  server: 'by the server',
  tokenizer: 'by the tokenizer',
  events: 'as token events',
  mixed: 'in mixed ways',
};

const TIMESTAMPS = {
  kernel: 'kernel timestamps',
  user: 'user-space timestamps',
  mixed: 'kernel and user-space timestamps',
} as const;

/** Joins the parts into one row, or gives no row if all are absent. */
function row(label: string, parts: readonly (string | false | null)[]): LabelledLine[] {
  const text = parts.filter(Boolean).join(', ');
  return text === '' ? [] : [[label, text]];
}

/** Prices and energies can be far below 1, where two decimals would lose the value. */
export function smallFigure(value: number): string {
  return value > 0 && value < 1 ? value.toPrecision(3) : formatFigure(value);
}

interface LeadingRates extends Pick<Summary, 'throughput' | 'cost'> {
  readonly isSteady: boolean;
}

/** The rates to show first: the whole run's, unless a few late requests stretched it. */
export function leadingRates(summary: Summary): LeadingRates {
  const steady = summary.steady_state;
  const leading = steady?.found && hasFinding(summary, 'stragglers') ? steady : summary;
  return { throughput: leading.throughput, cost: leading.cost, isSteady: leading !== summary };
}

/** The rates that measure a run's work: of output tokens or, without any, of what it read. */
export function workRates(throughput: Summary['throughput']): [unit: string, rate: number][] {
  const { output_tokens_per_s: output, items_per_s: items, input_tokens_per_s: input } = throughput;
  const rates =
    output === null ? { 'items/s': items, 'input tokens/s': input } : { 'output tokens/s': output };
  return Object.entries(rates).flatMap(([unit, rate]) =>
    typeof rate === 'number' ? [[unit, rate]] : [],
  );
}

function describeRates(throughput: Summary['throughput']): string {
  const work = workRates(throughput).map(([unit, rate]) => `${figure(rate)} ${unit}`);
  return [`${figure(throughput.requests_per_s)} requests/s`, ...work].join(', ');
}

function throughputRows(summary: Summary): LabelledLine[] {
  const { throughput, isSteady } = leadingRates(summary);
  const whole = isSteady
    ? ` in steady state (whole run: ${describeRates(summary.throughput)})`
    : '';
  const perUser = throughput.output_tokens_per_s_per_user;
  return row('Throughput', [
    describeRates(throughput) + whole,
    perUser !== null && `${figure(perUser)} tokens/s per user`,
  ]);
}

function tokenRows({ tokens, generates_text }: Summary): LabelledLine[] {
  const side = (name: string, count: number | null, source: string | null): string =>
    count === null
      ? `${name} not counted`
      : `${formatNumber(count)} ${name} (counted ${SOURCES[source ?? '']})`;
  const served = cachedShare(tokens);
  const predicted = tokens.predicted_cached_share;
  const isAbove = served !== null && predicted !== null && served > predicted + 0.01;
  const uncounted = isAbove ? ' without the chat template and earlier runs' : '';
  const cache = [
    served === null
      ? 'the server reports no count'
      : `${formatShare(served)} of input, by the server's count`,
    predicted !== null && `a perfect cache could serve ${formatShare(predicted)}${uncounted}`,
  ];
  return [
    ...row('Tokens', [
      side('in', tokens.input, tokens.input_source),
      generates_text !== false && side('out', tokens.output, tokens.output_source),
      Boolean(tokens.reasoning) && `${formatNumber(tokens.reasoning ?? 0)} of those reasoning`,
    ]),
    ...(served || predicted ? row('Cached', cache) : []),
  ];
}

function mediaRows({ media }: Summary): LabelledLine[] {
  if (media === undefined) return [];
  const { upload_ms: upload, upload_share_of_ttft: share, mean_body_bytes: bytes } = media;
  return [
    ...row('Media', [
      media.images > 0 && counted(media.images, 'image'),
      media.videos > 0 && counted(media.videos, 'video'),
      media.audio_clips > 0 && counted(media.audio_clips, 'audio clip'),
      media.audio_s_per_s !== null && `${figure(media.audio_s_per_s)} audio seconds/s`,
    ]),
    ...row('Upload', [
      bytes !== null && `${formatNumber(Math.ceil(bytes / 1000))} kB a request`,
      upload !== null && `mean ${formatMs(upload.mean)} (p99 ${formatMs(upload.p99)})`,
      share !== null && `${formatShare(share)} of TTFT`,
    ]),
  ];
}

function answerRows({ answers }: Summary): LabelledLine[] {
  if (!answers) return [];
  const { checked, wrong, unanswered, foreign, replies, baseline } = answers;
  const flawed = replies ? replies.empty + replies.garbage + replies.looping : 0;
  return row('Answers', [
    `${formatNumber(wrong)} of ${counted(checked, 'check')} wrong (${baseline.wrong} of ${baseline.checked} before the load)`,
    unanswered > 0 && `${formatNumber(unanswered)} unanswered`,
    foreign > 0 && `${formatNumber(foreign)} with another request's code`,
    replies &&
      `${formatNumber(flawed)} of ${formatNumber(replies.checked)} other replies empty, garbage or looping`,
  ]);
}

function speculationRows({ speculative_decoding: drafts }: Summary): LabelledLine[] {
  if (!drafts) return [];
  return row('Drafts', [
    `acceptance length ${formatFigure(drafts.acceptance_length)}`,
    `${formatShare(drafts.acceptance_rate)} of drafted tokens accepted`,
    `in ${counted(drafts.requests, 'request')}`,
  ]);
}

function goodputRows(summary: Summary, plan: Plan): LabelledLine[] {
  const { goodput, not_measured } = summary;
  const { throughput, isSteady } = leadingRates(summary);
  if (plan.goodput === undefined) return [];
  if (goodput === undefined) {
    return row('Goodput', [`not measured. ${not_measured['throughput.goodput_rps']}`]);
  }
  const limits = plan.goodput.map(({ metric, limitMs }) => `${metric} <= ${formatMs(limitMs)}`);
  return row('Goodput', [
    `${figure(throughput.goodput_rps)} requests/s${isSteady ? ' in steady state' : ''}`,
    `${formatShare(goodput.attainment)} of those due met ${limits.join(' and ')}`,
  ]);
}

function costRows(summary: Summary): LabelledLine[] {
  const { cost, isSteady } = leadingRates(summary);
  if (cost === undefined) return [];
  const price = (value: number | null, unit: string): string | false =>
    value !== null && `${smallFigure(value)} per ${unit}`;
  return row('Cost', [
    price(cost.per_million_output_tokens, 'million output tokens'),
    price(
      cost.per_million_tokens,
      summary.generates_text === false ? 'million input tokens' : 'million tokens in and out',
    ),
    price(cost.per_thousand_requests, '1,000 requests'),
    summary.generates_text !== false &&
      `${figure(cost.output_tokens_per_s_per_gpu)} output tokens/s per GPU`,
    cost.items_per_s_per_gpu !== undefined && `${figure(cost.items_per_s_per_gpu)} items/s per GPU`,
    isSteady && 'in steady state',
  ]);
}

function requestRows({ requests, load, client, duration_s }: Summary): LabelledLine[] {
  const counts = (['succeeded', 'failed', 'cancelled', 'unsent', 'lost'] as const).map((name) => {
    const count = requests[name] ?? 0;
    return (count > 0 || name === 'succeeded') && `${formatNumber(count)} ${name}`;
  });
  return [
    ...row('Requests', [
      `${formatNumber(requests.due)} due`,
      ...counts,
      duration_s !== null && `in ${formatMs(duration_s * 1000)}`,
    ]),
    ...row('Load', [
      load.offered_rps !== null && `${figure(load.offered_rps)}/s offered`,
      load.sent_rps !== null && `${figure(load.sent_rps)}/s sent`,
      load.peak_concurrency === null
        ? 'peak not sampled'
        : `a peak of ${formatNumber(load.peak_concurrency)} open`,
      counted(client.connections_opened, 'connection'),
    ]),
  ];
}

function sessionRows({ sessions }: Summary): LabelledLine[] {
  if (!sessions) return [];
  const counts = (['started', 'completed', 'failed', 'unfinished'] as const).map(
    (name) =>
      (sessions[name] > 0 || name === 'completed') && `${formatNumber(sessions[name])} ${name}`,
  );
  const time = (name: string, ms: Statistics | null): string | null =>
    ms && `${name} p50 ${formatMs(ms.p50)} (p99 ${formatMs(ms.p99)})`;
  return row('Sessions', [
    ...counts,
    time('duration', sessions.duration_ms),
    time('first answer', sessions.first_answer_ms),
  ]);
}

export function overviewRows(summary: Summary, plan: Plan): LabelledLine[] {
  const { requests, client } = summary;
  const bound = client.ttft_error_bound_ms;
  return [
    ...row('Label', [plan.label !== undefined && printable(plan.label)]),
    ...row('Server', [describeTarget(plan)]),
    ...row('Asked', [describeLoad(plan.load), `seed ${summary.seed}`]),
    ...requestRows(summary),
    ...sessionRows(summary),
    ...(requests.succeeded === 0 ? [] : tokenRows(summary)),
    ...throughputRows(summary),
    ...mediaRows(summary),
    ...answerRows(summary),
    ...speculationRows(summary),
    ...goodputRows(summary, plan),
    ...costRows(summary),
    ...row('Client', [
      counted(client.workers, 'worker') + (client.hosts > 1 ? ` on ${client.hosts} hosts` : ''),
      TIMESTAMPS[client.timestamps],
      client.itl_sampled_share < 1 &&
        `token gaps timed for ${formatShare(client.itl_sampled_share)} of streams`,
      bound !== null &&
        `its own share of TTFT is at most ${formatMs(bound.mean)} (p99 ${formatMs(bound.p99)})`,
    ]),
  ];
}

export function describeSteadyState(steady: SteadySummary | NoSteadyState): string {
  if (!steady.found) return `None. ${steady.message}`;
  const { goodput_rps } = steady.throughput;
  return (
    `From ${formatFigure(steady.from_s)} s to ${formatFigure(steady.to_s)} s, without ramp and drain: ` +
    `${counted(steady.requests.due, 'request')}, ${describeRates(steady.throughput)}` +
    `${goodput_rps === null ? '' : `, goodput ${figure(goodput_rps)}/s`}`
  );
}

/** The scraped server metrics. */
export function serverRows({ server_metrics: server, latency_ms }: Summary): LabelledLine[] {
  if (server === undefined) return [];
  const gauge = (name: string, value: Level | null, format = formatFigure): string | null =>
    value && `${name} ${format(value.mean)} (peak ${format(value.max)})`;
  const { ttft_mean_ms: ttft, ttft_outside_server_ms: outside } = server;
  const queues = Object.entries(server.queue_time_mean_ms_by_model ?? {});
  const joules = server.joules_per_output_token;
  return [
    ...row('Scraped', [
      gauge('running', server.running_requests),
      gauge('waiting', server.waiting_requests),
      gauge('KV cache', server.kv_cache_usage, formatShare),
      server.prefix_hit_share !== null && `prefix hits ${formatShare(server.prefix_hit_share)}`,
      server.preemptions !== null && counted(server.preemptions, 'preemption'),
      typeof server.acceptance_length === 'number' &&
        `acceptance length ${formatFigure(server.acceptance_length)}`,
      server.queue_time_mean_ms !== null &&
        `mean time queued ${formatMs(server.queue_time_mean_ms)}`,
      server.output_tokens !== null && counted(server.output_tokens, 'output token'),
    ]),
    ...row(
      'Queued',
      queues.length > 1 ? queues.map(([model, ms]) => `${model} ${formatMs(ms)}`) : [],
    ),
    ...row('Mean TTFT', [
      ttft !== null && `${formatMs(ttft)} by the server`,
      outside !== null && `${formatMs(latency_ms.ttft?.mean ?? 0)} by the client`,
      outside !== null &&
        outside >= 0 &&
        `which leaves ${formatMs(outside)} to the network, any gateway and the client`,
    ]),
    ...row('GPUs', [
      gauge('use', server.gpu_utilization, formatShare),
      gauge('power', server.power_w, (watts) => `${formatFigure(watts)} W`),
      server.energy_j !== null && `${formatFigure(server.energy_j)} J in all`,
      joules !== null && `${smallFigure(joules)} J per output token`,
    ]),
  ];
}
