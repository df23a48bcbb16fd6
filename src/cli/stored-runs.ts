/** Checks for the commands that are given run folders. */
import { userError } from '../core/errors.js';
import { strayFindings } from '../results/store/damage.js';
import { runsInside } from '../results/store/run-folder.js';
import { terminalNotifier } from '../terminal/print.js';

export async function refuseGroup(folder: string): Promise<void> {
  const [first] = await runsInside(folder);
  if (first === undefined) return;
  throw userError('not-a-run', {
    problem: `${folder} is not a run folder: it holds runs.`,
    fix: `Name one of them, such as ${first}. loadgen compare takes the whole group.`,
  });
}

export async function warnOfStrays(folder: string): Promise<void> {
  for (const finding of await strayFindings(folder)) terminalNotifier.warn(finding);
}
