import type { Notifier } from '../core/finding.js';
import type { Progress } from '../core/runner.js';
import type { StudyRunner } from './runner.js';

/** A study's progress at the start of a trial. */
export interface StudyPosition {
  /** Such as `trial 3 of 12`. */
  readonly title: string;
  /** The estimated time left, including this trial. Null until it can be estimated. */
  readonly leftS: number | null;
}

export interface StudyProgress extends StudyPosition {
  readonly label: string;
  readonly simulated: boolean;
  readonly run: Progress;
}

export interface StudyContext {
  readonly runner: StudyRunner;
  readonly notifier: Notifier;
  /** Ends the study early, with the result of its finished trials. */
  readonly signal: AbortSignal;
  /** A pause before each trial but the first. */
  readonly cooldownMs: number;
  /** Called on the scheduling thread, so it must be quick. */
  readonly onProgress?: (progress: StudyProgress) => void;
}
