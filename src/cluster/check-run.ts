import { conflict } from '../core/errors.js';
import { loadOf } from '../options/load.js';
import { checkShardCount, makePlan } from '../options/make-plan.js';
import type { RunOptions } from '../options/parse.js';
import { parseRunOptions } from '../options/parse.js';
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
  const options = parseRunOptions(given);
  if (options.shard !== null || options.startAt !== null) {
    throw conflict(
      '--shard and --start-at are for hosts without Kubernetes; pods get both from their coordinator.',
      'Leave them out.',
    );
  }
  usesSimulator(options);
  if (areFilesHere || namedFiles(given).length === 0) {
    checkShardCount((await makePlan(given)).plan, leastPods);
  } else {
    loadOf(options, false);
  }
}
