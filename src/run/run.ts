import type { Notifier } from '../core/finding.js';
import type { Plan } from '../core/plan.js';
import type { Progress, RunRequest } from '../core/runner.js';
import type { Summary } from '../core/summary.js';
import { runShard } from '../engine/run-shard.js';
import type { HostSettings } from '../engine/scheduler.js';
import { WorkerPool } from '../engine/worker-pool.js';
import type { RunOptions } from '../options/parse.js';
import { createRunFolder, removeUnusedFolder } from '../results/store/new-folder.js';
import type { FinishedRun } from '../results/store/run-folder.js';
import { finishRun } from './finish.js';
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

/** Runs a plan on this host. `pool` is a worker pool that was started in advance. */
export async function runLocally(
  request: RunRequest,
  host: HostSettings,
  pool?: WorkerPool,
): Promise<Summary> {
  const { plan, folder } = request;
  await createRunFolder(folder, plan);
  const result = await runShard(request, host, pool).catch(async (error: unknown) => {
    await removeUnusedFolder(folder, host.shard.index);
    throw error;
  });
  return finishRun(folder, plan, [result]);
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
      const request = { plan, secrets, folder, signal, onProgress };
      const summary = await withScraping(request, () => runLocally(request, host, pool), notifier);
      return { plan, summary, folder };
    } finally {
      await prepared.close();
    }
  } finally {
    await pool?.destroy();
  }
}
