#!/usr/bin/env node
import { type Command, CommanderError } from 'commander';
import { EXIT, UserError, userError } from '../core/errors.js';
import { claimProcess } from '../engine/runtime.js';
import { closest } from '../io/text.js';
import { printError } from '../terminal/print.js';
import { COMMANDS } from './command-list.js';

function throwOnExit(command: Command): void {
  command.exitOverride().showHelpAfterError('Add --help to see every flag.');
  command.commands.forEach(throwOnExit);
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
  if (command.description() === '') command.description(COMMANDS[name] ?? '');
  throwOnExit(command);
  await command.parseAsync(isNamed ? rest : args, { from: 'user' });
}

// A closed pipe (`| head`) is no reason to lose a run.
for (const stream of [process.stdout, process.stderr]) stream.on('error', () => {});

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
