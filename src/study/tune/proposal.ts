/** Picks the untried setting that a budgeted search should screen next. */
import { keyedRandom, type Random } from '../../core/random.js';
import { type Evaluation, isFeasible } from './evaluation.js';
import { numberOf, placesOf, type Space, settingAt, sizeOf } from './space.js';
import { fitSurrogate, type Guess, type Place } from './surrogate.js';

const MOST_CANDIDATES = 2000;
/** A missed constraint costs this much score, and this power of the factor by which it was missed. */
const MISS_COST = 0.8;
const MISS_POWER = 1.5;

function placeOf(space: Space, number: number): Place {
  return placesOf(space, number).map(
    (place, at) => place / Math.max(1, (space[at]?.values.length ?? 1) - 1),
  );
}

/** Higher is better, and 0 is a setting that does not work at all. */
function scoreOf(evaluation: Evaluation, isGain: boolean): number {
  const { value, excess } = evaluation;
  if (!value) return 0;
  return (
    (isGain ? value : 1 / value) * (isFeasible(evaluation) ? 1 : MISS_COST / excess ** MISS_POWER)
  );
}

function neighboursOf(space: Space, number: number): number[] {
  const setting = settingAt(space, number);
  return space.flatMap(({ name, values }) =>
    values.map((value) => numberOf(space, { ...setting, [name]: value }) ?? number),
  );
}

/** All of a small space. Of a large one, a sample, and what differs from the leader in one value. */
function candidatesIn(space: Space, leader: number, random: Random): number[] {
  const size = sizeOf(space);
  if (size <= MOST_CANDIDATES) return Array.from({ length: size }, (_, number) => number);
  const sample = Array.from({ length: MOST_CANDIDATES }, () => Math.floor(random() * size));
  return [...new Set([...neighboursOf(space, leader), ...sample])];
}

function expectedGain({ mean, deviation }: Guess, best: number): number {
  if (deviation === 0) return 0;
  const z = (mean - best) / deviation;
  // The logistic curve is the normal distribution's to within a hundredth.
  const chance = 1 / (1 + Math.exp(-1.5976 * z * (1 + 0.04417 * z * z)));
  return deviation * Math.max(0, z * chance + Math.exp(-(z * z) / 2) / Math.sqrt(2 * Math.PI));
}

/**
 * The best setting often lies just short of one that runs out of memory. As a score of 0, that
 * failure would drag its neighbours down, so whether a setting works at all is guessed apart.
 */
function gainModel(places: readonly Place[], scores: readonly number[]): (place: Place) => number {
  const working = scores.filter((score) => score > 0);
  const scoreAt = fitSurrogate(
    places.filter((_, at) => scores[at] !== 0),
    working,
  );
  const worksAt = fitSurrogate(places, scores.map(Math.sign));
  const best = Math.max(...working);
  return (place) =>
    expectedGain(scoreAt(place), best) * Math.min(1, Math.max(0, worksAt(place).mean)) ** 2;
}

/** How far a place is from every tried one, and from the faces of the space, which are seldom best. */
function roomAround(place: Place, tried: readonly Place[]): number {
  const distances = tried.map((other) =>
    Math.hypot(...place.map((value, at) => value - (other[at] as number))),
  );
  return Math.min(1, ...distances) - Math.hypot(...place.map((value) => value - 0.5)) / 2;
}

/** The first few spread over the space; later ones go where a gain is likeliest. Null when all are tried. */
export function propose(
  space: Space,
  done: readonly Evaluation[],
  isGain: boolean,
  seed: number,
): number | null {
  const tried = done.filter(
    ({ number, stage }) => number !== null && (stage === 'screen' || stage === 'baseline'),
  );
  const numbers = tried.map(({ number }) => number as number);
  const places = numbers.map((number) => placeOf(space, number));
  const scores = tried.map((evaluation) => scoreOf(evaluation, isGain));
  const best = Math.max(0, ...scores);

  const random = keyedRandom(seed, 'proposal', tried.length);
  const isSpreading = tried.length < Math.min(space.length, 6) + 2 || best === 0;
  const gainAt = isSpreading ? null : gainModel(places, scores);
  const promiseOf = (place: Place): number =>
    gainAt === null ? roomAround(place, places) + random() * 0.1 : gainAt(place);

  const open = candidatesIn(space, numbers[scores.indexOf(best)] ?? 0, random).filter(
    (number) => !numbers.includes(number),
  );
  const promises = open.map((number) => promiseOf(placeOf(space, number)));
  return open[promises.indexOf(Math.max(...promises))] ?? null;
}
