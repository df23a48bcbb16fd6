import { conflict } from '../core/errors.js';
import { loadOf } from '../options/load.js';
import { checkShardCount, makePlan } from '../options/make-plan.js';
import { parseRunOptions, type RunOptions } from '../options/parse.js';
import { usesSimulator } from '../run/simulator.js';
import { namedFiles } from './inputs.js';

/**
 * Rejects bad options before anything is created in a cluster. If the input files exist only in the
 * cluster, it checks what it can without them. Every cap needs a slot for each of `minPods`.
 */
export async function checkRun(
  given: RunOptions,
  minPods: number,
  areFilesLocal: boolean,
): Promise<void> {
  const options = parseRunOptions(given);
  if (options.shard !== null || options.startAt !== null) {
    throw conflict(
      '--shard and --start-at are for hosts without Kubernetes; pods get both from their coordinator.',
      'Leave them out.',
    );
  }
  usesSimulator(options);
  if (areFilesLocal || namedFiles(given).length === 0) {
    checkShardCount((await makePlan(given)).plan, minPods);
  } else {
    loadOf(options, false);
  }
}
