/** Chooses a capacity search's next trial. It is a pure function of the trials so far. */
import { RAMP_SHARE } from '../../results/analysis/steady-state.js';
import {
  type Boundary,
  findBoundary,
  type Point,
  SEARCH_PHASES,
  type SearchPhase,
  type SearchStep,
} from './boundary.js';
import { estimateRate, fittedRate } from './estimate.js';

export interface Search {
  /** True for a concurrency. */
  readonly isWhole: boolean;
  readonly start: number;
  readonly least: number;
  readonly most: number;
  /** The share by which the lowest miss may exceed the highest pass. */
  readonly precision: number;
  /** The length of a narrowing trial, unless requests are slow or few. */
  readonly baseS: number;
  /** How long a request takes on the idle server. */
  readonly idleS: number;
  readonly neededSamples: number;
  readonly lastStage: SearchPhase;
}

const STAGE_LENGTH: Readonly<Record<SearchPhase, number>> = {
  bracket: 0.5,
  narrow: 1,
  confirm: 3,
  settle: 9,
};
/** For the first two, only what is usual. */
const STAGE_TRIALS: Readonly<Record<SearchPhase, number>> = {
  bracket: 3,
  narrow: 3,
  confirm: 3,
  settle: 5,
};
const REQUEST_LIVES = 10;
const LEAST_REQUESTS = 30;
const LONGEST_STRETCH = 3;
const MOST_GUESSES = 3;
const MOST_TRIALS = 40;
const MOST_CLIENT_MISSES = 4;

function stepAt(
  search: Search,
  below: Point | null,
  wanted: number,
  stage: SearchPhase,
): SearchStep {
  const rounded = search.isWhole ? Math.round(wanted) : Number(wanted.toPrecision(4));
  const load = Math.min(search.most, Math.max(search.least, rounded));
  const serviceS = Math.max(search.idleS, below?.service_s ?? 0);
  const baseS = Math.max(search.baseS, serviceS * REQUEST_LIVES);

  const rate = search.isWhole ? below?.served_rps || load / serviceS : load;
  const requests =
    stage === 'bracket' ? LEAST_REQUESTS : search.neededSamples / (0.95 - RAMP_SHARE);
  const stretchedS = Math.min(baseS * LONGEST_STRETCH, requests / rate);
  const lengthS = Math.max(baseS * STAGE_LENGTH[stage], stretchedS);
  return { load, stage, planned_s: Math.ceil(lengthS * 10) / 10 };
}

function isClose(search: Search, lower: Point | null, upper: Point | null): boolean {
  if (lower === null || upper === null) return false;
  const isNext = search.isWhole && upper.load - lower.load <= 1;
  return isNext || upper.load <= lower.load * (1 + search.precision) * 1.001;
}

/** An overloaded server shows what it can serve, which is often the answer: try either side of it. */
function guessBetween(
  search: Search,
  points: readonly Point[],
  from: number,
  to: number,
): number | null {
  const overload = points
    .filter((point) => point.queue_growth !== null && point.sure && point.load >= to)
    .sort((one, other) => one.load - other.load)[0];
  const narrowed = points.filter((point) => point.stage !== 'bracket').length;
  if (overload?.queue_growth == null || narrowed >= MOST_GUESSES) return null;

  const served = overload.load / (1 + overload.queue_growth);
  const reach = 1 + search.precision * 0.45;
  const room = 1 + search.precision * 0.2;
  return (
    [served / reach, served * reach].find((load) => load > from * room && load < to / room) ?? null
  );
}

type Choice = readonly [load: number, stage: SearchPhase];

function latestStage(points: readonly Point[]): SearchPhase {
  return (
    SEARCH_PHASES.findLast((stage) => points.some((point) => point.stage === stage)) ?? 'bracket'
  );
}

function bracket(
  search: Search,
  points: readonly Point[],
  { below, above }: Boundary,
): Choice | null {
  if (below !== null && below.load < search.most) {
    const isIdle = below.service_s < search.idleS * 1.25 && below.sure && below.stage === 'bracket';
    return [below.load * (isIdle ? 3 : 2), 'bracket'];
  }
  if (above !== null && above.load > search.least) {
    const guess = guessBetween(search, points, above.load / 8, above.load);
    return guess === null ? [above.load / 2, 'bracket'] : [guess, 'narrow'];
  }
  // The search has reached one of its limits, and a short trial must not have the last word.
  const edge = below ?? above;
  if (edge === null) return [search.start, 'bracket'];
  const tried = latestStage(points.filter((point) => point.load === edge.load));
  const isSettled = edge.sure && (tried !== 'bracket' || !edge.met);
  if (isSettled || tried === 'confirm' || tried === 'settle' || tried === search.lastStage)
    return null;
  return [edge.load, tried === 'bracket' ? 'narrow' : 'confirm'];
}

function narrow(search: Search, points: readonly Point[], below: Point, above: Point): Choice {
  const guess = guessBetween(search, points, below.load, above.load);
  const isFar = guess === null && above.load > below.load * 1.5;
  const latest = latestStage(points);
  const stage = isFar ? 'bracket' : latest === 'bracket' ? 'narrow' : latest;
  return [guess ?? Math.sqrt(below.load * above.load), stage];
}

/** Longer trials follow the fitted crossing, or else step up after a pass and down after a miss. */
function refine(search: Search, points: readonly Point[], below: Point): Choice | null {
  const stages = SEARCH_PHASES.slice(
    SEARCH_PHASES.indexOf('confirm'),
    SEARCH_PHASES.indexOf(search.lastStage) + 1,
  );
  const stage = stages.find(
    (name) => points.filter((point) => point.stage === name).length < STAGE_TRIALS[name],
  );
  if (stage === undefined) return null;

  const fitted = search.isWhole ? null : fittedRate(points, below);
  const last = points.findLast((point) => point.stage === stage);
  if (fitted !== null || last === undefined) return [fitted ?? below.load, stage];
  const stride = Math.max(last.load * search.precision, search.isWhole ? 1 : 0);
  return [last.load + (last.met ? stride : -stride), stage];
}

function isPrecise(search: Search, points: readonly Point[], boundary: Boundary): boolean {
  const { lows, highs, hasSamples } = boundary;
  if (search.isWhole) return hasSamples && isClose(search, lows[0] ?? null, highs[0] ?? null);
  const { low = null, high = null, isFitted = false } = estimateRate(points, boundary) ?? {};
  if (low === null || high === null) return false;
  // A few trials can agree by luck, so a fit is trusted only once it has some of the longest.
  const longest = points.filter(({ stage }) => stage === 'settle').length;
  const steps = longest >= 3 ? 3 : 2;
  return (isFitted ? longest > 0 : hasSamples) && high <= low * (1 + search.precision) ** steps;
}

function choose(search: Search, points: readonly Point[], boundary: Boundary): Choice | null {
  const { below, above } = boundary;
  const last = points.at(-1);
  const isFirstTry = points.filter((point) => point.load === last?.load).length === 1;
  if (last?.client_limited && !last.met && isFirstTry) return [last.load, last.stage];
  const clientMisses = points.filter((point) => point.client_limited && !point.met).length;
  const isClients = above?.client_limited === true && clientMisses >= MOST_CLIENT_MISSES;
  if (below === null && isClients) return null;
  if (below === null || above === null) return bracket(search, points, boundary);

  const isFitting = !search.isWhole && fittedRate(points, below) !== null;
  if (!isFitting && !isClose(search, below, above)) return narrow(search, points, below, above);

  return isClients || isPrecise(search, points, boundary) ? null : refine(search, points, below);
}

/** Null when the search is over. */
export function nextStep(search: Search, points: readonly Point[]): SearchStep | null {
  const boundary = findBoundary(points, search.neededSamples);
  const choice = points.length < MOST_TRIALS ? choose(search, points, boundary) : null;
  return choice && stepAt(search, boundary.below, ...choice);
}

/** How much longer the search may take with this step, if every later stage proves necessary. */
export function secondsLeft(search: Search, points: readonly Point[], step: SearchStep): number {
  const baseS = step.planned_s / STAGE_LENGTH[step.stage];
  const { below, above } = findBoundary(points, search.neededSamples);
  const isClean = points.every((point) => point.sure) || below === null || above === null;
  const lastStage = isClean && step.stage !== 'settle' ? 'narrow' : search.lastStage;
  return SEARCH_PHASES.slice(1, SEARCH_PHASES.indexOf(lastStage) + 1).reduce((sum, stage) => {
    const done =
      points.filter((point) => point.stage === stage).length + Number(step.stage === stage);
    const isPast = SEARCH_PHASES.indexOf(stage) < SEARCH_PHASES.indexOf(step.stage);
    return (
      sum + (isPast ? 0 : Math.max(0, STAGE_TRIALS[stage] - done) * baseS * STAGE_LENGTH[stage])
    );
  }, step.planned_s);
}
