import type { Flag } from '../core/flags.js';
import type { JsonObject } from '../core/json.js';
import { localStudyRunner, type StudyRunner } from '../study/runner.js';

/** The flags of `sweep` and `capacity` that say where the load comes from. */
export const RUNNER_FLAGS: readonly Flag[] = [];

/** Opened once for a study, from the values of its own flags. The caller closes it. */
export async function openStudyRunner(_own: JsonObject): Promise<StudyRunner> {
  return localStudyRunner();
}
