/** The summary as a person reads it in a terminal. */

import { type Severity, severityOf } from '../core/codes.js';
import { type Finding, hasFinding } from '../core/finding.js';
import type { Plan } from '../core/plan.js';
import type { SloResult, Summary } from '../core/summary.js';
import { alignColumns, formatMs, formatNumber, printable } from '../io/text.js';
import { everySlo, sloLabel } from '../results/metrics/slo.js';
import { gateOf } from '../results/metrics/verdict.js';
import { describeSteadyState, type LabelledLine, overviewRows, serverRows } from './overview.js';
import { describeBreaches, sloStageRows } from './recovery.js';
import { describeLimit, inSloUnits } from './slo-text.js';
import { breakdownsOf, groupRows, latencyRows, steadyRows } from './tables.js';
import { describeSlowdowns, workloadStageTables } from './tenants.js';
import { describeTtftParts, isServerTimed } from './ttft-parts.js';

const WIDTH = 100;
const LABEL_WIDTH = 12;
/** Under an SLO's limit, past its `MISSED`. */
const BREACH_INDENT = LABEL_WIDTH + 8;
const MAX_ERRORS = 8;
const MAX_GROUPS = 40;
const NAME_WIDTH = 44;
/** What the client can add between a request's due time and its send. */
const DELAYS = ['cap_wait', 'connect', 'send_lag'] as const;
const NOTICEABLE_MS = 5;
const NOTICEABLE_SHARE = 0.05;
const LEADING_ROWS = ['Throughput', 'Goodput', 'Answers', 'Cost'];

/** Wraps text at spaces. Continuation lines are indented by the length of `lead`. */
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

export function joinSections(sections: readonly (readonly string[])[]): string {
  const filled = sections.filter((lines) => lines.length > 0);
  return filled.map((lines) => lines.join('\n')).join('\n\n');
}

function row([label, text]: LabelledLine): string[] {
  return wrapped(label.padEnd(LABEL_WIDTH), text);
}

function isNoticeable(extraMs: number, latencyMs: number): boolean {
  return extraMs > NOTICEABLE_MS && extraMs > latencyMs * NOTICEABLE_SHARE;
}

/** The rows about the client and its cap are shown only when they held requests up. */
export function isLatencyShown(metric: string, summary: Summary): boolean {
  const { latency_ms: latency, verdict } = summary;
  const first = latency.ttft ?? latency.e2e;
  const isDelay = (name: (typeof DELAYS)[number]): boolean =>
    isNoticeable(latency[name]?.p99 ?? 0, first?.p99 ?? 0) ||
    (name === 'cap_wait' && hasFinding(summary, 'cap-limited')) ||
    (name === 'send_lag' && !verdict.trustworthy);

  if (metric.endsWith('_from_due')) return DELAYS.some(isDelay);
  const delay = DELAYS.find((name) => name === metric);
  return delay === undefined || isDelay(delay);
}

function latencyTable(summary: Summary, isVerbose: boolean): string[] {
  if (summary.requests.succeeded === 0) return ['Latency     not measured: no request succeeded'];
  const [titles = [], ...all] = latencyRows(summary);
  const rows = all.filter(([metric = '']) => isVerbose || isLatencyShown(metric, summary));
  const [header = '', ...lines] = alignColumns([titles, ...rows]);
  const reasons = rows.map(([metric]) => summary.not_measured[`latency_ms.${metric}`]);
  const explained = lines.map((line, at) => (reasons[at] ? `${line}  ${reasons[at]}` : line));
  return [header, ...explained];
}

/** Without the server's timings nearly all of TTFT is unexplained, which is not worth a row. */
function ttftPartLines(summary: Summary, isVerbose: boolean): string[] {
  const breakdown = summary.ttft_breakdown_ms;
  if (!breakdown || !(isVerbose || isServerTimed(breakdown))) return [];
  return row(['TTFT parts', describeTtftParts(breakdown, summary)]);
}

function steadyLines(summary: Summary, isVerbose: boolean): string[] {
  const { steady_state: steady, requests } = summary;
  if (steady === undefined || requests.succeeded === 0) return [];
  const all = steady.found ? steadyRows(steady, ['p50', 'p99']) : [];
  const rows = all.filter(([metric = '']) => isVerbose || isLatencyShown(metric, summary));
  return [...row(['Steady', describeSteadyState(steady)]), ...alignColumns(rows)];
}

function shortTable([header, ...rows]: readonly string[][]): string[] {
  if (header === undefined) return [];
  const rest =
    rows.length > MAX_GROUPS ? [`and ${rows.length - MAX_GROUPS} more, in summary.json`] : [];
  return [...alignColumns([header, ...rows.slice(0, MAX_GROUPS)]), ...rest];
}

function errorLines({ errors }: Summary): string[] {
  if (errors.length === 0) return [];
  const lines = errors
    .slice(0, MAX_ERRORS)
    .flatMap(({ count, kind, url, message }) => [
      `  ${formatNumber(count)} × ${printable(kind)} from ${printable(url)}`,
      ...wrapped('    ', printable(message)),
    ]);
  const omitted = errors.length - MAX_ERRORS;
  if (omitted > 0) lines.push(`  and ${omitted} more causes, in summary.json`);
  return ['Errors', ...lines];
}

export function describeSlo(slo: SloResult): string {
  const found = slo.value === null ? `${slo.reason}` : `it was ${inSloUnits(slo, slo.value)}`;
  return `${slo.met ? 'met   ' : 'MISSED'}  ${describeLimit(slo)}: ${found}`;
}

/** The gate's outcome and reasons. Null if no gate was asked for, or a stored summary has none. */
export function describeGate(summary: Summary, { strict }: Plan): string | null {
  const gate = summary.gate ?? (strict ? gateOf(summary) : null);
  return gate && [`${gate.outcome.toUpperCase()}.`, ...gate.reasons].join(' ');
}

/** Bad news comes first, and is never followed by a word that could be read as a pass. */
export function headline(summary: Summary): string {
  const { verdict, requests, status, simulated } = summary;
  const missed = everySlo(summary)
    .filter(({ met }) => !met)
    .map(sloLabel);
  const unserved = requests.due - requests.succeeded;
  const problems = [
    missed.length > 0 && `SLO MISSED: ${missed.join(', ')}.`,
    hasFinding(summary, 'bad-answers') && 'BAD ANSWERS from the server.',
    requests.succeeded === 0 && 'No request succeeded.',
    requests.succeeded > 0 &&
      unserved > 0 &&
      `${formatNumber(unserved)} of ${formatNumber(requests.due)} requests did not succeed.`,
  ].filter(Boolean);

  let client = 'Trustworthy: the client did not distort this run.';
  if (problems.length > 0) client = 'The client did not distort this run.';
  if (!verdict.trustworthy) {
    client = 'NOT TRUSTWORTHY: these figures hold delays or faults of the client.';
  }
  const marks = [
    simulated && 'SIMULATED.',
    status === 'partial' && 'PARTIAL.',
    hasFinding(summary, 'one-shard') && 'ONE SHARD of the load.',
  ];
  return [...marks, ...problems, client].filter(Boolean).join(' ');
}

const SEVERITY_ORDER: readonly Severity[] = ['error', 'warning', 'info'];

export function bySeverity(findings: readonly Finding[]): Finding[] {
  return SEVERITY_ORDER.flatMap((severity) =>
    findings.filter(({ code }) => severityOf(code) === severity),
  );
}

function isClientShown({ verdict, client }: Summary): boolean {
  return !verdict.trustworthy || client.timestamps !== 'kernel' || client.itl_sampled_share < 1;
}

/** Without the client's row, the verdict carries the evidence that the client kept up. */
function verdictLines(summary: Summary, plan: Plan, hasClientRow: boolean): string[] {
  const bound = summary.client.ttft_error_bound_ms;
  const evidence =
    hasClientRow || bound === null
      ? ''
      : ` Its share of mean TTFT is at most ${formatMs(bound.mean)}.`;
  const gate = describeGate(summary, plan);
  return [
    ...row(['Verdict', headline(summary) + evidence]),
    ...everySlo(summary).flatMap((slo, index) => [
      ...row([index === 0 ? 'SLO' : '', describeSlo(slo)]),
      ...describeBreaches(slo).flatMap((text) => wrapped(' '.repeat(BREACH_INDENT), text)),
    ]),
    ...(gate === null ? [] : row(['Gate', gate])),
    ...describeSlowdowns(summary).flatMap((text, index) =>
      row([index === 0 ? 'Slowdown' : '', text]),
    ),
  ];
}

function findingLines({ verdict }: Summary): string[] {
  const lines = bySeverity(verdict.findings).flatMap(({ code, message }) =>
    wrapped('  - ', `${code} (${severityOf(code)}): ${printable(message, 1000)}`),
  );
  return lines.length === 0 ? [] : ['Findings', ...lines];
}

export function renderSummary(summary: Summary, plan: Plan, isVerbose = false): string {
  const hasClientRow = isVerbose || isClientShown(summary);
  const overview = overviewRows(summary, plan).filter(
    ([label]) => hasClientRow || label !== 'Client',
  );
  const isLeading = ([label]: LabelledLine): boolean => LEADING_ROWS.includes(label);
  return joinSections([
    verdictLines(summary, plan, hasClientRow),
    latencyTable(summary, isVerbose),
    overview.filter(isLeading).flatMap(row),
    ttftPartLines(summary, isVerbose),
    errorLines(summary),
    findingLines(summary),
    overview.filter((line) => !isLeading(line)).flatMap(row),
    steadyLines(summary, isVerbose),
    serverRows(summary).flatMap(row),
    ...breakdownsOf(summary).map(([title, groups]) =>
      shortTable(groupRows(title, groups, NAME_WIDTH)),
    ),
    ...workloadStageTables(summary, NAME_WIDTH).map(shortTable),
    shortTable(sloStageRows(summary)),
  ]);
}
