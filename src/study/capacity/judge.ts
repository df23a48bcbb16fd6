/** What one trial says about its load: whether it met the SLOs, and whether chance could change that. */
import type { Plan, Slo } from '../../core/plan.js';
import type { SloResult, Summary } from '../../core/summary.js';
import { delayGrowth, finalWaitS } from '../../results/analysis/queue-growth.js';
import { trimmedWindow } from '../../results/analysis/steady-state.js';
import type { StoredRun } from '../../results/analysis/stored-run.js';
import { CONFIDENCE, readWindow, type WindowMetrics } from '../../results/analysis/window.js';
import { judgeSlo } from '../../results/metrics/slo.js';
import { marginAround } from '../../results/stats/statistics.js';

export const QUEUE_GROWTH = 'queue-growth';
/** An infinite figure counts as this many times its limit, so that it can be weighed. */
const WORST_RATIO = 10;
const CHANCE_DEVIATIONS = 3;

export interface TrialVerdict {
  readonly met: boolean;
  /** False when a repeat might well come out the other way. */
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
  /** The share of load by which the luck of random arrivals may have moved the verdict. */
  readonly chance_share: number;
  /** How long a request lasted once the server had begun it. */
  readonly service_s: number;
  readonly client_limited: boolean;
}

/** The share of requests that may be over an SLO's limit. Null for a mean. */
export function allowedShare({ statistic, limit }: Slo): number | null {
  if (statistic === null) return limit;
  if (statistic === 'mean') return null;
  return statistic === 'max' ? 0 : 1 - Number(statistic.slice(1)) / 100;
}

/** A figure over its limit: up to 1 passes. */
export function ratioOf({ value, limit, met }: SloResult): number {
  if (value === null || limit === 0) return met ? 0 : WORST_RATIO;
  return Math.min(WORST_RATIO, value / limit);
}

function assessSlo(slo: Slo, { group, unrecorded, batchGroups, batchUnsent }: WindowMetrics) {
  const result = judgeSlo(slo, group, unrecorded);
  const ratio = ratioOf(result);
  const ratios = batchGroups.flatMap((batch, index) =>
    batch.recorded === 0 ? [] : ratioOf(judgeSlo(slo, batch, batchUnsent[index] ?? 0)),
  );
  return { result, ratio, isSure: Math.abs(ratio - 1) > marginAround(ratio, ratios, CONFIDENCE) };
}

/** The standard deviation of the gaps between arrivals, over their mean. */
function gapVariation({ kind, arrival, burstiness }: Plan['load']): number {
  return kind === 'open' && arrival !== 'constant' ? burstiness ** -0.5 : 0;
}

export interface TrialEvidence {
  readonly run: StoredRun;
  readonly summary: Pick<Summary, 'latency_ms' | 'verdict' | 'stop_cause'>;
  /** How long arrivals went on. */
  readonly spanS: number;
  /** What the trial was stopped for, if it was. */
  readonly hopeless: string | null;
}

/** The median time of a request, less any wait for its first token beyond the least. */
export function serviceS({ e2e, ttft }: Summary['latency_ms']): number {
  if (e2e === null) return 0;
  return (ttft === null ? e2e.min : Math.max(e2e.min, e2e.p50 - ttft.p50 + ttft.min)) / 1000;
}

export async function judgeTrial(evidence: TrialEvidence): Promise<TrialVerdict> {
  const { run, summary, spanS, hopeless } = evidence;
  const { plan } = run;
  const { latency_ms: latency } = summary;
  const window = await readWindow(run, trimmedWindow(spanS, serviceS(latency)), {
    groupsPerBatch: true,
  });
  const slos = plan.slos.map((slo) => assessSlo(slo, window));
  const worst = slos.reduce((highest, slo) => (slo.ratio > highest.ratio ? slo : highest));
  const missed = slos.filter(({ result }) => !result.met);
  const growth = plan.load.kind === 'open' ? delayGrowth(window) : null;
  const stoppedFor = hopeless ?? (summary.stop_cause === 'error-rate' ? 'errors' : null);

  const met = stoppedFor === null && missed.length === 0 && growth === null;
  const isSureMiss = stoppedFor !== null || growth?.isSure || missed.some((slo) => slo.isSure);
  const isDistorted = !summary.verdict.trustworthy;
  const samples = window.group.recorded;
  const leastMs = (latency.ttft_from_due ?? latency.e2e_from_due)?.min ?? 0;
  return {
    met,
    // A slow client only adds to times from due, so it can spoil a miss but not a pass.
    sure: met ? slos.every((slo) => slo.isSure) : isSureMiss && !isDistorted,
    binding: stoppedFor ?? (missed.length === 0 && growth ? QUEUE_GROWTH : worst.result.metric),
    slo: slos.map(({ result }) => result),
    samples,
    served_rps: window.rate('requests')?.value ?? 0,
    queue_growth: growth?.slope ?? null,
    backlog_share: plan.load.kind === 'open' ? finalWaitS(window, leastMs) / spanS : 0,
    chance_share: (CHANCE_DEVIATIONS * gapVariation(plan.load)) / Math.sqrt(Math.max(1, samples)),
    service_s: serviceS(latency),
    client_limited: isDistorted,
  };
}
