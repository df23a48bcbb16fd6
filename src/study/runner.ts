import type { Runner } from '../core/runner.js';
import type { HostSettings } from '../engine/scheduler.js';
import { localRunner } from '../run/local-runner.js';
import { prepareRun } from '../run/prepare.js';
import { withScraping } from '../run/scraping.js';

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
    run: (request) => withScraping(localRunner(host)).run(request),
    async close() {},
  };
}
