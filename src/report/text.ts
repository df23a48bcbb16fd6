/** The summary as a person reads it in a terminal. */
import type { Plan } from '../core/plan.js';
import {
  type Groups,
  METRICS,
  type SloResult,
  type Statistics,
  type Summary,
} from '../core/summary.js';
import {
  alignColumns,
  counted,
  formatFigure,
  formatMs,
  formatNumber,
  formatShare,
  printable,
} from '../core/text.js';
import { describeLoad, describeTarget } from './plan-text.js';

const WIDTH = 100;
const LABEL_WIDTH = 12;
const MOST_ERRORS = 8;
const MOST_GROUPS = 40;
const STATISTICS = ['mean', 'min', 'p50', 'p90', 'p95', 'p99', 'max'] as const;

const SOURCES: Readonly<Record<string, string>> = {
  server: 'by the server',
  tokenizer: 'by the tokenizer',
  events: 'as token events',
  mixed: 'in mixed ways',
};

/** Breaks a text at spaces. Later lines are indented as far as the lead is long. */
export function wrapped(lead: string, text: string): string[] {
  const lines = [lead];
  for (const word of text.split(' ')) {
    const line = lines.pop() ?? '';
    if (line.length === lead.length) lines.push(line + word);
    else if (line.length + 1 + word.length <= WIDTH) lines.push(`${line} ${word}`);
    else lines.push(line, ' '.repeat(lead.length) + word);
  }
  return lines;
}

function row(label: string, parts: readonly (string | false)[]): string[] {
  return wrapped(label.padEnd(LABEL_WIDTH), parts.filter(Boolean).join(', '));
}

function figure(value: number | null | undefined): string {
  return value === null || value === undefined ? 'n/a' : formatFigure(value);
}

function tokenRow({ tokens }: Summary): string[] {
  const side = (name: string, count: number | null, source: string | null): string =>
    count === null
      ? `${name} not counted`
      : `${formatNumber(count)} ${name} (counted ${SOURCES[source ?? '']})`;
  const served = tokens.cached !== null && tokens.input ? tokens.cached / tokens.input : null;
  const predicted = tokens.predicted_cached_share;
  const cache = [
    served === null
      ? 'the server reports no count'
      : `${formatShare(served)} of input, by the server's count`,
    predicted !== null && `a perfect cache could serve ${formatShare(predicted)}`,
  ];
  return [
    ...row('Tokens', [
      side('in', tokens.input, tokens.input_source),
      side('out', tokens.output, tokens.output_source),
    ]),
    ...(served || predicted ? row('Cached', cache) : []),
  ];
}

function overview(summary: Summary, plan: Plan): string[] {
  const { requests, load, throughput, client, duration_s } = summary;
  const bound = client.ttft_error_bound_ms;
  const counts = (['succeeded', 'failed', 'cancelled', 'unsent'] as const).map(
    (name) =>
      (requests[name] > 0 || name === 'succeeded') && `${formatNumber(requests[name])} ${name}`,
  );
  return [
    ...row('Server', [describeTarget(plan)]),
    ...row('Asked', [describeLoad(plan.load), `seed ${summary.seed}`]),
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
    ...(requests.succeeded === 0 ? [] : tokenRow(summary)),
    ...row('Throughput', [
      `${figure(throughput.requests_per_s)} requests/s`,
      `${figure(throughput.output_tokens_per_s)} output tokens/s`,
    ]),
    ...row('Client', [
      counted(client.workers, 'worker') + (client.hosts > 1 ? ` on ${client.hosts} hosts` : ''),
      bound !== null &&
        `its own share of TTFT is at most ${formatMs(bound.mean)} (p99 ${formatMs(bound.p99)})`,
    ]),
  ];
}

function latencyTable(summary: Summary): string[] {
  if (summary.requests.succeeded === 0) return ['Latency     not measured: no request succeeded'];
  const cells = (statistics: Statistics | null): string[] =>
    statistics === null
      ? ['n/a']
      : [...STATISTICS.map((name) => figure(statistics[name])), formatNumber(statistics.count)];
  const rows = METRICS.map((metric) => [metric, ...cells(summary.latency_ms[metric])]);
  const [header = '', ...lines] = alignColumns([
    ['Latency (ms)', ...STATISTICS, 'samples'],
    ...rows,
  ]);
  const reasons = METRICS.map((metric) => summary.not_measured[`latency_ms.${metric}`]);
  return [
    header,
    ...lines.map((line, index) => (reasons[index] ? `${line}  ${reasons[index]}` : line)),
  ];
}

function groupTable(title: string, groups: Groups | undefined): string[] {
  const entries = Object.entries(groups ?? {});
  if (entries.length < 2) return [];
  const rows = entries
    .slice(0, MOST_GROUPS)
    .map(([name, { requests, latency_ms, tokens }]) => [
      printable(name, 44),
      formatNumber(requests.succeeded),
      formatNumber(requests.failed + requests.cancelled),
      ...[
        latency_ms.ttft?.p50,
        latency_ms.ttft?.p99,
        latency_ms.tpot?.p50,
        latency_ms.e2e?.p50,
      ].map(figure),
      tokens.cached !== null && tokens.input ? formatShare(tokens.cached / tokens.input) : 'n/a',
    ]);
  const header = [title, 'ok', 'not ok', 'ttft p50', 'ttft p99', 'tpot p50', 'e2e p50', 'cached'];
  const rest =
    entries.length > MOST_GROUPS
      ? [`and ${entries.length - MOST_GROUPS} more, in summary.json`]
      : [];
  return [...alignColumns([header, ...rows]), ...rest];
}

function errorLines({ errors }: Summary): string[] {
  if (errors.length === 0) return [];
  const lines = errors
    .slice(0, MOST_ERRORS)
    .flatMap(({ count, kind, url, message }) => [
      `  ${formatNumber(count)} × ${printable(kind)} from ${printable(url)}`,
      ...wrapped('    ', printable(message)),
    ]);
  const rest =
    errors.length > MOST_ERRORS
      ? [`  and ${errors.length - MOST_ERRORS} more causes, in summary.json`]
      : [];
  return ['Errors', ...lines, ...rest];
}

export function describeSlo({ metric, limit, value, met, reason }: SloResult): string {
  const show = metric === 'errors' ? formatShare : formatMs;
  const found = value === null ? `${reason}` : `it was ${show(value)}`;
  return `${met ? 'met   ' : 'MISSED'}  ${metric} <= ${show(limit)}: ${found}`;
}

/** The verdict in one sentence. */
export function headline({ verdict, requests, status, simulated }: Summary): string {
  let judgement = 'Trustworthy: the client did not distort this run.';
  if (!verdict.trustworthy)
    judgement = 'NOT TRUSTWORTHY: these figures hold delays or faults of the client.';
  else if (requests.succeeded === 0) judgement = 'No request succeeded.';
  return [simulated && 'SIMULATED.', status === 'partial' && 'PARTIAL.', judgement]
    .filter(Boolean)
    .join(' ');
}

export function renderSummary(summary: Summary, plan: Plan): string {
  const findings = summary.verdict.findings.flatMap(({ code, message }) =>
    wrapped('  - ', `${code}: ${printable(message, 1000)}`),
  );
  const sections = [
    overview(summary, plan),
    latencyTable(summary),
    groupTable('Model', summary.by_model),
    groupTable('Replica', summary.by_replica),
    groupTable('Workload', summary.by_workload),
    groupTable('Stage', summary.by_stage),
    groupTable('Turn', summary.by_turn),
    errorLines(summary),
    summary.slo.length === 0 ? [] : ['SLO', ...summary.slo.map((slo) => `  ${describeSlo(slo)}`)],
    [...row('Verdict', [headline(summary)]), ...findings],
  ];
  return sections
    .filter((lines) => lines.length > 0)
    .map((lines) => lines.join('\n'))
    .join('\n\n');
}
