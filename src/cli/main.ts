#!/usr/bin/env node
import { CommanderError } from 'commander';
import { EXIT, UserError, userError } from '../core/errors.js';
import { claimProcess } from '../engine/runtime.js';
import { closest } from '../io/text.js';
import { handleOutputErrors } from '../terminal/output-errors.js';
import { printError } from '../terminal/print.js';
import { COMMAND_PAGES } from './help-pages.js';
import { loadCommand } from './load-command.js';
import { handleUsageErrors } from './usage-errors.js';

async function main(args: readonly string[]): Promise<void> {
  const [first = '-', ...rest] = args;
  if (first === 'help') return main([...rest, '--help']);

  const isNamed = !first.startsWith('-');
  const name = isNamed ? first : 'run';
  if (!Object.hasOwn(COMMAND_PAGES, name)) {
    const guess = closest(name, Object.keys(COMMAND_PAGES));
    throw userError('unknown-command', {
      problem: `There is no command named "${name}".`,
      fix: guess ? `Try loadgen ${guess}` : 'Run loadgen --help to see the commands.',
    });
  }

  claimProcess();
  const [{ command }] = await loadCommand(isNamed ? name : null);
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
