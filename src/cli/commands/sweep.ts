import { Command } from 'commander';
import { POD_RUNNER_FLAGS } from '../../cluster/kubernetes/flags.js';
import { EXIT } from '../../core/errors.js';
import { type OptionTable, parseOptions, tableFlags } from '../../io/flags.js';
import { integerIn } from '../../io/values.js';
import { readAxes } from '../../study/sweep/axes.js';
import { renderSweep } from '../../study/sweep/report.js';
import type { SweepResult } from '../../study/sweep/result.js';
import { runSweep } from '../../study/sweep/sweep.js';
import { withRunFlags } from '../../terminal/run-flags.js';
import { runStudyCommand, STUDY_FLAGS, withStrictness } from '../../terminal/study.js';

const SWEEP_OPTIONS = {
  vary: {
    usage: '--vary <flag=values>',
    help: 'values for any flag of a run, such as model=small,large; repeatable',
    parse: (_flag, value) => value,
    repeatable: true,
  },
  repeats: { usage: '--repeats <n>', help: 'runs of each point', parse: integerIn(1), default: 1 },
} satisfies OptionTable;
const OWN_FLAGS = [...tableFlags(SWEEP_OPTIONS), ...STUDY_FLAGS, ...POD_RUNNER_FLAGS];

const DESCRIPTION = `Run every combination of lists and ranges of settings, and find the knee of the curve.

  loadgen sweep --url host:8000 --rate 5,10,20,40
  loadgen sweep --url host:8000 --max-concurrency 1..64 --input-tokens 128,2048

A range doubles (1..64), multiplies (1..100:x3) or adds (10..50:10).
The same command resumes a sweep that was stopped.`;

function exitCodeOf({ status, points }: SweepResult): number {
  const runs = points.flatMap((point) => point.runs);
  if (status === 'partial' || !runs.some((run) => run.figures.requests_per_s)) return EXIT.failed;
  const isMissed = points.every((point) => point.runs.some((run) => run.slo_met === false));
  return isMissed ? EXIT.sloMissed : EXIT.done;
}

export function command(): Command {
  const sweep = new Command().description(DESCRIPTION);
  return withRunFlags(sweep, OWN_FLAGS, async (options, own) => {
    const { vary, repeats } = parseOptions(SWEEP_OPTIONS, own);
    const request = { ...readAxes(options, vary), repeats };
    await runStudyCommand(
      own,
      (context) => runSweep(request, context),
      renderSweep,
      withStrictness(options, exitCodeOf),
    );
  });
}
