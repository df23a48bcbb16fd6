import { conflict, EXIT } from '../core/errors.js';
import { deriveSeed } from '../core/random.js';
import type { Summary } from '../core/summary.js';
import { ifGiven, readText } from '../io/values.js';
import { freshSeed } from '../options/make-plan.js';
import type { RunOptions } from '../options/parse.js';
import { RUN_OPTIONS } from '../options/table.js';
import { renderRepeats } from '../report/repeats.js';
import { defaultFolder, testFolder } from '../results/store/new-folder.js';
import { repeatFolder } from '../results/store/run-group.js';
import { exitCodeOf } from '../terminal/present.js';
import { printJson, printNotice, printResult } from '../terminal/print.js';

const REPEATS_FORMAT = 1;

/**
 * Plays the same settings several times into one folder, each time with fresh prompts. It stops at
 * a run that fails or is interrupted, and what was finished by then is still shown.
 */
export async function repeatRun(
  options: RunOptions,
  { count, asJson }: { readonly count: number; readonly asJson: boolean },
  play: (options: RunOptions) => Promise<Summary>,
  signal: AbortSignal,
): Promise<void> {
  if (options.startAt !== undefined || options.shard !== undefined) {
    throw conflict(
      '--repeat cannot keep several hosts in step.',
      'Drop --start-at and --shard, or --repeat.',
    );
  }
  const seed = ifGiven('--seed', options.seed, RUN_OPTIONS.seed.parse) ?? freshSeed();
  const parent = ifGiven('--out', options.out, readText) ?? defaultFolder();
  await testFolder(parent);

  const runs: Summary[] = [];
  const codes = new Set<number>();
  try {
    while (runs.length < count && !signal.aborted && !codes.has(EXIT.failed)) {
      const repeat = runs.length + 1;
      printNotice(`Repeat ${repeat} of ${count}, from seed ${seed}`);
      const out = repeatFolder(parent, repeat, count);
      const summary = await play({ ...options, seed: deriveSeed(seed, 'repeat', repeat), out });
      runs.push(summary);
      codes.add(exitCodeOf(summary));
    }
  } finally {
    const simulated = runs.some((run) => run.simulated);
    if (runs.length > 0 && asJson) printJson({ format: REPEATS_FORMAT, simulated, seed, runs });
    else if (runs.length > 0) printResult(`\n${renderRepeats(runs)}\n\nSaved in ${parent}`);
  }
  process.exitCode = [EXIT.failed, EXIT.sloMissed].find((code) => codes.has(code)) ?? EXIT.done;
}
