import { Command } from 'commander';
import type { JsonObject } from '../../core/json.js';
import type { Summary } from '../../core/summary.js';
import { versionOf } from '../../core/version.js';
import type { Flag } from '../../io/flags.js';
import { alignColumns } from '../../io/text.js';
import { ifGiven, readInteger } from '../../io/values.js';
import type { RunOptions } from '../../options/parse.js';
import { prepareRun } from '../../run/prepare.js';
import { withInterrupts } from '../../terminal/interrupts.js';
import { noteOutcome, offerReport, presentRun, runInTerminal } from '../../terminal/present.js';
import { terminalNotifier } from '../../terminal/print.js';
import { addRunFlags, JSON_FLAG, readRunFlags } from '../../terminal/run-flags.js';
import { COMMANDS } from '../command-list.js';

const MOST_REPEATS = 1000;

const OWN_FLAGS: readonly Flag[] = [
  JSON_FLAG,
  {
    usage: '--repeat <n>',
    help: 'run this many times with fresh prompts, as one group for loadgen compare',
  },
  {
    usage: '--metrics-listen <[host:]port>',
    help: "serve the run's own /metrics for Prometheus (default host: 127.0.0.1)",
  },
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

async function sendLoad(options: RunOptions, own: JsonObject, signal: AbortSignal): Promise<void> {
  const asJson = own.json === true;
  const count = ifGiven('--repeat', own.repeat, (flag, value) =>
    readInteger(flag, value, 1, MOST_REPEATS),
  );
  const watcher =
    own.metricsListen === undefined
      ? {}
      : await (await import('../metrics-listener.js')).listenForScrapes(own.metricsListen);

  const play = async (settings: RunOptions): Promise<Summary> => {
    const finished = await runInTerminal(settings, signal, terminalNotifier, watcher);
    if (count !== null && asJson) noteOutcome(finished);
    else presentRun(finished, asJson);
    await offerReport(finished);
    return finished.summary;
  };
  if (count === null) await play(options);
  else await (await import('../repeat.js')).repeatRun(options, { count, asJson }, play, signal);
}

export function command(): Command {
  const run = new Command().usage('[command] [options]').description(overview());
  run.version(versionOf('loadgen'), '--version', 'print the version');

  return addRunFlags(run, OWN_FLAGS).action(async () => {
    const { options, own } = await readRunFlags(run, OWN_FLAGS);
    if (own.dryRun) return dryRun(options, own.json === true);
    await withInterrupts((signal) => sendLoad(options, own, signal));
  });
}
