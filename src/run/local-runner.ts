import type { Runner } from '../core/runner.js';
import type { HostSettings } from '../engine/host-settings.js';
import { runShard } from '../engine/run-shard.js';
import type { WorkerPool } from '../engine/worker-pool.js';
import { createRunFolder, removeUnusedFolder } from '../results/store/new-folder.js';
import { finishRun } from './finish.js';

/** Runs plans on this host. `firstCrew` is one whose threads were started ahead, for one run. */
export function localRunner(host: HostSettings, firstCrew?: WorkerPool): Runner {
  let crew = firstCrew;
  return {
    async run(request) {
      const { plan, folder } = request;
      await createRunFolder(folder, plan);
      const playing = runShard(request, host, crew);
      crew = undefined;
      const part = await playing.catch(async (error: unknown) => {
        await removeUnusedFolder(folder, host.shard.index);
        throw error;
      });
      return finishRun(folder, plan, [part]);
    },
  };
}
