import type { Notifier } from '../core/finding.js';
import type { Progress, Runner } from '../core/runner.js';
import type { HostSettings } from '../engine/scheduler.js';
import type { OptionTable } from '../io/flags.js';
import { readDurationOrZeroMs } from '../io/values.js';
import { prepareRun } from '../run/prepare.js';
import { runLocally } from '../run/run.js';
import { withScraping } from '../run/scraping.js';

export const COOLDOWN_OPTIONS = {
  cooldown: {
    usage: '--cooldown <duration>',
    help: 'a pause between trials',
    parse: readDurationOrZeroMs,
    default: 0,
  },
} as const satisfies OptionTable;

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

/** Prepares and runs a study's trials. `run` executes the run that was prepared last. */
export interface StudyRunner extends Runner {
  readonly prepare: typeof prepareRun;
  /** Whether this process can reach the server directly, to check that it has drained. */
  readonly reachesServer: boolean;
  close(): Promise<void>;
}

export function localStudyRunner(): StudyRunner {
  let host: HostSettings;
  return {
    reachesServer: true,
    async prepare(options, preparation) {
      const prepared = await prepareRun(options, preparation);
      host = prepared.host;
      return prepared;
    },
    run: (request) => withScraping(request, () => runLocally(request, host)),
    async close() {},
  };
}
