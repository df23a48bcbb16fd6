import { Command } from 'commander';
import { EXIT } from '../../core/errors.js';
import { type OptionTable, parseOptions, tableFlags } from '../../io/flags.js';
import { integerIn, readPositive, readTimerMs } from '../../io/values.js';
import { runCapacity } from '../../study/capacity/capacity.js';
import type { CapacityResult } from '../../study/capacity/result.js';
import { readCapacitySettings, SEARCH_FLAGS } from '../../study/capacity/settings.js';
import { renderCapacity } from '../../study/capacity/text.js';
import { withInterrupts } from '../../terminal/interrupts.js';
import { addRunFlags, readRunFlags } from '../../terminal/run-flags.js';
import { presentStudy, STUDY_FLAGS, studyInTerminal } from '../../terminal/study.js';
import { RUNNER_FLAGS } from '../../terminal/study-runner.js';

const OPTIONS = {
  budget: {
    usage: '--budget <duration>',
    help: 'answer within this time, with a wider interval if necessary',
    parse: readTimerMs,
  },
  targetRate: {
    usage: '--target-rate <per-second>',
    help: 'estimate how many replicas this traffic needs',
    parse: readPositive,
  },
  replicas: {
    usage: '--replicas <n>',
    help: 'how many replicas serve the search (default: one for each --url)',
    parse: integerIn(1),
  },
} as const satisfies OptionTable;

const OWN_FLAGS = [...SEARCH_FLAGS, ...tableFlags(OPTIONS), ...STUDY_FLAGS, ...RUNNER_FLAGS];

const DESCRIPTION = `Find the highest load that meets every SLO in steady state.

  loadgen capacity --url localhost:8000 --slo ttft.p99=500ms --slo errors=1%

The search sets --rate and --requests itself. --duration is the length of an ordinary trial (default: 10s); those near the boundary run up to nine times as long. The same command resumes a search that was stopped.`;

function exitCodeOf(result: CapacityResult): number {
  const { capacity_rps, limited_by, status, findings, trials } = result;
  if (capacity_rps !== null) return EXIT.done;
  const isBroken =
    trials.length === 0 && findings.some(({ code }) => code === 'lone-request-failed');
  const isMissed = limited_by === 'server' && status === 'complete' && !isBroken;
  return isMissed ? EXIT.sloMissed : EXIT.failed;
}

export function command(): Command {
  const capacity = new Command().description(DESCRIPTION);
  return addRunFlags(capacity, OWN_FLAGS).action(async () => {
    const { options, own } = await readRunFlags(capacity, OWN_FLAGS);
    const { budget, ...sizing } = parseOptions(OPTIONS, own);
    const settings = await readCapacitySettings(options, own, budget);
    await withInterrupts(async (signal) => {
      const study = await studyInTerminal(own, signal, (context) =>
        runCapacity(settings, sizing, context),
      );
      presentStudy(study, own, renderCapacity, exitCodeOf(study.result));
    });
  });
}
