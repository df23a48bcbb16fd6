/** Chooses a tuning's next trial. It is a pure function of the trials so far. */
import { meanOf, sumOf } from '../../results/stats/statistics.js';
import { bestFirst, type Evaluation, isFeasible, type TuneTask, winnerOf } from './evaluation.js';
import { propose } from './proposal.js';
import { type Space, sizeOf } from './space.js';

const CONFIRMATIONS = 2;
/** The baseline, and the confirming trials. */
export const GRID_OVERHEAD = 1 + CONFIRMATIONS;
export const MIN_TRIALS = GRID_OVERHEAD + 2;

export interface Strategy {
  readonly search: 'grid' | 'budgeted';
  /** Including the baseline and the confirming trials. */
  readonly trials: number;
  readonly timeS: number | null;
}

interface SearchProblem {
  readonly strategy: Strategy;
  readonly space: Space;
  /** Null when the baseline is outside the space. */
  readonly baseline: number | null;
  readonly maximize: boolean;
  readonly seed: number;
}

function finalistCount({ search, trials }: Strategy): number {
  return search === 'grid' ? 0 : Math.max(1, Math.min(4, Math.floor(trials / 10)));
}

/** Whether the budget allows one more trial, besides the `reserved` final ones. */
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

function nextGridTask(
  { space, baseline }: SearchProblem,
  done: readonly Evaluation[],
): TuneTask | null {
  const tried = new Set(done.filter(({ stage }) => stage === 'full').map(({ number }) => number));
  let number = 0;
  while (tried.has(number) || number === baseline) number++;
  return number < sizeOf(space) ? { number, stage: 'full' } : null;
}

/** Short trials are noisy, so the best few screened settings get a full one. */
function nextFinalist(
  { strategy, maximize }: SearchProblem,
  done: readonly Evaluation[],
): TuneTask | null {
  const full = done.filter(({ stage }) => stage === 'full');
  const leaders = done
    .filter((one) => one.stage === 'screen' && isFeasible(one))
    .sort(bestFirst(maximize));
  const count = finalistCount(strategy) + full.filter((one) => !isFeasible(one)).length;
  const next = leaders
    .slice(0, count)
    .find(({ number }) => !full.some((one) => one.number === number));
  return next === undefined ? null : { number: next.number, stage: 'full' };
}

function nextSearchTask(problem: SearchProblem, done: readonly Evaluation[]): TuneTask | null {
  const { strategy, space, maximize, seed } = problem;
  const canExplore = hasRoom(strategy, done, finalistCount(strategy) + CONFIRMATIONS);
  if (strategy.search === 'grid') return canExplore ? nextGridTask(problem, done) : null;

  const number = canExplore ? propose(space, done, maximize, seed) : null;
  if (number !== null) return { number, stage: 'screen' };
  const isFirst = !done.some(({ stage }) => stage === 'full');
  return isFirst || hasRoom(strategy, done, CONFIRMATIONS) ? nextFinalist(problem, done) : null;
}

/** Null when the tuning is over. */
export function nextTask(problem: SearchProblem, done: readonly Evaluation[]): TuneTask | null {
  if (done.length === 0) return { number: problem.baseline, stage: 'baseline' };
  const searched = done.filter(({ stage }) => stage !== 'confirm');
  const task = nextSearchTask(problem, searched);
  if (task !== null) return task;

  const winner = winnerOf(done, problem.maximize);
  if (winner === null || winner.stage === 'baseline') return null;
  const number = [winner.number, problem.baseline].find(
    (wanted) => !done.some((one) => one.stage === 'confirm' && one.number === wanted),
  );
  return number === undefined ? null : { number, stage: 'confirm' };
}
