import { Command } from 'commander';
import { STUDY_POD_FLAGS } from '../../cluster/kubernetes/flags.js';
import { CI_FLAGS, withCiErrors } from '../../report/ci/files.js';
import { runCapacity } from '../../study/capacity/capacity.js';
import { renderCapacity } from '../../study/capacity/report.js';
import { CAPACITY_FLAGS, readCapacitySettings } from '../../study/capacity/settings.js';
import { capacityExitCode, capacitySource, withStrictness } from '../../study/ci.js';
import { withRunFlags } from '../../terminal/run-flags.js';
import { runStudyCommand, STUDY_FLAGS } from '../../terminal/study.js';

const OWN_FLAGS = [...CAPACITY_FLAGS, ...STUDY_FLAGS, ...CI_FLAGS, ...STUDY_POD_FLAGS];

export function command(): Command {
  return withRunFlags(new Command(), OWN_FLAGS, async (options, own) => {
    const ci = capacitySource(options);
    const settings = await withCiErrors(ci, own, () => readCapacitySettings(options, own));
    await runStudyCommand(
      own,
      (context) => runCapacity(settings, context),
      renderCapacity,
      withStrictness(options, capacityExitCode),
      ci,
    );
  });
}
