import { Command } from 'commander';
import { POD_RUNNER_FLAGS } from '../../cluster/kubernetes/flags.js';
import { CI_FLAGS, withCiErrors } from '../../report/ci/files.js';
import { sweepExitCode, sweepSource, withStrictness } from '../../study/ci.js';
import { renderSweep } from '../../study/sweep/report.js';
import { readSweepRequest, SWEEP_FLAGS } from '../../study/sweep/settings.js';
import { runSweep } from '../../study/sweep/sweep.js';
import { withRunFlags } from '../../terminal/run-flags.js';
import { runStudyCommand, STUDY_FLAGS } from '../../terminal/study.js';

const OWN_FLAGS = [...SWEEP_FLAGS, ...STUDY_FLAGS, ...CI_FLAGS, ...POD_RUNNER_FLAGS];

const DESCRIPTION = `Run every combination of lists and ranges of settings, and find the knee of the curve.

  loadgen sweep --url host:8000 --rate 5,10,20,40
  loadgen sweep --url host:8000 --max-concurrency 1..64 --input-tokens 128,2048

A range doubles (1..64), multiplies (1..100:x3) or adds (10..50:10).
The same command resumes a sweep that was stopped.`;

export function command(): Command {
  const sweep = new Command().description(DESCRIPTION);
  return withRunFlags(sweep, OWN_FLAGS, async (options, own) => {
    const ci = sweepSource(options);
    const request = await withCiErrors(ci, own, async () => readSweepRequest(options, own));
    await runStudyCommand(
      own,
      (context) => runSweep(request, context),
      renderSweep,
      withStrictness(options, sweepExitCode),
      ci,
    );
  });
}
