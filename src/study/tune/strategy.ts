/** Chooses a tuning's next trial. It is a pure function of the trials so far. */
import { meanOf, sumOf } from '../../results/stats/statistics.js';
import { byMerit, type Evaluation, isFeasible, type TuneTask, winnerOf } from './evaluation.js';
import { propose } from './proposal.js';
import { type Space, sizeOf } from './space.js';

const CONFIRMATIONS = 2;
/** The baseline, and the confirming trials. */
export const GRID_OVERHEAD = 1 + CONFIRMATIONS;
export const FEWEST_TRIALS = GRID_OVERHEAD + 2;

export interface Strategy {
  readonly search: 'grid' | 'budgeted';
  /** With the baseline and the confirming ones. */
  readonly trials: number;
  readonly timeS: number | null;
}

export interface Tuning {
  readonly strategy: Strategy;
  readonly space: Space;
  /** Null when the baseline is outside the space. */
  readonly baseline: number | null;
  readonly isGain: boolean;
  readonly seed: number;
}

function finalistCount({ search, trials }: Strategy): number {
  return search === 'grid' ? 0 : Math.max(1, Math.min(4, Math.floor(trials / 10)));
}

/** Whether the budget has room for one more trial, beside those that are `reserved` for the end. */
function hasRoom(
  { trials, timeS }: Strategy,
  done: readonly Evaluation[],
  reserved: number,
): boolean {
  const times = done.map(({ wall_s }) => wall_s);
  const fullS = meanOf(done.filter(({ stage }) => stage !== 'screen').map(({ wall_s }) => wall_s));
  const isInTime = timeS === null || sumOf(times) + meanOf(times) + fullS * reserved <= timeS;
  return isInTime && done.length + reserved < trials;
}

function nextOfGrid({ space, baseline }: Tuning, done: readonly Evaluation[]): TuneTask | null {
  const tried = new Set(done.filter(({ stage }) => stage === 'full').map(({ number }) => number));
  let number = 0;
  while (tried.has(number) || number === baseline) number++;
  return number < sizeOf(space) ? { number, stage: 'full' } : null;
}

/** A short trial flatters some settings, so the best few get a full one. */
function nextFinalist({ strategy, isGain }: Tuning, done: readonly Evaluation[]): TuneTask | null {
  const full = done.filter(({ stage }) => stage === 'full');
  const leaders = done
    .filter((one) => one.stage === 'screen' && isFeasible(one))
    .sort(byMerit(isGain));
  const count = finalistCount(strategy) + full.filter((one) => !isFeasible(one)).length;
  const next = leaders
    .slice(0, count)
    .find(({ number }) => !full.some((one) => one.number === number));
  return next === undefined ? null : { number: next.number, stage: 'full' };
}

function nextSearching(tuning: Tuning, done: readonly Evaluation[]): TuneTask | null {
  const { strategy, space, isGain, seed } = tuning;
  const canExplore = hasRoom(strategy, done, finalistCount(strategy) + CONFIRMATIONS);
  if (strategy.search === 'grid') return canExplore ? nextOfGrid(tuning, done) : null;

  const number = canExplore ? propose(space, done, isGain, seed) : null;
  if (number !== null) return { number, stage: 'screen' };
  const isFirst = !done.some(({ stage }) => stage === 'full');
  return isFirst || hasRoom(strategy, done, CONFIRMATIONS) ? nextFinalist(tuning, done) : null;
}

/** Null when the tuning is over. */
export function nextTask(tuning: Tuning, done: readonly Evaluation[]): TuneTask | null {
  if (done.length === 0) return { number: tuning.baseline, stage: 'baseline' };
  const searching = nextSearching(
    tuning,
    done.filter(({ stage }) => stage !== 'confirm'),
  );
  if (searching !== null) return searching;

  const winner = winnerOf(done, tuning.isGain);
  if (winner === null || winner.stage === 'baseline') return null;
  const number = [winner.number, tuning.baseline].find(
    (wanted) => !done.some((one) => one.stage === 'confirm' && one.number === wanted),
  );
  return number === undefined ? null : { number, stage: 'confirm' };
}
