/** Checks for the commands that are given run folders. */
import { userError } from '../core/errors.js';
import { printable } from '../io/text.js';
import { strayFindings } from '../results/store/damage.js';
import { type FinishedRun, runsInside } from '../results/store/run-folder.js';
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

/** A copied folder in a group would count as one more repeat, and narrow its intervals. */
export function withoutCopies(runs: readonly FinishedRun[]): FinishedRun[] {
  const originals = new Map<string, FinishedRun>();
  for (const run of runs) {
    const { seed, started_at, bodies_digest, duration_s, latency_ms } = run.summary;
    const key = JSON.stringify([seed, started_at, bodies_digest, duration_s, latency_ms]);
    const original = originals.get(key) ?? run;
    originals.set(key, original);
    if (original === run) continue;

    const message = `${printable(run.folder)} is ignored: it is a copy of ${printable(original.folder)}.`;
    terminalNotifier.warn({ code: 'stray-files', message });
  }
  return [...originals.values()];
}
