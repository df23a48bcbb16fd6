import { alignColumns, counted, formatFigure } from '../../io/text.js';
import { describeDoubts, roughTime } from '../figures.js';
import { describeBinding, describeSlo, QUEUE_GROWTH, verdictWord } from './judge.js';
import {
  type CapacityInterval,
  type CapacityResult,
  type FleetEstimate,
  searchedAnswer,
} from './result.js';

export function capacityRows({ search, trials }: CapacityResult): string[][] {
  const rows = trials.map((trial) => [
    String(trial.load),
    roughTime(trial.load_s),
    verdictWord(trial),
    describeBinding(trial),
  ]);
  return [[search, 'length', 'verdict', 'in steady state'], ...rows];
}

export function describeInterval([low, high]: CapacityInterval, show = formatFigure): string {
  return `${low === null ? 'unknown' : show(low)} to ${high === null ? 'unknown' : show(high)}`;
}

function describeFleet(fleet: FleetEstimate, lowRps: number): string {
  const { target_rps, replicas, interval_replicas, cost_per_hour } = fleet;
  const cost = cost_per_hour === null ? '' : `, at ${formatFigure(cost_per_hour)} an hour`;
  const range = describeInterval(interval_replicas, String);
  return `${formatFigure(target_rps)} requests/s needs ${counted(replicas, 'replica')} (${range})${cost}. This is sized from the interval's low end, ${formatFigure(lowRps)} requests/s. It is extrapolated, and has no headroom.`;
}

function describeNone({ search, trials, slo, limited_by, status }: CapacityResult): string {
  if (limited_by === 'client') return 'The client could not time even the lightest load.';
  if (limited_by === 'unfinished' || status === 'partial')
    return 'No load had passed when the search ended.';
  const missed = slo.filter(({ met }) => !met).map(describeSlo);
  const why = missed.join('; ') || 'the queue grew';
  const load = search === 'sessions' ? 'number of sessions' : search;
  if (trials.length === 0) return `No ${load} passes. Even one request at a time misses: ${why}.`;
  return `No ${load} passes, down to ${Math.min(...trials.map(({ load }) => load))}: ${why}.`;
}

const LIMITS: Readonly<Record<CapacityResult['limited_by'], string>> = {
  server: '',
  client: 'The client reached its limit, so the search could get no closer.',
  maximum: 'The highest allowed load passed.',
  unfinished: 'The search ended before any load missed.',
};

/** Such as `at least 2.60`. Only the interval's low end is shown to be within the capacity. */
export function describeLoad(
  load: number,
  interval: CapacityInterval,
  isLowerBound: boolean,
  show = formatFigure,
): string {
  const [low] = interval;
  if (!isLowerBound) return show(load);
  return low === null ? `perhaps ${show(load)}` : `at least ${show(low)}`;
}

function describeAnswer(result: CapacityResult, rate: number): string {
  const { search, interval_rps } = result;
  const { load, interval } = searchedAnswer(result);
  const isLowerBound = result.limited_by !== 'server';
  const rates = `${describeLoad(rate, interval_rps, isLowerBound)} requests/s (interval ${describeInterval(interval_rps)})`;
  if (search === 'rate' || load === null) return rates;

  const count = describeLoad(load, interval, isLowerBound, String);
  const range = `(interval ${describeInterval(interval, String)})`;
  if (search === 'concurrency') return `concurrency ${count} ${range}, which serves ${rates}`;
  return `${count} ${count === '1' ? 'session' : 'sessions'} at once ${range}, which serves ${formatFigure(rate)} requests/s`;
}

function describePerGpu(result: CapacityResult): string | false {
  const { capacity_sessions: sessions, hardware, limited_by } = result;
  if (!sessions || !hardware) return false;
  const [low] = searchedAnswer(result).interval;
  const interval = [low && low / hardware.gpus, null] as const;
  return `That is ${describeLoad(sessions / hardware.gpus, interval, limited_by !== 'server')} sessions per GPU.`;
}

/** Items or tokens at the same load as the answer's requests/s, so a lower bound where that is one. */
function describeWork(result: CapacityResult, rate: number): string {
  const { items_per_s: items, output_tokens_per_s: tokens } = result;
  const [low] = result.interval_rps;
  const isLowerBound = result.limited_by !== 'server' && result.search !== 'sessions';
  const atAnswer = (perSecond: number): string =>
    describeLoad(perSecond, [low && (low * perSecond) / rate, null], isLowerBound);

  if (items) {
    return `, or ${atAnswer(items)} items/s at ${Number((items / rate).toPrecision(3))} per request`;
  }
  return tokens === null ? '' : `, and ${atAnswer(tokens)} output tokens/s`;
}

/** The answer, in a few sentences. */
export function describeCapacity(result: CapacityResult): string[] {
  const { capacity_rps: rate, limited_by, binding, fleet } = result;
  const doubts = describeDoubts(result.gate);
  if (rate === null) return [describeNone(result), ...doubts];

  const high = searchedAnswer(result).interval[1];
  const bound =
    binding === QUEUE_GROWTH
      ? 'Above it the queue keeps growing.'
      : `The limiting SLO is ${binding}.`;
  const [lowRps] = result.interval_rps;
  const cost = result.cost_per_million_output_tokens;
  return [
    `Capacity: ${describeAnswer(result, rate)}${describeWork(result, rate)}.`,
    describePerGpu(result),
    LIMITS[limited_by] || bound,
    limited_by === 'client' &&
      high !== null &&
      `A clear miss shows that it is at most ${formatFigure(high)}. ${bound}`,
    result.interpolated && 'It is interpolated between the long trials.',
    `In the highest pass: ${result.slo.map(describeSlo).join('; ')}.`,
    cost !== null && `A million output tokens cost ${Number(cost.toPrecision(3))} at that load.`,
    fleet !== null && lowRps !== null && describeFleet(fleet, lowRps),
    lowRps === null && 'With no low end, no fleet can be sized.',
    ...doubts,
  ].filter((sentence) => sentence !== false);
}

export function renderCapacity(result: CapacityResult): string {
  const table = result.trials.length === 0 ? [] : [...alignColumns(capacityRows(result), 4), ''];
  return [...table, ...describeCapacity(result)].join('\n');
}
