/** The parts of a summary that follow from the rest: each finding's severity, and the gate. */
import { ANSWER_SLO, isAnswerSlo } from '../../core/answers.js';
import { type FindingCode, severityOf } from '../../core/codes.js';
import { type Finding, hasFinding } from '../../core/finding.js';
import { decideGate, type Gate } from '../../core/gate.js';
import type { GroupSummary, SloResult, Summary } from '../../core/summary.js';
import { sumBy } from '../stats/statistics.js';
import { allowedShare, everySlo, sloLabel } from './slo.js';

/** With one of these findings, figures that meet their limits do not show that the server would. */
const DOUBTS: Partial<Record<FindingCode, string>> = {
  'one-shard': 'This is one shard of the load: merge the shards, and judge the whole.',
  'records-lost': 'Some records are lost.',
  'records-damaged': 'Some records could not be read.',
};

/** Why a run cannot pass a gate, whatever its figures are. */
export function runDoubts(summary: Summary): string[] {
  const { verdict, status, slo } = summary;
  const doubts = new Set(verdict.findings.flatMap(({ code }) => DOUBTS[code] ?? []));
  if (!verdict.trustworthy) doubts.add('The client distorted the run.');
  if (status === 'partial') doubts.add('The run is partial.');
  if (hasFinding(summary, 'bad-answers') && !slo.some(isAnswerSlo)) {
    doubts.add('The server gave bad answers.');
  }
  return [...doubts];
}

/** The most that a distorted client can have added to any one latency. */
function clientDelayMs({ verdict, client, latency_ms }: Summary): number {
  if (verdict.trustworthy) return 0;
  const delays = [latency_ms.send_lag, client.ttft_error_bound_ms, client.loop_delay_ms];
  return sumBy(delays, (delay) => delay?.max ?? 0);
}

/** The share of requests that did not succeed, less those that the client or an early end cost. */
function serverFailureShare(
  summary: Summary,
  requests: GroupSummary['requests'] = summary.requests,
): number {
  const { errors, status } = summary;
  const clientErrors = errors.filter(({ kind }) => kind.startsWith('client-'));
  const failures = status === 'partial' ? requests.failed : requests.due - requests.succeeded;
  return (failures - sumBy(clientErrors, ({ count }) => count)) / requests.due;
}

/** A slow client or an early end lowers a rate, whatever the server could do. */
function isServersShortfall({ value }: SloResult, summary: Summary): boolean {
  if (value === null) return summary.requests.succeeded === 0 && serverFailureShare(summary) > 0;
  return runDoubts(summary).length === 0;
}

/** Whether the rate would have been missed even if every arrival had been served in full, at once. */
function isAboveOffered(
  { metric, limit }: SloResult,
  { load, tokens, requests }: Summary,
): boolean {
  const each = {
    requests_per_s: 1,
    goodput_rps: 1,
    output_tokens_per_s: tokens.asked / requests.succeeded,
  }[metric];
  return Boolean(each && load.offered_rps && load.offered_rps * each < limit);
}

function missReason(slo: SloResult, summary: Summary): string {
  const cause = isAboveOffered(slo, summary) ? ', which is above the load that was offered' : '';
  return `${sloLabel(slo)} missed its limit${cause}.`;
}

/** Whether a miss stands even if the client and an early end did all the harm that they could. */
function isServersMiss({ metric, value, limit, workload }: SloResult, summary: Summary): boolean {
  if (metric === ANSWER_SLO) return value !== null;
  if (metric !== 'errors' && value !== null) return value - clientDelayMs(summary) > limit;
  const statistic = metric === 'errors' ? null : metric.slice(metric.indexOf('.') + 1);
  const own = workload === undefined ? undefined : summary.by_workload?.[workload];
  return serverFailureShare(summary, own?.requests) > (allowedShare({ statistic, limit }) ?? 0);
}

function missDoubt(slo: SloResult): string {
  return slo.value === null
    ? `${sloLabel(slo)} cannot be judged. ${slo.reason}.`
    : `${sloLabel(slo)} missed its limit, but the server may not be the cause.`;
}

/** One SLO's answer, before any doubts about the run as a whole. */
export function sloGate(slo: SloResult, summary: Summary): Gate {
  if (!slo.met) {
    const isServers = slo.at_least ? isServersShortfall(slo, summary) : isServersMiss(slo, summary);
    return decideGate(isServers ? [missReason(slo, summary)] : [], [missDoubt(slo)]);
  }

  const lacksTpot = slo.metric.startsWith('tpot.') && hasFinding(summary, 'tpot-unmeasured');
  const doubts = [
    slo.doubt !== undefined && slo.doubt,
    lacksTpot && 'tpot could not be measured for some streams.',
    summary.steady_state === undefined &&
      'The records were not analysed, so the noise of the figures is unknown.',
  ];
  return decideGate(
    [],
    doubts.filter((doubt) => doubt !== false),
  );
}

export function gateOf(summary: Summary): Gate {
  const gates = everySlo(summary).map((slo) => sloGate(slo, summary));
  const reasonsFor = (wanted: Gate['outcome']): string[] => [
    ...new Set(gates.flatMap(({ outcome, reasons }) => (outcome === wanted ? reasons : []))),
  ];
  return decideGate(reasonsFor('fail'), [...runDoubts(summary), ...reasonsFor('inconclusive')]);
}

export function withSeverity<Code extends string>(finding: Finding<Code>): Finding<Code> {
  return { ...finding, severity: severityOf(finding.code) };
}

export function withSeverities(summary: Summary): Summary {
  const findings = summary.verdict.findings.map(withSeverity);
  return { ...summary, verdict: { ...summary.verdict, findings } };
}

/** Call it after any change to a summary's findings, status or SLOs. */
export function withVerdict(summary: Summary): Summary {
  return {
    ...withSeverities(summary),
    ...(everySlo(summary).length > 0 && { gate: gateOf(summary) }),
  };
}
