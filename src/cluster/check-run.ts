import { conflict } from '../core/errors.js';
import { listOf } from '../core/json.js';
import { ifGiven } from '../io/values.js';
import { readLoad } from '../options/load.js';
import { checkShardCount, makePlan, readSeed } from '../options/make-plan.js';
import { readSlo } from '../options/slos.js';
import { checkOptions, type RunOptions } from '../options/table.js';
import { usesSimulator } from '../run/simulator.js';
import { namedFiles } from './inputs.js';

/**
 * Refuses bad settings before anything is made in a cluster. With files that lie only there, it
 * checks what it can without them. Every cap must have a slot for each of `leastPods`.
 */
export async function checkRun(
  given: RunOptions,
  leastPods: number,
  areFilesHere: boolean,
): Promise<void> {
  const options = checkOptions(given);
  if (options.shard !== undefined || options.startAt !== undefined) {
    throw conflict(
      '--shard and --start-at are for hosts without Kubernetes; pods get both from their coordinator.',
      'Leave them out.',
    );
  }
  usesSimulator(options);
  if (areFilesHere || namedFiles(options).length === 0) {
    checkShardCount((await makePlan(options)).plan, leastPods);
    return;
  }
  readLoad(options, false);
  listOf(options.slo).forEach(readSlo);
  ifGiven('--seed', options.seed, readSeed);
}
