/** What a capacity search found, as `result.json` holds it. */

import type { FindingCode } from '../../core/codes.js';
import type { Finding } from '../../core/finding.js';
import { findingsIn } from '../../core/finding.js';
import type { SloResult } from '../../core/summary.js';
import { formatFigure, formatNumber, formatShare } from '../../io/text.js';
import type { Figures } from '../figures.js';
import type { StudyResult } from '../study.js';
import type { Boundary, Point, SearchPhase } from './boundary.js';
import { estimateRate, type RateEstimate } from './estimate.js';
import { type Found, neededSamples, type Tried } from './find.js';
import type { CapacitySettings } from './settings.js';

type Interval = readonly [low: number | null, high: number | null];

export interface CapacityTrial {
  readonly load: number;
  readonly stage: SearchPhase;
  readonly load_s: number;
  readonly met: boolean;
  readonly sure: boolean;
  readonly binding: string;
  readonly slo: readonly SloResult[];
  readonly queue_growth: number | null;
  readonly client_limited: boolean;
  readonly figures: Figures;
  readonly folder: string;
}

export interface Capacity {
  readonly search: 'rate' | 'concurrency';
  /** Null when no load passed. */
  readonly capacity_rps: number | null;
  readonly interval_rps: Interval;
  /** True when the capacity is where several long trials together cross the limit. */
  readonly interpolated: boolean;
  /** Null in a search of rates. */
  readonly capacity_concurrency: number | null;
  readonly interval_concurrency: Interval | null;
  /** Anything but `server` makes the capacity a lower bound. */
  readonly limited_by: 'server' | 'client' | 'maximum' | 'unfinished';
  /** The SLO that gives way first, or `queue-growth`. Null when none did. */
  readonly binding: string | null;
  /** In the highest trial that passed; else in the lightest one. */
  readonly slo: readonly SloResult[];
  readonly output_tokens_per_s: number | null;
  readonly trials: readonly CapacityTrial[];
}

/** Extrapolated: it takes replicas to be alike, and their load to be evenly spread. */
export interface FleetEstimate {
  readonly target_rps: number;
  readonly replicas: number;
  /** For the high and the low end of the capacity's interval. */
  readonly interval_replicas: Interval;
  readonly cost_per_hour: number | null;
}

export interface CapacityResult extends StudyResult, Capacity {
  readonly fleet: FleetEstimate | null;
  /** At capacity, and null without a price. */
  readonly cost_per_million_output_tokens: number | null;
}

/** These say something about the trial that missed, or are said better by the search itself. */
const TRIAL_CODES: readonly FindingCode[] = [
  'few-samples',
  'server-saturated',
  'partial-run',
  'client-limited',
  'cap-limited',
];

function rounded(value: number | null | undefined): number | null {
  return typeof value === 'number' ? Number(value.toPrecision(4)) : null;
}

function limitOf(
  { boundary: { below, above }, idle }: Found,
  most: number,
): Capacity['limited_by'] {
  if (above !== null) return above.client_limited ? 'client' : 'server';
  if (idle?.result.lost) return 'server';
  return below !== null && below.load >= most ? 'maximum' : 'unfinished';
}

/** Past saturation, more concurrency serves no more and may serve less, so the ends may swap. */
function servedEstimate({ below, lows: [low], highs: [high] }: Boundary): RateEstimate | null {
  if (below === null) return null;
  const rate = below.served_rps;
  return {
    rate,
    low: low ? Math.min(rate, low.served_rps) : null,
    high: high ? Math.max(rate, high.served_rps) : null,
    isFitted: false,
  };
}

export function capacityOf(found: Found, { search, most }: CapacitySettings): Capacity {
  const { boundary } = found;
  const {
    below,
    above,
    lows: [low],
    highs: [high],
  } = boundary;
  const isRate = search === 'rate';
  const lost = found.idle?.result.lost ?? null;
  const points = found.trials.map((trial) => trial.result);
  const estimate = isRate ? estimateRate(points, boundary) : servedEstimate(boundary);
  const rate = rounded(estimate?.rate);
  const { output_tokens_per_s: tokens, requests_per_s: requests } =
    (below as Tried | null)?.figures ?? {};
  return {
    search,
    capacity_rps: rate,
    interval_rps: [rounded(estimate?.low), rounded(estimate?.high)],
    interpolated: estimate?.isFitted ?? false,
    capacity_concurrency: isRate ? null : (below?.load ?? null),
    interval_concurrency: isRate ? null : [low?.load ?? null, high ? high.load - 1 : null],
    limited_by: limitOf(found, most),
    binding: above?.client_limited ? null : (above?.binding ?? lost?.metric ?? null),
    slo: (below ?? above)?.slo ?? (lost === null ? [] : [lost]),
    output_tokens_per_s: rate && tokens && requests ? rounded((rate * tokens) / requests) : null,
    trials: found.trials.map(({ folder, load_s, result }) => {
      const { load, stage, met, sure, binding, slo, queue_growth, client_limited, figures } =
        result;
      return {
        load,
        stage,
        load_s,
        met,
        sure,
        binding,
        slo,
        queue_growth,
        client_limited,
        figures,
        folder,
      };
    }),
  };
}

function findingIn(point: Point | null, code: FindingCode): Finding | undefined {
  return (point as Tried | null)?.findings.find((finding) => finding.code === code);
}

export function capacityFindings(found: Found, settings: CapacitySettings): Finding[] {
  const { below, above, lows, hasSamples } = found.boundary;
  const atCapacity = below as Tried | null;
  const errorShare = atCapacity?.figures.error_share ?? 0;
  const hasErrorSlo = settings.slos.some(({ metric }) => metric === 'errors');
  const client = findingIn(above, 'client-limited');
  const own = findingsIn({
    'budget-spent':
      found.end === 'budget' &&
      'The budget ended the search. To go on, give a larger --budget, and its folder as --out.',
    'client-limited':
      client &&
      `At ${formatFigure(above?.load ?? 0)} the client gave way, so the server's limit is unknown. ${client.message}`,
    'cap-limited':
      findingIn(above, 'cap-limited') &&
      'Requests waited behind --max-concurrency at the first miss, so this is the capacity under that cap.',
    'few-samples':
      below !== null &&
      !hasSamples &&
      !capacityOf(found, settings).interpolated &&
      (lows.length === 0
        ? 'No trial passed by a clear margin, so the interval has no low end.'
        : `The low end rests on fewer than the ${formatNumber(neededSamples(settings.slos))} requests that the SLOs call for. Raise --duration.`),
    'errors-allowed':
      errorShare > 0.01 &&
      !hasErrorSlo &&
      `${formatShare(errorShare)} of requests failed at capacity. Add --slo errors=1% to forbid that.`,
    'lone-request-failed': found.idle?.result.error,
  });
  return [
    ...own,
    ...(atCapacity?.findings.filter(({ code }) => !TRIAL_CODES.includes(code)) ?? []),
  ];
}

/** `measured` is the number of replicas that served the search. */
export function fleetFor(
  capacity: Capacity,
  targetRps: number,
  measured: number,
  replicaPerHour: number | null,
): FleetEstimate | null {
  const replicasAt = (rps: number | null): number | null =>
    rps && Math.ceil((targetRps * measured) / rps - 1e-9);
  const replicas = replicasAt(capacity.capacity_rps);
  const [low, high] = capacity.interval_rps;
  if (!replicas) return null;
  return {
    target_rps: targetRps,
    replicas,
    interval_replicas: [replicasAt(high), replicasAt(low)],
    cost_per_hour: replicaPerHour && Math.round(replicas * replicaPerHour * 1e6) / 1e6,
  };
}
