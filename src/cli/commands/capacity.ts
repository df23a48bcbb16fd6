import { Command } from 'commander';
import { POD_RUNNER_FLAGS } from '../../cluster/kubernetes/flags.js';
import { CI_FLAGS, withCiErrors } from '../../report/ci/files.js';
import { runCapacity } from '../../study/capacity/capacity.js';
import { renderCapacity } from '../../study/capacity/report.js';
import { CAPACITY_FLAGS, readCapacitySettings } from '../../study/capacity/settings.js';
import { capacityExitCode, capacitySource, withStrictness } from '../../study/ci.js';
import { withRunFlags } from '../../terminal/run-flags.js';
import { runStudyCommand, STUDY_FLAGS } from '../../terminal/study.js';

const OWN_FLAGS = [...CAPACITY_FLAGS, ...STUDY_FLAGS, ...CI_FLAGS, ...POD_RUNNER_FLAGS];

const DESCRIPTION = `Find the highest load that meets every SLO in steady state.

  loadgen capacity --url localhost:8000 --slo ttft.p99=500ms --slo errors=1%
  loadgen capacity --url localhost:8000 --slo ttft.p95=5s --search sessions --preset coding-agent

The search sets --rate and --requests itself. --duration is the length of an ordinary trial (default: 10s, or 60s for sessions); those near the boundary run up to nine times as long. The same command resumes a search that was stopped.`;

export function command(): Command {
  const capacity = new Command().description(DESCRIPTION);
  return withRunFlags(capacity, OWN_FLAGS, async (options, own) => {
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
