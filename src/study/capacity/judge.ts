/** One trial's verdict: whether it met the SLOs, and whether chance could change that. */

import { isAnswerSlo } from '../../core/answers.js';
import { hasFinding } from '../../core/finding.js';
import type { Load, Slo } from '../../core/plan.js';
import type { SloResult, Summary } from '../../core/summary.js';
import { formatMs } from '../../io/text.js';
import { inSloUnits } from '../../report/slo-text.js';
import { delayGrowth, finalWaitS } from '../../results/analysis/queue-growth.js';
import { isAttainmentShown } from '../../results/analysis/slo-noise.js';
import { trimmedWindow } from '../../results/analysis/steady-state.js';
import type { StoredRun } from '../../results/analysis/stored-run.js';
import { CONFIDENCE, readWindow, type WindowMetrics } from '../../results/analysis/window.js';
import { judgeFloor } from '../../results/metrics/floors.js';
import { judgeSlo } from '../../results/metrics/slo.js';
import { marginAround } from '../../results/stats/statistics.js';
import { chanceShare, trafficVariation } from './chance.js';

export const QUEUE_GROWTH = 'queue-growth';
export const TPOT_UNMEASURED = 'It could not be measured for some streams';
/** An infinite figure counts as this many times its limit, so that it can be averaged. */
const MAX_RATIO = 10;
/** After a ramp of sessions, the server gets as long again to catch up. */
export const SETTLING_RAMPS = 2;

export interface TrialVerdict {
  readonly met: boolean;
  /** False when the result is within noise of the limit, so that a repeat might reverse it. */
  readonly sure: boolean;
  /** The SLO that came nearest to its limit or went furthest past it, or `queue-growth`. */
  readonly binding: string;
  /** In steady state. */
  readonly slo: readonly SloResult[];
  readonly samples: number;
  readonly served_rps: number;
  /** Seconds of delay that the queue gained each second; null when it did not grow. */
  readonly queue_growth: number | null;
  /** The share by which the server may have fallen behind, even in a trial that passed. */
  readonly backlog_share: number;
  /** The share of load by which random arrivals and lengths may have moved the verdict. */
  readonly chance_share: number;
  /** How long a request lasted once the server had begun it. */
  readonly service_s: number;
  readonly client_limited: boolean;
  /** Present if the trial was ended once it could not pass, which cancels its open requests. */
  readonly stopped_early?: true;
}

/** A figure divided by its limit, or the inverse for a rate's floor. Up to 1 passes. */
export function ratioOf({ metric, value, limit, met, at_least }: SloResult): number {
  if (value === null) return met ? 0 : MAX_RATIO;
  const capped = (figure: number, allowed: number): number => {
    if (allowed === 0) return met ? 0 : MAX_RATIO;
    return Math.min(MAX_RATIO, figure / allowed);
  };
  if (metric === 'goodput') return capped(1 - value, 1 - limit);
  return at_least ? capped(limit, value) : capped(value, limit);
}

/** The share of good requests varies by chance as the share of errors does. */
function assessGoodput(floor: Slo, window: WindowMetrics): ReturnType<typeof assessSlo> {
  const attainment = window.attainment();
  const result = judgeFloor(floor, attainment?.value ?? null);
  const isSure = result.met
    ? isAttainmentShown(floor.limit, window)
    : (attainment?.high ?? 0) < floor.limit;
  return { slo: { ...floor, limit: 1 - floor.limit }, result, ratio: ratioOf(result), isSure };
}

function assessSlo(slo: Slo, { group, unrecorded, batchGroups, batchUnsent }: WindowMetrics) {
  const result = judgeSlo(slo, group, unrecorded);
  const ratio = ratioOf(result);
  const ratios = batchGroups.flatMap((batch, index) =>
    batch.recorded === 0 ? [] : ratioOf(judgeSlo(slo, batch, batchUnsent[index] ?? 0)),
  );
  const isSure = Math.abs(ratio - 1) > marginAround(ratio, ratios, CONFIDENCE);
  return { slo, result, ratio, isSure };
}

/** The streams that TPOT leaves out may be the slow ones, so the rest cannot show a pass. */
function withoutTpotPass(assessed: ReturnType<typeof assessSlo>): ReturnType<typeof assessSlo> {
  const { metric, limit, value, met, reason = '' } = assessed.result;
  const isMiss = !met && (value !== null || reason.startsWith('Infinite'));
  if (assessed.slo.metric !== 'tpot' || isMiss) return assessed;
  const result = { metric, limit, value: null, met: false, reason: TPOT_UNMEASURED };
  return { ...assessed, result, ratio: ratioOf(result), isSure: true };
}

/** Checks are few, so they are judged over the whole trial. A miss already allows for chance. */
function assessAnswers(result: SloResult): ReturnType<typeof assessSlo> {
  const slo = { metric: result.metric, statistic: null, limit: result.limit };
  const isSure = result.value !== null && result.doubt === undefined;
  return { slo, result, ratio: ratioOf(result), isSure };
}

interface TrialData {
  readonly run: StoredRun;
  readonly summary: Pick<Summary, 'latency_ms' | 'verdict' | 'status' | 'stop_cause'> &
    Partial<Pick<Summary, 'slo'>>;
  /** The duration of the arrivals. */
  readonly spanS: number;
  /** The SLO, or `queue-growth`, for which the trial was stopped early. */
  readonly earlyStop: string | null;
}

/** A request's median duration without queueing, taken to be any TTFT above the minimum. */
export function serviceS({ e2e, ttft }: Summary['latency_ms']): number {
  if (e2e === null) return 0;
  return (ttft === null ? e2e.min : Math.max(e2e.min, e2e.p50 - ttft.p50 + ttft.min)) / 1000;
}

export function sessionsSettledS({ sessionRampMs = 0 }: Load): number {
  return (SETTLING_RAMPS * sessionRampMs) / 1000;
}

export async function judgeTrial(trial: TrialData): Promise<TrialVerdict> {
  const { run, summary, spanS, earlyStop } = trial;
  const { plan } = run;
  const { latency_ms: latency } = summary;
  const trimmed = trimmedWindow(spanS, serviceS(latency));
  const fromUs = Math.max(trimmed.fromUs, sessionsSettledS(plan.load) * 1e6);
  // A trial that was stopped early may not have lasted until its sessions settled.
  const steady =
    summary.status === 'partial' || fromUs >= trimmed.toUs ? trimmed : { ...trimmed, fromUs };
  const window = await readWindow(run, steady, { groupsPerBatch: true });
  const lacksTpot = hasFinding(summary, 'tpot-unmeasured');
  const slos = [
    ...plan.slos.map((slo) => assessSlo(slo, window)),
    ...(plan.floors ?? []).map((floor) => assessGoodput(floor, window)),
    ...(summary.slo ?? []).filter(isAnswerSlo).map(assessAnswers),
  ].map((slo) => (lacksTpot ? withoutTpotPass(slo) : slo));
  const worst = slos.reduce((highest, slo) => (slo.ratio > highest.ratio ? slo : highest));
  const missed = slos.filter(({ result }) => !result.met);
  const growth = plan.load.kind === 'open' ? delayGrowth(window) : null;
  const stoppedFor = earlyStop ?? (summary.stop_cause === 'error-rate' ? 'errors' : null);

  const met = stoppedFor === null && missed.length === 0 && growth === null;
  const isSureMiss = stoppedFor !== null || growth?.isSure || missed.some((slo) => slo.isSure);
  // A slow client cannot spoil answers, so such a miss stands.
  const hasBadAnswers = missed.some(({ result, isSure }) => isAnswerSlo(result) && isSure);
  const isDistorted = !summary.verdict.trustworthy && !hasBadAnswers;
  const samples = window.group.recorded;
  const variation = await trafficVariation(run, serviceS(latency));
  const minMs = (latency.ttft_from_due ?? latency.e2e_from_due)?.min ?? 0;
  return {
    met,
    // A slow client only adds to times from due, so it can invalidate a miss but not a pass.
    sure: met ? slos.every((slo) => slo.isSure) : isSureMiss && !isDistorted,
    binding: stoppedFor ?? (missed.length === 0 && growth ? QUEUE_GROWTH : worst.result.metric),
    slo: slos.map(({ result }) => result),
    samples,
    served_rps: window.rate('requests')?.value ?? 0,
    queue_growth: growth?.slope ?? null,
    backlog_share: plan.load.kind === 'open' ? finalWaitS(window, minMs) / spanS : 0,
    chance_share: chanceShare(worst.slo, variation, samples),
    service_s: serviceS(latency),
    client_limited: isDistorted,
    ...(earlyStop !== null && { stopped_early: true }),
  };
}

/** The part of a verdict that `result.json` reports. */
export type ReportedVerdict = Pick<
  TrialVerdict,
  'met' | 'sure' | 'binding' | 'slo' | 'queue_growth' | 'client_limited' | 'stopped_early'
>;

export function describeSlo(slo: SloResult): string {
  const { metric, value, limit, reason } = slo;
  const figure = value === null ? `(${reason?.toLowerCase()})` : inSloUnits(slo, value);
  return `${metric} ${figure} against ${inSloUnits(slo, limit)}`;
}

export function verdictWord({ met, sure, client_limited }: ReportedVerdict): string {
  if (!met && client_limited) return 'client-limited';
  return `${sure ? '' : 'narrow '}${met ? 'pass' : 'miss'}`;
}

export function describeBinding(verdict: ReportedVerdict): string {
  const { binding, slo, queue_growth, stopped_early } = verdict;
  if (binding === QUEUE_GROWTH) {
    return `the queue grew${queue_growth === null ? '' : ` by ${formatMs(queue_growth * 1000)} a second`}`;
  }
  const bound = slo.find(({ metric }) => metric === binding);
  // The requests that the stop cancelled would read as the server's failures.
  if (stopped_early && bound?.value === null) return `stopped early: ${binding} could not be met`;
  return bound === undefined ? binding : describeSlo(bound);
}
