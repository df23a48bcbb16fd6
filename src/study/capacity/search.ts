/** Chooses a capacity search's next trial. It is a pure function of the trials so far. */
import { RAMP_SHARE } from '../../results/analysis/steady-state.js';
import { sumBy } from '../../results/stats/statistics.js';
import {
  type Boundary,
  findBoundary,
  SEARCH_PHASES,
  type SearchPhase,
  type SearchStep,
  type TrialPoint,
} from './boundary.js';
import { estimateRate, fitCrossing } from './estimate.js';
import type { CapacitySettings } from './settings.js';

export interface Search
  extends Pick<CapacitySettings, 'maxLoad' | 'precision' | 'baseS' | 'lastStage'> {
  /** Whether the load is a whole number in a closed loop, of requests or of sessions. */
  readonly isConcurrency: boolean;
  readonly start: number;
  readonly minLoad: number;
  /** How long a request takes on the idle server. */
  readonly idleS: number;
  readonly neededSamples: number;
}

const STAGE_LENGTH: Readonly<Record<SearchPhase, number>> = {
  bracket: 0.5,
  narrow: 1,
  confirm: 3,
  settle: 9,
};
/** A limit for `confirm` and `settle`; for the others, a typical count for the time estimate. */
const STAGE_TRIALS: Readonly<Record<SearchPhase, number>> = {
  bracket: 3,
  narrow: 3,
  confirm: 3,
  settle: 5,
};
/** A trial lasts at least this many request durations. */
const MIN_REQUEST_DURATIONS = 10;
const MIN_REQUESTS = 30;
const MAX_EXTENSION = 3;
const MAX_GUESSES = 3;
const MAX_TRIALS = 40;
const MAX_CLIENT_MISSES = 4;
const MAX_NOISY_GAP = 0.1;

type Choice = readonly [load: number, stage: SearchPhase];

function countIn(points: readonly TrialPoint[], stage: SearchPhase): number {
  return points.filter((point) => point.stage === stage).length;
}

/** The stages from `first` to `last`, inclusive. */
function stagesFrom(first: SearchPhase, last: SearchPhase): SearchPhase[] {
  return SEARCH_PHASES.slice(SEARCH_PHASES.indexOf(first), SEARCH_PHASES.indexOf(last) + 1);
}

function stepAt(search: Search, below: TrialPoint | null, [wanted, stage]: Choice): SearchStep {
  const rounded = search.isConcurrency ? Math.round(wanted) : Number(wanted.toPrecision(4));
  const load = Math.min(search.maxLoad, Math.max(search.minLoad, rounded));
  const serviceS = Math.max(search.idleS, below?.service_s ?? 0);
  const baseS = Math.max(search.baseS, serviceS * MIN_REQUEST_DURATIONS);

  const rate = search.isConcurrency ? below?.served_rps || load / serviceS : load;
  const requests = stage === 'bracket' ? MIN_REQUESTS : search.neededSamples / (0.95 - RAMP_SHARE);
  const extendedS = Math.min(baseS * MAX_EXTENSION, requests / rate);
  const lengthS = Math.max(baseS * STAGE_LENGTH[stage], extendedS);
  return { load, stage, planned_s: Math.ceil(lengthS * 10) / 10 };
}

function isClose(search: Search, lower: TrialPoint | null, upper: TrialPoint | null): boolean {
  if (lower === null || upper === null) return false;
  const isNext = search.isConcurrency && upper.load - lower.load <= 1;
  // Trials that are nearer than their own noise cannot be told apart, but longer ones can.
  const noise = Math.min(MAX_NOISY_GAP, lower.chance_share / 3, upper.chance_share / 3);
  return isNext || upper.load <= lower.load * (1 + Math.max(search.precision, noise || 0)) * 1.001;
}

/** An overloaded trial reveals the service rate, often the capacity: try either side of it. */
function guessBetween(
  search: Search,
  points: readonly TrialPoint[],
  from: number,
  to: number,
): number | null {
  const overload = points
    .filter((point) => point.queue_growth !== null && point.sure && point.load >= to)
    .sort((one, other) => one.load - other.load)[0];
  const narrowed = points.length - countIn(points, 'bracket');
  if (overload?.queue_growth == null || narrowed >= MAX_GUESSES) return null;

  const served = overload.load / (1 + overload.queue_growth);
  const offset = 1 + search.precision * 0.45;
  const clearance = 1 + search.precision * 0.2;
  const guesses = [served / offset, served * offset];
  return guesses.find((load) => load > from * clearance && load < to / clearance) ?? null;
}

function latestStage(points: readonly TrialPoint[]): SearchPhase {
  return SEARCH_PHASES.findLast((stage) => countIn(points, stage) > 0) ?? 'bracket';
}

function bracket(search: Search, points: readonly TrialPoint[], boundary: Boundary): Choice | null {
  const { below, above } = boundary;
  if (below !== null && below.load < search.maxLoad) {
    const isIdle = below.service_s < search.idleS * 1.25 && below.sure && below.stage === 'bracket';
    return [below.load * (isIdle ? 3 : 2), 'bracket'];
  }
  if (above !== null && above.load > search.minLoad) {
    const guess = guessBetween(search, points, above.load / 8, above.load);
    return guess === null ? [above.load / 2, 'bracket'] : [guess, 'narrow'];
  }
  // The search is at its lowest or highest load, so confirm a short or unclear trial.
  const edge = below ?? above;
  if (edge === null) return [search.start, 'bracket'];
  const tried = latestStage(points.filter((point) => point.load === edge.load));
  const isSettled = edge.sure && (tried !== 'bracket' || !edge.met);
  if (isSettled || tried === 'confirm' || tried === 'settle' || tried === search.lastStage)
    return null;
  return [edge.load, tried === 'bracket' ? 'narrow' : 'confirm'];
}

function narrow(
  search: Search,
  points: readonly TrialPoint[],
  below: TrialPoint,
  above: TrialPoint,
): Choice {
  const guess = guessBetween(search, points, below.load, above.load);
  const isFar = guess === null && above.load > below.load * 1.5;
  const latest = latestStage(points);
  // `settle` trials are too few and too long to spend on a bisection.
  const stages = {
    bracket: 'narrow',
    narrow: 'narrow',
    confirm: 'confirm',
    settle: 'confirm',
  } as const;
  const stage = isFar ? 'bracket' : stages[latest];
  return [guess ?? Math.sqrt(below.load * above.load), stage];
}

/** Longer trials follow the fitted crossing, or else step up after a pass and down after a miss. */
function refine(search: Search, points: readonly TrialPoint[], below: TrialPoint): Choice | null {
  const stages = stagesFrom('confirm', search.lastStage);
  const stage = stages.find((name) => countIn(points, name) < STAGE_TRIALS[name]);
  if (stage === undefined) return null;

  const fitted = search.isConcurrency ? null : fitCrossing(points, below);
  const last = points.findLast((point) => point.stage === stage);
  if (fitted !== null || last === undefined) return [fitted?.rate ?? below.load, stage];
  const share = Math.max(search.precision, Math.min(MAX_NOISY_GAP, last.chance_share / 3));
  const stride = Math.max(last.load * share, search.isConcurrency ? 1 : 0);
  return [last.load + (last.met ? stride : -stride), stage];
}

function isPrecise(search: Search, points: readonly TrialPoint[], boundary: Boundary): boolean {
  const { clearPasses, clearMisses, hasSamples } = boundary;
  if (search.isConcurrency)
    return hasSamples && isClose(search, clearPasses[0] ?? null, clearMisses[0] ?? null);
  const { low = null, high = null, isFitted = false } = estimateRate(points, boundary) ?? {};
  if (low === null || high === null) return false;
  // A few trials can agree by chance, so a fit is trusted only once it includes a `settle` trial.
  const longest = countIn(points, 'settle');
  const steps = longest >= 3 ? 3 : 2;
  return (isFitted ? longest > 0 : hasSamples) && high <= low * (1 + search.precision) ** steps;
}

/** Short trials can miss by chance at any load, so a long pass far below any clear miss moves on. */
function beyondChanceMisses(
  points: readonly TrialPoint[],
  { above, clearMisses }: Boundary,
): Choice | null {
  const last = points.at(-1);
  const [miss] = clearMisses;
  if (last?.stage !== 'confirm' || miss === undefined || above?.client_limited) return null;
  const hasOnlyPassed = points.every(({ stage, met }) => met || stage !== 'confirm');
  if (!hasOnlyPassed || miss.load < last.load * 2.5) return null;
  return [Math.sqrt(last.load * miss.load), 'confirm'];
}

function endsBracketing({ met, sure, client_limited }: TrialPoint): boolean {
  return !met && (sure || client_limited);
}

function choose(search: Search, points: readonly TrialPoint[], boundary: Boundary): Choice | null {
  const { below, above } = boundary;
  const last = points.at(-1);
  const isFirstTry = points.filter((point) => point.load === last?.load).length === 1;
  if (last?.client_limited && !last.met && isFirstTry) return [last.load, last.stage];
  const clientMisses = points.filter((point) => point.client_limited && !point.met).length;
  const isClientLimit = above?.client_limited === true && clientMisses >= MAX_CLIENT_MISSES;
  if (below === null && isClientLimit) return null;

  // A near miss may be chance at any load, so only a clear one ends the bracketing.
  const highest = Math.max(...points.map((point) => point.load));
  const isOpenAbove = above !== null && !above.client_limited && !points.some(endsBracketing);
  if (isOpenAbove && highest < search.maxLoad) return [highest * 2, 'bracket'];
  if (below === null || above === null) return bracket(search, points, boundary);

  const higher = beyondChanceMisses(points, boundary);
  if (higher !== null) return higher;

  const isFitting = !search.isConcurrency && fitCrossing(points, below) !== null;
  if (!isFitting && !isClose(search, below, above)) return narrow(search, points, below, above);

  return isClientLimit || isPrecise(search, points, boundary)
    ? null
    : refine(search, points, below);
}

/** Null when the search is over. */
export function nextStep(search: Search, points: readonly TrialPoint[]): SearchStep | null {
  const boundary = findBoundary(points, search.neededSamples);
  const choice = points.length < MAX_TRIALS ? choose(search, points, boundary) : null;
  return choice && stepAt(search, boundary.below, choice);
}

/** How much longer the search may take with this step, if every later stage proves necessary. */
export function secondsLeft(
  search: Search,
  points: readonly TrialPoint[],
  step: SearchStep,
): number {
  const baseS = step.planned_s / STAGE_LENGTH[step.stage];
  const { below, above } = findBoundary(points, search.neededSamples);
  const isClean = points.every((point) => point.sure) || below === null || above === null;
  const lastStage = isClean && step.stage !== 'settle' ? 'narrow' : search.lastStage;
  const stages = stagesFrom(step.stage === 'bracket' ? 'narrow' : step.stage, lastStage);
  const laterS = sumBy(stages, (stage) => {
    const done = countIn(points, stage) + Number(step.stage === stage);
    return Math.max(0, STAGE_TRIALS[stage] - done) * baseS * STAGE_LENGTH[stage];
  });
  return step.planned_s + laterS;
}
