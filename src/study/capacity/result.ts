/** What a capacity search found, as `result.json` holds it. */

import type { FindingCode } from '../../core/codes.js';
import { type Finding, findingsIn } from '../../core/finding.js';
import { decideGate, type Gate } from '../../core/gate.js';
import type { Hardware } from '../../core/plan.js';
import type { CostSummary, SloResult } from '../../core/summary.js';
import { formatFigure, formatNumber, formatShare } from '../../io/text.js';
import { rounded } from '../../results/stats/histogram.js';
import type { Figures } from '../figures.js';
import {
  describeLoadLevel,
  type OperatingPoint,
  operatingPoints,
} from '../interactivity/points.js';
import type { StudyResult } from '../study.js';
import { type TrialPlans, withHardware } from '../trial-plans.js';
import type { Trial } from '../trials.js';
import type { Boundary, SearchPhase, TrialPoint } from './boundary.js';
import { estimateRate, type RateEstimate } from './estimate.js';
import { type MeasuredPoint, neededSamples, type SearchOutcome } from './find.js';
import { type ReportedVerdict, TPOT_UNMEASURED } from './judge.js';
import type { CapacitySettings, SearchKind } from './settings.js';

export type CapacityInterval = readonly [low: number | null, high: number | null];

interface CapacityTrial extends ReportedVerdict {
  readonly load: number;
  readonly stage: SearchPhase;
  readonly load_s: number;
  /** In steady state. An earlier release did not store it. */
  readonly served_rps?: number;
  readonly figures: Figures;
  readonly folder: string;
}

export interface Capacity {
  readonly search: SearchKind;
  /** Null when no load passed. It is the interval's low end if the search was cut short. */
  readonly capacity_rps: number | null;
  readonly interval_rps: CapacityInterval;
  /** True when the capacity is where several long trials together cross the limit. */
  readonly interpolated: boolean;
  /** Each pair is null in a search of another kind. */
  readonly capacity_concurrency: number | null;
  readonly interval_concurrency: CapacityInterval | null;
  readonly capacity_sessions: number | null;
  readonly interval_sessions: CapacityInterval | null;
  /** Anything but `server` makes the capacity a lower bound. */
  readonly limited_by: 'server' | 'client' | 'maximum' | 'unfinished';
  /** The SLO that is missed first, or `queue-growth`. Null when none was. */
  readonly binding: string | null;
  /** In the highest trial that passed; else in the lightest one. */
  readonly slo: readonly SloResult[];
  readonly output_tokens_per_s: number | null;
  /** Present for embeddings and rerank. */
  readonly items_per_s?: number | null;
  readonly trials: readonly CapacityTrial[];
}

/** Extrapolated: it assumes identical replicas and evenly spread load. */
export interface FleetEstimate {
  readonly target_rps: number;
  /** For the low end of the capacity's interval. */
  readonly replicas: number;
  /** For the high and the low end of the capacity's interval. */
  readonly interval_replicas: CapacityInterval;
  readonly cost_per_hour: number | null;
}

export interface CapacityResult extends StudyResult, Capacity {
  /** Whether the interval can be relied on; `fail` when clearly no load meets the SLOs. */
  readonly gate: Gate;
  /** Null without a target rate, or if the interval has no low end. */
  readonly fleet: FleetEstimate | null;
  /** As last given, since a search can be resumed with other prices. Null without `--gpus`. */
  readonly hardware: Pick<CostSummary, 'gpus' | 'gpu_price_per_hour'> | null;
  /** Null without `--gpus`, and in a search of another kind. */
  readonly capacity_sessions_per_gpu: number | null;
  /** At capacity, and null without a price. */
  readonly cost_per_million_output_tokens: number | null;
}

/** Per-trial findings that are left out, as the search reports its own version or none applies. */
const TRIAL_CODES: readonly FindingCode[] = [
  'few-samples',
  'server-saturated',
  'partial-run',
  'client-limited',
  'cap-limited',
];

function fourDigits(value: number | null | undefined): number | null {
  return typeof value === 'number' ? Number(value.toPrecision(4)) : null;
}

function limitOf({ boundary, idle }: SearchOutcome, maxLoad: number): Capacity['limited_by'] {
  const { below, above } = boundary;
  if (above !== null) return above.client_limited ? 'client' : 'server';
  if (idle?.result.lost) return 'server';
  return below !== null && below.load >= maxLoad ? 'maximum' : 'unfinished';
}

/** Past saturation, more concurrency serves no more and may serve less, so the ends may swap. */
function servedEstimate({ below, clearPasses, clearMisses }: Boundary): RateEstimate | null {
  const [low, high] = [clearPasses[0], clearMisses[0]];
  if (below === null) return null;
  const rate = below.served_rps;
  return {
    rate,
    low: low ? Math.min(rate, low.served_rps) : null,
    high: high ? Math.max(rate, high.served_rps) : null,
    isFitted: false,
  };
}

function reportedTrial({ folder, load_s, result }: Trial<MeasuredPoint>): CapacityTrial {
  const { load, stage, met, sure, binding, slo, queue_growth, client_limited, figures } = result;
  const verdict = { met, sure, binding, slo, queue_growth, client_limited };
  return {
    load,
    stage,
    load_s,
    ...verdict,
    ...(result.stopped_early && { stopped_early: true }),
    served_rps: rounded(result.served_rps),
    figures,
    folder,
  };
}

export function capacityOf(found: SearchOutcome, { search, maxLoad }: CapacitySettings): Capacity {
  const { boundary } = found;
  const { below, above } = boundary;
  const [low, high] = [boundary.clearPasses[0], boundary.clearMisses[0]];
  const isRate = search === 'rate';
  const lost = found.idle?.result.lost ?? null;
  const points = found.trials.map((trial) => trial.result);
  const estimate = isRate ? estimateRate(points, boundary) : servedEstimate(boundary);
  const limited_by = limitOf(found, maxLoad);
  // These answers are lower bounds, and the highest pass may have been luck.
  const isCutShort = limited_by === 'client' || limited_by === 'unfinished';
  const rate = fourDigits((isCutShort ? estimate?.low : null) ?? estimate?.rate);
  const count = ((isCutShort ? low : null) ?? below)?.load ?? null;
  const counts: CapacityInterval = [low?.load ?? null, high ? high.load - 1 : null];
  const {
    items_per_s: items,
    output_tokens_per_s: tokens,
    requests_per_s: requests,
  } = (below as MeasuredPoint | null)?.figures ?? {};
  return {
    search,
    capacity_rps: rate,
    interval_rps: [fourDigits(estimate?.low), fourDigits(estimate?.high)],
    interpolated: estimate?.isFitted ?? false,
    capacity_concurrency: search === 'concurrency' ? count : null,
    interval_concurrency: search === 'concurrency' ? counts : null,
    capacity_sessions: search === 'sessions' ? count : null,
    interval_sessions: search === 'sessions' ? counts : null,
    limited_by,
    binding: (above?.client_limited ? high : above)?.binding ?? lost?.metric ?? null,
    slo: (below ?? above)?.slo ?? (lost === null ? [] : [lost]),
    output_tokens_per_s: rate && tokens && requests ? fourDigits((rate * tokens) / requests) : null,
    ...(rate && items && requests && { items_per_s: fourDigits((rate * items) / requests) }),
    trials: found.trials.map(reportedTrial),
  };
}

/** The answer and its interval, in the units of the load that was searched. */
export function searchedAnswer(capacity: Capacity): {
  load: number | null;
  interval: CapacityInterval;
} {
  return {
    load: capacity.capacity_sessions ?? capacity.capacity_concurrency ?? capacity.capacity_rps,
    interval: capacity.interval_sessions ?? capacity.interval_concurrency ?? capacity.interval_rps,
  };
}

export function perGpu(capacity: number | null, hardware: Hardware | undefined): number | null {
  return capacity === null || !hardware ? null : rounded(capacity / hardware.gpus);
}

function findingIn(point: TrialPoint | null, code: FindingCode): Finding | undefined {
  return (point as MeasuredPoint | null)?.findings.find((finding) => finding.code === code);
}

export function capacityFindings(found: SearchOutcome, settings: CapacitySettings): Finding[] {
  const { below, above, clearPasses, hasSamples } = found.boundary;
  const atCapacity = below as MeasuredPoint | null;
  const errorShare = atCapacity?.figures.error_share ?? 0;
  const hasErrorSlo = settings.slos.some(({ metric }) => metric === 'errors');
  const client = findingIn(above, 'client-limited');
  const own = findingsIn({
    'budget-spent':
      found.end === 'budget' &&
      'The budget ended the search. To continue, repeat the command with its folder as --out and a larger --budget, which includes the time already spent.',
    'client-limited':
      client &&
      `At ${formatFigure(above?.load ?? 0)} the client reached its limit, so that trial says nothing of the server. ${client.message}`,
    'cap-limited':
      findingIn(above, 'cap-limited') &&
      'Requests waited behind --max-concurrency at the first miss, so this is the capacity under that cap.',
    'few-samples':
      below !== null &&
      !hasSamples &&
      !capacityOf(found, settings).interpolated &&
      (clearPasses.length === 0
        ? 'No trial passed by a clear margin, so the interval has no low end.'
        : `The low end rests on fewer than the ${formatNumber(neededSamples(settings.slos))} requests that the SLOs call for. ${found.end === 'budget' ? 'A larger --budget allows longer trials.' : 'Search again with a longer --duration.'}`),
    'errors-allowed':
      errorShare > 0.01 &&
      !hasErrorSlo &&
      `${formatShare(errorShare)} of requests failed at capacity. Add --slo errors=1% to forbid that.`,
    'tpot-unmeasured':
      !findingIn(below, 'tpot-unmeasured') && findingIn(above, 'tpot-unmeasured')?.message,
    'lone-request-failed': found.idle?.result.error,
  });
  const inherited = atCapacity?.findings.filter(({ code }) => !TRIAL_CODES.includes(code)) ?? [];
  return [...own, ...inherited];
}

/** A slow client only adds to times from due, but it lightens a closed loop and blurs other times. */
function mayOwePassToClient({ client_limited, slo }: TrialPoint, { search }: Capacity): boolean {
  const isFromDue = slo.every(({ metric }) => metric === 'errors' || metric.includes('_from_due'));
  return client_limited && (search !== 'rate' || !isFromDue);
}

export function capacityGate({ boundary, end }: SearchOutcome, capacity: Capacity): Gate {
  const { below, above, clearPasses, clearMisses, hasSamples } = boundary;
  const [pass] = clearPasses;
  const hasLowEnd = capacity.interval_rps[0] !== null;
  const doubts = [
    end !== 'done' && 'The search was stopped before it ended.',
    capacity.limited_by === 'client' && 'The client reached its limit before the server did.',
    above?.slo.some(({ reason }) => reason === TPOT_UNMEASURED) === true &&
      'tpot could not be measured for some streams of the first miss, so the server may have met it.',
    below === null &&
      above !== null &&
      !clearMisses.includes(above) &&
      'The lightest load missed, but not clearly.',
    below !== null && !hasLowEnd && 'No trial passed by a clear margin.',
    hasLowEnd &&
      !hasSamples &&
      !capacity.interpolated &&
      'The passes hold too few requests for the SLOs.',
    pass !== undefined &&
      mayOwePassToClient(pass, capacity) &&
      'The client distorted the highest clear pass.',
  ].filter((doubt) => doubt !== false);
  const hasFailed = below === null && doubts.length === 0;
  return decideGate(hasFailed ? ['No load meets the SLOs.'] : [], doubts);
}

/** `measuredReplicas` is the number of replicas that served the search. */
export function fleetFor(
  capacity: Capacity,
  targetRps: number,
  measuredReplicas: number,
  replicaPerHour: number | null,
): FleetEstimate | null {
  const replicasAt = (rps: number | null): number | null =>
    rps && Math.ceil((targetRps * measuredReplicas) / rps - 1e-9);
  const [low, high] = capacity.interval_rps;
  const replicas = replicasAt(low);
  if (!replicas) return null;
  return {
    target_rps: targetRps,
    replicas,
    interval_replicas: [replicasAt(high), replicas],
    cost_per_hour: replicaPerHour && rounded(replicas * replicaPerHour),
  };
}

/** The trials' plans with the result's GPUs and prices, which an earlier release did not store. */
export function pricedPlans({ hardware }: Partial<CapacityResult>, plans: TrialPlans): TrialPlans {
  if (hardware === undefined) return plans;
  return withHardware(
    plans,
    hardware === null ? undefined : { gpus: hardware.gpus, gpuPrice: hardware.gpu_price_per_hour },
  );
}

/** A short trial's own rate includes its ramp and drain. A pass kept up, so it is priced as the answer is. */
function atSustainedRate(trial: CapacityTrial, search: SearchKind): Figures {
  const { figures, met, load, served_rps } = trial;
  const rate = { rate: load, concurrency: undefined, sessions: served_rps }[search];
  const { output_tokens_per_s: tokens, items_per_s: items, requests_per_s: requests } = figures;
  if (!met || !rate || !requests) return figures;
  return {
    ...figures,
    ...(tokens && { output_tokens_per_s: fourDigits((rate * tokens) / requests) }),
    ...(items && { items_per_s: fourDigits((rate * items) / requests) }),
  };
}

/** The longest trial at each load, by rising load. */
export function capacityPoints({ search, trials }: Capacity, plans: TrialPlans): OperatingPoint[] {
  const ordered = trials.toSorted(
    (one, other) => one.load - other.load || one.load_s - other.load_s,
  );
  const longest = new Map(ordered.map((trial) => [trial.load, trial]));
  const measurements = [...longest.values()].map((trial) => ({
    curve: '',
    load: describeLoadLevel(search, trial.load),
    figures: atSustainedRate(trial, search),
    plan: plans.get(trial.folder),
    isClientLimited: trial.client_limited,
    isOverloaded: !trial.met,
    hasMissedSlo: trial.slo.some(({ met }) => !met),
  }));
  return operatingPoints(measurements);
}
