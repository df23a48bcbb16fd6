import type { Runner } from '../core/runner.js';
import { runShard } from '../engine/run-shard.js';
import type { HostSettings } from '../engine/scheduler.js';
import type { WorkerPool } from '../engine/worker-pool.js';
import { createRunFolder, removeUnusedFolder } from '../results/store/new-folder.js';
import { finishRun } from './finish.js';

/** Runs plans on this host. `startedPool` is a pool started in advance, for the first run only. */
export function localRunner(host: HostSettings, startedPool?: WorkerPool): Runner {
  let pool = startedPool;
  return {
    async run(request) {
      const { plan, folder } = request;
      await createRunFolder(folder, plan);
      const running = runShard(request, host, pool);
      pool = undefined;
      const result = await running.catch(async (error: unknown) => {
        await removeUnusedFolder(folder, host.shard.index);
        throw error;
      });
      return finishRun(folder, plan, [result]);
    },
  };
}
