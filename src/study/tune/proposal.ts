/** Bayesian optimization: picks the untried setting that a budgeted search screens next. */
import { keyedRandom, type Random } from '../../core/random.js';
import { meanOf, sumBy, sumOf, varianceOf } from '../../results/stats/statistics.js';
import { type Evaluation, isFeasible } from './evaluation.js';
import { numberOf, type Space, settingAt, sizeOf, valueIndexes } from './space.js';

const MAX_CANDIDATES = 2000;
/** An infeasible setting's score is multiplied by `MISS_PENALTY / excess ** MISS_EXPONENT`. */
const MISS_PENALTY = 0.8;
const MISS_EXPONENT = 1.5;

/** A setting, with each coordinate scaled to the range 0 to 1. */
type Point = readonly number[];

interface Prediction {
  readonly mean: number;
  readonly deviation: number;
}

/** The candidate length scales of the kernel. Each dimension gets the one that fits best. */
const LENGTH_SCALES = [0.3, 0.6, 1.2, 3];
const DEFAULT_LENGTH_SCALE = 0.6;
/** The share of the scores' variance that is taken to be noise. */
const NOISE = 0.003;

/** The Matérn 5/2 kernel. */
function kernel(one: Point, other: Point, lengthScales: readonly number[]): number {
  const squares = one.reduce(
    (sum, value, at) => sum + ((value - (other[at] as number)) / (lengthScales[at] as number)) ** 2,
    0,
  );
  const distance = Math.sqrt(5 * squares);
  return (1 + distance + distance ** 2 / 3) * Math.exp(-distance);
}

function dot(one: readonly number[], other: readonly number[]): number {
  return one.reduce((sum, value, at) => sum + value * (other[at] as number), 0);
}

/** Solves a lower triangular system by forward substitution. */
function solve(lower: readonly (readonly number[])[], values: readonly number[]): number[] {
  const solved: number[] = [];
  lower.forEach((row, at) => {
    solved.push(((values[at] as number) - dot(solved, row)) / (row[at] as number));
  });
  return solved;
}

function fit(points: readonly Point[], scores: readonly number[], lengthScales: readonly number[]) {
  // The Cholesky factor of the covariance matrix, built row by row.
  const lower: number[][] = [];
  for (const point of points) {
    const covariances = points.map((other) => kernel(point, other, lengthScales));
    const row = solve(lower, covariances);
    lower.push([...row, Math.sqrt(Math.max(NOISE, 1 + NOISE - dot(row, row)))]);
  }
  const whitened = solve(lower, scores);
  const signalVariance = dot(whitened, whitened) / points.length;
  // A log-normal prior on the length scales, because a few points are easy to overfit.
  const prior = sumBy(lengthScales, (length) => Math.log(length / DEFAULT_LENGTH_SCALE) ** 2) / 2;
  const halfLogDet = sumOf(lower.map((row, at) => Math.log(row[at] as number)));
  const loss = (points.length * Math.log(signalVariance + 1e-12)) / 2 + halfLogDet + prior;
  return { lengthScales, lower, whitened, signalVariance, loss };
}

/** Gaussian process regression, which predicts the score of an untried setting. */
function fitSurrogate(
  points: readonly Point[],
  scores: readonly number[],
): (point: Point) => Prediction {
  const centre = meanOf(scores);
  const scale = Math.sqrt(varianceOf(scores)) || 1;
  const standardized = scores.map((score) => (score - centre) / scale);

  const initial = (points[0] ?? []).map(() => DEFAULT_LENGTH_SCALE);
  let model = fit(points, standardized, initial);
  for (const dimension of model.lengthScales.keys()) {
    for (const length of LENGTH_SCALES) {
      const candidate = fit(points, standardized, model.lengthScales.with(dimension, length));
      if (candidate.loss < model.loss) model = candidate;
    }
  }

  const { lengthScales, lower, whitened, signalVariance } = model;
  return (point) => {
    const covariances = points.map((other) => kernel(point, other, lengthScales));
    const weights = solve(lower, covariances);
    const variance = Math.max(0, 1 - dot(weights, weights)) * (signalVariance || 1);
    return {
      mean: centre + scale * dot(weights, whitened),
      deviation: scale * Math.sqrt(variance),
    };
  };
}

function pointOf(space: Space, number: number): Point {
  return valueIndexes(space, number).map(
    (point, at) => point / Math.max(1, (space[at]?.values.length ?? 1) - 1),
  );
}

/** Higher is better, and 0 is a setting that does not work at all. */
function scoreOf(evaluation: Evaluation, maximize: boolean): number {
  const { value, excess } = evaluation;
  if (!value) return 0;
  const penalty = isFeasible(evaluation) ? 1 : MISS_PENALTY / excess ** MISS_EXPONENT;
  return (maximize ? value : 1 / value) * penalty;
}

function neighboursOf(space: Space, number: number): number[] {
  const setting = settingAt(space, number);
  return space.flatMap(({ name, values }) =>
    values.map((value) => numberOf(space, { ...setting, [name]: value }) ?? number),
  );
}

/** A small space in full; else a random sample plus the leader's one-value variations. */
function candidatesIn(space: Space, leader: number, random: Random): number[] {
  const size = sizeOf(space);
  if (size <= MAX_CANDIDATES) return Array.from({ length: size }, (_, number) => number);
  const sample = Array.from({ length: MAX_CANDIDATES }, () => Math.floor(random() * size));
  return [...new Set([...neighboursOf(space, leader), ...sample])];
}

function expectedImprovement({ mean, deviation }: Prediction, best: number): number {
  if (deviation === 0) return 0;
  const z = (mean - best) / deviation;
  // A logistic approximation of the normal CDF, accurate to 0.01.
  const cdf = 1 / (1 + Math.exp(-1.5976 * z * (1 + 0.04417 * z * z)));
  return deviation * Math.max(0, z * cdf + Math.exp(-(z * z) / 2) / Math.sqrt(2 * Math.PI));
}

/**
 * Expected improvement, weighted by the chance that the setting works at all. The best setting is
 * often next to one that runs out of memory, so failures get a model of their own: as scores of 0
 * they would lower the predictions for their neighbours.
 */
function acquisitionFunction(
  points: readonly Point[],
  scores: readonly number[],
): (point: Point) => number {
  const working = scores.filter((score) => score > 0);
  const workingPoints = points.filter((_, at) => scores[at] !== 0);
  const scoreAt = fitSurrogate(workingPoints, working);
  const worksAt = fitSurrogate(points, scores.map(Math.sign));
  const best = Math.max(...working);
  return (point) =>
    expectedImprovement(scoreAt(point), best) * Math.min(1, Math.max(0, worksAt(point).mean)) ** 2;
}

/**
 * The distance to the nearest tried point, with a penalty near the edges, which are seldom best.
 */
function spacingScore(point: Point, tried: readonly Point[]): number {
  const distances = tried.map((other) =>
    Math.hypot(...point.map((value, at) => value - (other[at] as number))),
  );
  return Math.min(1, ...distances) - Math.hypot(...point.map((value) => value - 0.5)) / 2;
}

/**
 * The first few proposals spread over the space; later ones maximize the expected improvement. Null
 * when every setting has been tried.
 */
export function propose(
  space: Space,
  done: readonly Evaluation[],
  maximize: boolean,
  seed: number,
): number | null {
  const tried = done.filter(
    ({ number, stage }) => number !== null && (stage === 'screen' || stage === 'baseline'),
  );
  const numbers = tried.map(({ number }) => number as number);
  const points = numbers.map((number) => pointOf(space, number));
  const scores = tried.map((evaluation) => scoreOf(evaluation, maximize));
  const best = Math.max(0, ...scores);

  const random = keyedRandom(seed, 'proposal', tried.length);
  const isSpreading = tried.length < Math.min(space.length, 6) + 2 || best === 0;
  const acquisition = isSpreading ? null : acquisitionFunction(points, scores);
  const priorityOf = (point: Point): number =>
    acquisition === null ? spacingScore(point, points) + random() * 0.1 : acquisition(point);

  const candidates = candidatesIn(space, numbers[scores.indexOf(best)] ?? 0, random);
  const untried = candidates.filter((number) => !numbers.includes(number));
  const priorities = untried.map((number) => priorityOf(pointOf(space, number)));
  return untried[priorities.indexOf(Math.max(...priorities))] ?? null;
}
