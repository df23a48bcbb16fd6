import { POD_RUNNER_FLAGS } from '../cluster/kubernetes/flags.js';
import type { JsonObject } from '../core/json.js';
import { type Flag, optionKey } from '../io/flags.js';
import { localStudyRunner, type StudyRunner } from '../study/runner.js';
import { terminalNotifier } from './print.js';

/** The flags of `sweep` and `capacity` that choose between this host and pods. */
export const RUNNER_FLAGS: readonly Flag[] = POD_RUNNER_FLAGS;

/** Opened once for a study, from the values of its own flags. The caller closes it. */
export async function openStudyRunner(own: JsonObject): Promise<StudyRunner> {
  // Any of these flags asks for pods, so that one without --pods is refused and not ignored.
  if (RUNNER_FLAGS.every((flag) => own[optionKey(flag)] === undefined)) return localStudyRunner();
  const { PodRunner } = await import('../cluster/kubernetes/runner.js');
  return PodRunner.open(own, terminalNotifier);
}
