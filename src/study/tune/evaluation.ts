import type { JsonObject } from '../../core/json.js';
import type { Figures } from '../figures.js';

/** `screen` is a short trial. `confirm` is a repeat that is not used to choose the winner. */
type TuneStage = 'baseline' | 'screen' | 'full' | 'confirm';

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
  /** The factor by which the worst constraint was missed; 1 if none was. */
  readonly excess: number;
  readonly figures: Figures;
  readonly trustworthy: boolean;
  /** Why the trial does not show that the constraints hold. Absent in earlier versions' trials. */
  readonly doubts?: readonly string[];
  /** Run folders, relative to the study's folder. */
  readonly runs: readonly string[];
}

/** One trial of one setting. */
export interface Evaluation extends TuneTask, Measurement {
  /** Null for the server's original config. */
  readonly settings: JsonObject | null;
  readonly failure: TrialFailure | null;
  /** The log of the server or the commands, relative to the study's folder; null if empty. */
  readonly log: string | null;
  readonly wall_s: number;
}

export function isFeasible({ value, missed, failure }: Evaluation): boolean {
  return value !== null && missed.length === 0 && failure === null;
}

/** Sorts best first: feasible settings by objective, then the rest by the size of their miss. */
export function bestFirst(maximize: boolean): (one: Evaluation, other: Evaluation) => number {
  const tier = (evaluation: Evaluation): number =>
    isFeasible(evaluation) ? 0 : evaluation.failure === null ? 1 : 2;
  return (one, other) =>
    tier(one) - tier(other) ||
    one.excess - other.excess ||
    ((one.value ?? 0) - (other.value ?? 0)) * (maximize ? -1 : 1);
}

/** The best feasible setting among those with a full-length trial. */
export function winnerOf(done: readonly Evaluation[], maximize: boolean): Evaluation | null {
  const full = done.filter(({ stage }) => stage === 'baseline' || stage === 'full');
  return full.filter(isFeasible).sort(bestFirst(maximize))[0] ?? null;
}
