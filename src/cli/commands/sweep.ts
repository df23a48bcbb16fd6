import { Command } from 'commander';
import { STUDY_POD_FLAGS } from '../../cluster/kubernetes/flags.js';
import { CI_FLAGS, withCiErrors } from '../../report/ci/files.js';
import { sweepExitCode, sweepSource, withStrictness } from '../../study/ci.js';
import { renderSweep } from '../../study/sweep/report.js';
import { readSweepRequest, SWEEP_FLAGS } from '../../study/sweep/settings.js';
import { runSweep } from '../../study/sweep/sweep.js';
import { withRunFlags } from '../../terminal/run-flags.js';
import { runStudyCommand, STUDY_FLAGS } from '../../terminal/study.js';

const OWN_FLAGS = [...SWEEP_FLAGS, ...STUDY_FLAGS, ...CI_FLAGS, ...STUDY_POD_FLAGS];

export function command(): Command {
  return withRunFlags(new Command(), OWN_FLAGS, async (options, own) => {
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
