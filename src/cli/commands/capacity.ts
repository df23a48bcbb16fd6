import { Command } from 'commander';
import { EXIT } from '../../core/errors.js';
import type { Flag } from '../../io/flags.js';
import { ifGiven, readInteger, readPositive } from '../../io/values.js';
import { runCapacity } from '../../study/capacity/capacity.js';
import type { CapacityResult } from '../../study/capacity/result.js';
import { readCapacitySettings, SEARCH_FLAGS } from '../../study/capacity/settings.js';
import { renderCapacity } from '../../study/capacity/text.js';
import { withInterrupts } from '../../terminal/interrupts.js';
import { addRunFlags, readRunFlags } from '../../terminal/run-flags.js';
import { presentStudy, STUDY_FLAGS, studyInTerminal } from '../../terminal/study.js';
import { RUNNER_FLAGS } from '../../terminal/study-runner.js';

const OWN_FLAGS: readonly Flag[] = [
  ...SEARCH_FLAGS,
  {
    usage: '--budget <duration>',
    help: 'answer within this time, with a wider interval if need be',
  },
  { usage: '--target-rate <per-second>', help: 'say how many replicas this traffic needs' },
  {
    usage: '--replicas <n>',
    help: 'how many replicas serve the search (default: one for each --url)',
  },
  ...STUDY_FLAGS,
  ...RUNNER_FLAGS,
];

const DESCRIPTION = `Find the highest load that meets every SLO in steady state.

  loadgen capacity --url localhost:8000 --slo ttft.p99=500ms --slo errors=1%

The search sets --rate and --requests itself. --duration is the length of an ordinary trial (default: 10s); those near the boundary run up to nine times as long. The same command resumes a search that was stopped.`;

function exitCodeOf({
  capacity_rps,
  limited_by,
  status,
  findings,
  trials,
}: CapacityResult): number {
  if (capacity_rps !== null) return EXIT.done;
  const isBroken =
    trials.length === 0 && findings.some(({ code }) => code === 'lone-request-failed');
  return limited_by === 'server' && status === 'complete' && !isBroken
    ? EXIT.sloMissed
    : EXIT.failed;
}

export function command(): Command {
  const capacity = new Command().description(DESCRIPTION);
  return addRunFlags(capacity, OWN_FLAGS).action(async () => {
    const { options, own } = await readRunFlags(capacity, OWN_FLAGS);
    const settings = await readCapacitySettings(options, own);
    const sizing = {
      targetRps: ifGiven('--target-rate', own.targetRate, readPositive),
      replicas: ifGiven('--replicas', own.replicas, readInteger),
    };
    await withInterrupts(async (signal) => {
      const study = await studyInTerminal(own, signal, (context) =>
        runCapacity(settings, sizing, context),
      );
      presentStudy(study, own, renderCapacity, exitCodeOf(study.result));
    });
  });
}
