#!/usr/bin/env node
import { type Command, CommanderError } from 'commander';
import { EXIT, UserError, userError } from '../core/errors.js';
import { claimProcess } from '../engine/runtime.js';
import { alignColumns, closest } from '../io/text.js';
import { handleOutputErrors } from '../terminal/output-errors.js';
import { printError } from '../terminal/print.js';
import { handleUsageErrors } from './usage-errors.js';

/** Each is `commands/<name>.ts`, which exports `command(): Command`. */
const COMMANDS: Readonly<Record<string, string>> = {
  run: 'Send load and write a run folder (the default)',
  check: 'Examine a server and the settings of a run, without sending load',
  sim: 'Start a simulated inference server',
  preset: 'List the packaged workloads, or print one as a config file',
  calibrate: "Measure this host's timing error and the load that it can time",
  report: "Print a run's summary, even after a crash, and write its HTML",
  export: 'Print one row for each request of a run',
  compare: 'Compare runs, and say which differences exceed the noise',
  merge: 'Join the runs of several hosts into one',
  sweep: 'Run a list or range of settings',
  capacity: 'Find the highest load that meets the SLOs',
  tune: "Search a server's settings",
  vllm: "Run a command line of vLLM's or KubeAI's benchmark, as typed",
  'genai-perf': 'Run a command line of GenAI-Perf, as typed',
  aiperf: 'Run a command line of AIPerf, as typed',
  sglang: "Run a command line of SGLang's serving benchmark, as typed",
  k8s: 'Spread one run over Kubernetes pods',
};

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

/** Loads only the command that was asked for, so that a run starts quickly. */
async function main(args: readonly string[]): Promise<void> {
  const [first = '-', ...rest] = args;
  if (first === 'help') return main([...rest, '--help']);

  const isNamed = !first.startsWith('-');
  const name = isNamed ? first : 'run';
  if (!Object.hasOwn(COMMANDS, name)) {
    const guess = closest(name, Object.keys(COMMANDS));
    throw userError('unknown-command', {
      problem: `There is no command named "${name}".`,
      fix: guess ? `Try loadgen ${guess}` : 'Run loadgen --help to see the commands.',
    });
  }

  claimProcess();
  const module: { command(): Command } = await import(`./commands/${name}.js`);
  const command = module.command().name(isNamed ? `loadgen ${name}` : 'loadgen');
  if (name === 'run') command.description(overview());
  if (command.description() === '') command.description(COMMANDS[name] ?? '');
  handleUsageErrors(command);
  await command.parseAsync(isNamed ? rest : args, { from: 'user' });
}

handleOutputErrors();

try {
  await main(process.argv.slice(2));
} catch (error) {
  if (error instanceof CommanderError) {
    process.exitCode = error.exitCode === 0 ? EXIT.done : EXIT.badInput;
  } else {
    printError(error);
    process.exitCode = error instanceof UserError ? error.exitCode : EXIT.failed;
  }
}
