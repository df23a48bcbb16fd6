import type { Notifier } from '../core/finding.js';
import type { Progress } from '../core/runner.js';
import type { StudyRunner } from './runner.js';

/** Where a study stands as a trial begins. */
export interface Position {
  /** Such as `trial 3 of 12`. */
  readonly title: string;
  /** An estimate, with this trial included. Null until there is something to go by. */
  readonly leftS: number | null;
}

export interface StudyProgress extends Position {
  readonly label: string;
  readonly simulated: boolean;
  readonly run: Progress;
}

/** What every study is given. */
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

/** Passes on each message once, since every trial would say the same again. */
export function withoutRepeats(notifier: Notifier): Notifier {
  const said = new Set<string>();
  const isNew = (text: string): boolean => {
    const shape = text.replace(/[\d,.]+/g, '#');
    return !said.has(shape) && said.add(shape).has(shape);
  };
  return {
    note: (message) => void (isNew(message) && notifier.note(message)),
    warn: (finding) => void (isNew(finding.message) && notifier.warn(finding)),
    status: (message) => notifier.status(message),
  };
}
