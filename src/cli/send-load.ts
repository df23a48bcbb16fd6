import { conflict, EXIT } from '../core/errors.js';
import type { JsonObject } from '../core/json.js';
import { deriveSeed } from '../core/random.js';
import { ifGiven, readText } from '../io/values.js';
import { freshSeed } from '../options/make-plan.js';
import type { RunOptions } from '../options/parse.js';
import { RUN_OPTIONS } from '../options/table.js';
import { withCiFiles } from '../report/ci/files.js';
import { runSource } from '../report/ci/run.js';
import { exitCodeOf } from '../results/metrics/exit-code.js';
import { checkWritable, defaultFolder } from '../results/store/new-folder.js';
import { type FinishedRun, repeatFolder } from '../results/store/run-folder.js';
import { withInterrupts } from '../terminal/interrupts.js';
import {
  offerReport,
  presentRun,
  printOutcomeNotices,
  runInTerminal,
} from '../terminal/present.js';
import { printJson, printNotice, printResult, terminalNotifier } from '../terminal/print.js';
import { isVerbose } from '../terminal/run-flags.js';

const REPEATS_FORMAT = 1;

interface CommandSettings {
  readonly json: boolean;
  readonly repeat: number | null;
  readonly metricsListen: { readonly host: string; readonly port: number } | null;
}

/**
 * Runs the same options several times into one folder, each time with fresh prompts. It stops at
 * a failed or interrupted run, and still prints the runs that finished.
 */
async function repeatRun(
  options: RunOptions,
  { count, asJson }: { readonly count: number; readonly asJson: boolean },
  runOne: (options: RunOptions) => Promise<FinishedRun>,
  signal: AbortSignal,
): Promise<FinishedRun[]> {
  if (options.startAt !== undefined || options.shard !== undefined) {
    throw conflict(
      '--repeat cannot synchronize several hosts.',
      'Drop --start-at and --shard, or --repeat.',
    );
  }
  const seed = ifGiven('--seed', options.seed, RUN_OPTIONS.seed.parse) ?? freshSeed();
  const parent = ifGiven('--out', options.out, readText) ?? defaultFolder();
  await checkWritable(parent);

  const { renderRepeats } = await import('../report/repeats.js');
  const finished: FinishedRun[] = [];
  const codes = new Set<number>();
  try {
    while (finished.length < count && !signal.aborted && !codes.has(EXIT.failed)) {
      const repeat = finished.length + 1;
      printNotice(`Repeat ${repeat} of ${count}, from seed ${seed}`);
      const out = repeatFolder(parent, repeat, count);
      const run = await runOne({ ...options, seed: deriveSeed(seed, 'repeat', repeat), out });
      finished.push(run);
      codes.add(exitCodeOf(run));
      if (run.summary.status === 'partial') break;
    }
  } finally {
    const runs = finished.map(({ summary }) => summary);
    const simulated = runs.some((run) => run.simulated);
    if (runs.length > 0 && asJson) printJson({ format: REPEATS_FORMAT, simulated, seed, runs });
    else if (runs.length > 0) printResult(`\n${renderRepeats(runs)}\n\nSaved in ${parent}`);
  }
  const worstFirst = [EXIT.failed, EXIT.sloMissed, EXIT.inconclusive];
  process.exitCode = worstFirst.find((code) => codes.has(code)) ?? EXIT.done;
  return finished;
}

/** Makes one run, or a group of repeats, and prints the result. */
export function sendLoad(
  options: RunOptions,
  settings: CommandSettings,
  own: JsonObject,
): Promise<void> {
  const { json: asJson, repeat: count, metricsListen: address } = settings;
  return withInterrupts(async (signal) => {
    const observer = address
      ? await (await import('./metrics-listener.js')).listenForScrapes(address.host, address.port)
      : {};
    const runOne = async (runOptions: RunOptions): Promise<FinishedRun> => {
      const finished = await runInTerminal(runOptions, signal, terminalNotifier, observer);
      if (count !== null && asJson) printOutcomeNotices(finished);
      else presentRun(finished, asJson, isVerbose(options));
      await offerReport(finished);
      return finished;
    };
    await withCiFiles(runSource(options.out), own, async () =>
      count === null ? runOne(options) : repeatRun(options, { count, asJson }, runOne, signal),
    );
  });
}
