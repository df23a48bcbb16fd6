import type { Notifier } from '../core/finding.js';
import type { Plan } from '../core/plan.js';
import type { Progress } from '../core/runner.js';
import type { Summary } from '../core/summary.js';
import { WorkerPool } from '../engine/worker-pool.js';
import type { RunOptions } from '../options/parse.js';
import { localRunner } from './local-runner.js';
import { prepareRun } from './prepare.js';
import { withScraping } from './scraping.js';

export const SILENT: Notifier = { note() {}, warn() {}, status() {} };

export interface RunHooks {
  readonly notifier?: Notifier;
  readonly signal?: AbortSignal;
  /** Called once preflight has passed, before the workers prepare. */
  readonly onPlan?: (plan: Plan, folder: string) => void;
  readonly onProgress?: (progress: Progress) => void;
}

export interface FinishedRun {
  readonly plan: Plan;
  readonly summary: Summary;
  readonly folder: string;
}

/** One whole run on this host, from its options to its folder. */
export async function runOnce(options: RunOptions, hooks: RunHooks = {}): Promise<FinishedRun> {
  const { notifier = SILENT, signal, onProgress } = hooks;
  let pool: WorkerPool | undefined;
  try {
    const prepared = await prepareRun(options, {
      notifier,
      signal,
      // The threads load their code while preflight waits for the server.
      onValidated(host) {
        pool = new WorkerPool(host.workers);
      },
    });
    try {
      const { plan, secrets, host, folder } = prepared;
      hooks.onPlan?.(plan, folder);
      const summary = await withScraping(localRunner(host, pool), notifier).run({
        plan,
        secrets,
        folder,
        signal,
        onProgress,
      });
      return { plan, summary, folder };
    } finally {
      await prepared.close();
    }
  } finally {
    await pool?.destroy();
  }
}
