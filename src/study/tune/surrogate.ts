/** A Gaussian process: it guesses the score of an untried setting from its tried neighbours. */
import { meanOf, sumOf, varianceOf } from '../../results/stats/statistics.js';

/** A setting, with each coordinate from 0 to 1. */
export type Place = readonly number[];

export interface Guess {
  readonly mean: number;
  readonly deviation: number;
}

/** How far along a dimension scores stay alike. Each dimension gets the one that fits best. */
const REACHES = [0.3, 0.6, 1.2, 3];
const USUAL_REACH = 0.6;
/** The share of the scores' variance that is taken to be noise. */
const NOISE = 0.003;

/** The Matérn 5/2 kernel. */
function likeness(one: Place, other: Place, reaches: readonly number[]): number {
  const squares = one.reduce(
    (sum, value, at) => sum + ((value - (other[at] as number)) / (reaches[at] as number)) ** 2,
    0,
  );
  const distance = Math.sqrt(5 * squares);
  return (1 + distance + distance ** 2 / 3) * Math.exp(-distance);
}

function dot(one: readonly number[], other: readonly number[]): number {
  return one.reduce((sum, value, at) => sum + value * (other[at] as number), 0);
}

/** Solves a lower triangular system. */
function solve(lower: readonly (readonly number[])[], values: readonly number[]): number[] {
  const solved: number[] = [];
  lower.forEach((row, at) => {
    solved.push(((values[at] as number) - dot(solved, row)) / (row[at] as number));
  });
  return solved;
}

function fit(places: readonly Place[], scores: readonly number[], reaches: readonly number[]) {
  // The Cholesky factor of the places' covariance, a row at a time.
  const lower: number[][] = [];
  for (const place of places) {
    const row = solve(
      lower,
      places.map((other) => likeness(place, other, reaches)),
    );
    lower.push([...row, Math.sqrt(Math.max(NOISE, 1 + NOISE - dot(row, row)))]);
  }
  const whitened = solve(lower, scores);
  const spread = dot(whitened, whitened) / places.length;
  // A few points fit many curves, so unusual reaches must earn their place.
  const prior = sumOf(reaches.map((reach) => Math.log(reach / USUAL_REACH) ** 2)) / 2;
  const misfit =
    (places.length * Math.log(spread + 1e-12)) / 2 +
    sumOf(lower.map((row, at) => Math.log(row[at] as number))) +
    prior;
  return { reaches, lower, whitened, spread, misfit };
}

export function fitSurrogate(
  places: readonly Place[],
  scores: readonly number[],
): (place: Place) => Guess {
  const centre = meanOf(scores);
  const scale = Math.sqrt(varianceOf(scores)) || 1;
  const standard = scores.map((score) => (score - centre) / scale);

  let model = fit(
    places,
    standard,
    (places[0] ?? []).map(() => USUAL_REACH),
  );
  for (const dimension of model.reaches.keys()) {
    for (const reach of REACHES) {
      const rival = fit(places, standard, model.reaches.with(dimension, reach));
      if (rival.misfit < model.misfit) model = rival;
    }
  }

  const { reaches, lower, whitened, spread } = model;
  return (place) => {
    const weights = solve(
      lower,
      places.map((other) => likeness(place, other, reaches)),
    );
    const variance = Math.max(0, 1 - dot(weights, weights)) * (spread || 1);
    return {
      mean: centre + scale * dot(weights, whitened),
      deviation: scale * Math.sqrt(variance),
    };
  };
}
