import type { JsonObject } from '../../core/json.js';
import type { Figures } from '../figures.js';

/** A `screen` is a short trial, and `confirm` a fresh one that had no part in choosing the winner. */
export type TuneStage = 'baseline' | 'screen' | 'full' | 'confirm';

export interface TuneTask {
  /** The setting's number in the space, or null for a baseline outside it. */
  readonly number: number | null;
  readonly stage: TuneStage;
}

export interface TrialFailure {
  readonly kind: 'failed-to-start' | 'out-of-memory' | 'hung' | 'crashed';
  readonly message: string;
}

export interface Measurement {
  /** The objective. Null when it could not be measured. */
  readonly value: number | null;
  /** The constraints that were missed. */
  readonly missed: readonly string[];
  /** The factor by which the worst of them was; 1 if none. */
  readonly excess: number;
  readonly figures: Figures;
  readonly trustworthy: boolean;
  /** Run folders, from the study's. */
  readonly runs: readonly string[];
}

/** One trial of one setting. */
export interface Evaluation extends TuneTask, Measurement {
  /** Null for the server as it was found. */
  readonly settings: JsonObject | null;
  readonly failure: TrialFailure | null;
  /** What the server or the commands printed, from the study's folder; null if nothing. */
  readonly log: string | null;
  readonly wall_s: number;
}

export function isFeasible({ value, missed, failure }: Evaluation): boolean {
  return value !== null && missed.length === 0 && failure === null;
}

/** Best first: those that keep the constraints by their objective, the rest by how near they come. */
export function byMerit(isGain: boolean): (one: Evaluation, other: Evaluation) => number {
  const tier = (evaluation: Evaluation): number =>
    isFeasible(evaluation) ? 0 : evaluation.failure === null ? 1 : 2;
  return (one, other) =>
    tier(one) - tier(other) ||
    one.excess - other.excess ||
    ((one.value ?? 0) - (other.value ?? 0)) * (isGain ? -1 : 1);
}

/** The best setting of those that had a trial of full length. */
export function winnerOf(done: readonly Evaluation[], isGain: boolean): Evaluation | null {
  const full = done.filter(({ stage }) => stage === 'baseline' || stage === 'full');
  return full.filter(isFeasible).sort(byMerit(isGain))[0] ?? null;
}
