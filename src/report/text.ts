/** The summary as a person reads it in a terminal. */
import { type Severity, severityOf } from '../core/codes.js';
import { type Finding, hasFinding } from '../core/finding.js';
import type { Plan } from '../core/plan.js';
import { type Groups, METRICS, type SloResult, type Summary } from '../core/summary.js';
import { alignColumns, formatMs, formatNumber, formatShare, printable } from '../io/text.js';
import { gateOf } from '../results/metrics/verdict.js';
import { describeSteadyState, type LabelledLine, overviewRows, serverRows } from './overview.js';
import { breakdownsOf, groupRows, latencyRows, steadyRows } from './tables.js';

const WIDTH = 100;
const LABEL_WIDTH = 12;
const MAX_ERRORS = 8;
const MAX_GROUPS = 40;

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

function latencyTable(summary: Summary): string[] {
  if (summary.requests.succeeded === 0) return ['Latency     not measured: no request succeeded'];
  const [header = '', ...lines] = alignColumns(latencyRows(summary));
  const reasons = METRICS.map((metric) => summary.not_measured[`latency_ms.${metric}`]);
  const explained = lines.map((line, at) => (reasons[at] ? `${line}  ${reasons[at]}` : line));
  return [header, ...explained];
}

function steadyLines({ steady_state: steady, requests }: Summary): string[] {
  if (steady === undefined || requests.succeeded === 0) return [];
  const table = steady.found ? alignColumns(steadyRows(steady, ['p50', 'p99'])) : [];
  return [...row(['Steady', describeSteadyState(steady)]), ...table];
}

function groupTable([title, groups]: readonly [string, Groups]): string[] {
  const [header = [], ...rows] = groupRows(title, groups, 44);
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

export function describeSlo({ metric, limit, value, met, reason }: SloResult): string {
  const show = metric === 'errors' ? formatShare : formatMs;
  const found = value === null ? `${reason}` : `it was ${show(value)}`;
  return `${met ? 'met   ' : 'MISSED'}  ${metric} <= ${show(limit)}: ${found}`;
}

/** The gate's outcome and reasons. Null if no gate was asked for, or a stored summary has none. */
export function describeGate(summary: Summary, { strict }: Plan): string | null {
  const gate = summary.gate ?? (strict ? gateOf(summary) : null);
  return gate && [`${gate.outcome.toUpperCase()}.`, ...gate.reasons].join(' ');
}

/** The verdict in one sentence. */
export function headline(summary: Summary): string {
  const { verdict, requests, status, simulated } = summary;
  const shard = hasFinding(summary, 'one-shard') && 'ONE SHARD of the load.';
  let judgement = 'Trustworthy: the client did not distort this run.';
  if (!verdict.trustworthy)
    judgement = 'NOT TRUSTWORTHY: these figures hold delays or faults of the client.';
  else if (requests.succeeded === 0) judgement = 'No request succeeded.';
  return [simulated && 'SIMULATED.', status === 'partial' && 'PARTIAL.', shard, judgement]
    .filter(Boolean)
    .join(' ');
}

const SEVERITY_ORDER: readonly Severity[] = ['error', 'warning', 'info'];

export function bySeverity(findings: readonly Finding[]): Finding[] {
  return SEVERITY_ORDER.flatMap((severity) =>
    findings.filter(({ code }) => severityOf(code) === severity),
  );
}

export function renderSummary(summary: Summary, plan: Plan): string {
  const findings = bySeverity(summary.verdict.findings).flatMap(({ code, message }) =>
    wrapped('  - ', `${code} (${severityOf(code)}): ${printable(message, 1000)}`),
  );
  const gate = describeGate(summary, plan);
  return joinSections([
    overviewRows(summary, plan).flatMap(row),
    latencyTable(summary),
    steadyLines(summary),
    serverRows(summary).flatMap(row),
    ...breakdownsOf(summary).map(groupTable),
    errorLines(summary),
    summary.slo.length === 0 ? [] : ['SLO', ...summary.slo.map((slo) => `  ${describeSlo(slo)}`)],
    [...row(['Verdict', headline(summary)]), ...findings],
    gate === null ? [] : row(['Gate', gate]),
  ]);
}
