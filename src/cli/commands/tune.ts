import { Command } from 'commander';
import { EXIT } from '../../core/errors.js';
import { type OptionTable, parseOptions, tableFlags } from '../../io/flags.js';
import { integerIn, readText } from '../../io/values.js';
import { withStrictness } from '../../study/ci.js';
import { renderTuning } from '../../study/tune/report.js';
import type { TuneResult } from '../../study/tune/result.js';
import { prepareTuning, runTuning } from '../../study/tune/tune.js';
import { readTuneFile } from '../../study/tune/tune-file.js';
import { addFlags } from '../../terminal/add-flags.js';
import { typedFlags, withEnvironment } from '../../terminal/run-flags.js';
import { runStudyCommand, STUDY_FLAGS } from '../../terminal/study.js';

const TUNE_OPTIONS = {
  out: {
    usage: '--out <folder>',
    help: "the search's folder: new, empty or its own (default: under loadgen-runs)",
    parse: readText,
  },
  seed: {
    usage: '--seed <n>',
    help: 'makes the prompts and the order of the search repeatable (default: random)',
    parse: integerIn(0),
  },
} as const satisfies OptionTable;

const OWN_FLAGS = [...tableFlags(TUNE_OPTIONS), ...STUDY_FLAGS];

function exitCodeOf({ status, winner, trials }: TuneResult): number {
  if (status === 'partial' || trials.every(({ failure }) => failure !== null)) return EXIT.failed;
  return winner === null ? EXIT.sloMissed : EXIT.done;
}

export function command(): Command {
  const tune = new Command().argument('<file>', 'a tune file, in YAML or JSON');
  return addFlags(tune, [{ title: 'Options', flags: OWN_FLAGS }]).action(async (path: string) => {
    const own = typedFlags(tune);
    const stored = await readTuneFile(path);
    const { out, seed } = parseOptions(TUNE_OPTIONS, tune.opts());
    const run = { ...stored.run, out: out ?? stored.run.out, seed: seed ?? stored.run.seed };
    const file = await prepareTuning({ ...stored, run }, withEnvironment({}));
    await runStudyCommand(
      own,
      (context) => runTuning(file, context),
      (result) => renderTuning(result, file.goal),
      withStrictness(run, exitCodeOf),
    );
  });
}
