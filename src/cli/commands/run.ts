import { Command } from 'commander';
import type { Flag } from '../../core/flags.js';
import { alignColumns } from '../../core/text.js';
import { versionOf } from '../../core/version.js';
import type { RunOptions } from '../../plan/options.js';
import { prepareRun } from '../../run/prepare.js';
import { COMMANDS } from '../command-list.js';
import { withInterrupts } from '../interrupts.js';
import { offerReport, presentRun, runInTerminal } from '../present.js';
import { addRunFlags, JSON_FLAG, readRunFlags } from '../run-flags.js';
import { terminalNotifier } from '../terminal.js';

const OWN_FLAGS: readonly Flag[] = [
  JSON_FLAG,
  { usage: '--dry-run', help: 'describe the workload and show one request, without sending any' },
];

function overview(): string {
  const commands = alignColumns(Object.entries(COMMANDS), 2).map((line) => `  ${line}`);
  return [
    'A load generator for LLM inference servers.',
    '',
    '  loadgen --rate 200 --max-concurrency 1600       against the built-in simulator',
    '  loadgen --url localhost:8000 --rate 20          against a server',
    '',
    'Commands (each has its own --help):',
    ...commands,
    '',
    'Durations take units (500ms, 30s, 5m); a bare number is seconds.',
  ].join('\n');
}

async function dryRun(options: RunOptions, asJson: boolean): Promise<void> {
  const { printDryRun } = await import('../dry-run.js');
  const { plan, secrets } = await prepareRun(options, {
    notifier: terminalNotifier,
    offline: true,
  });
  await printDryRun(plan, secrets, asJson);
}

export function command(): Command {
  const run = new Command().usage('[command] [options]').description(overview());
  run.version(versionOf('loadgen'), '--version', 'print the version');

  return addRunFlags(run, OWN_FLAGS).action(async () => {
    const { options, own } = await readRunFlags(run, OWN_FLAGS);
    if (own.dryRun) return dryRun(options, own.json === true);
    await withInterrupts(async (signal) => {
      const finished = await runInTerminal(options, signal);
      presentRun(finished, own.json === true);
      await offerReport(finished);
    });
  });
}
