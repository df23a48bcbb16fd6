import type { Command } from 'commander';
import { suggestFlag } from '../io/suggest-flag.js';
import { printable } from '../io/text.js';

/** Captures the flag's name alone: what is joined to it, as in `--apikey=KEY`, may be a secret. */
const UNKNOWN_FLAG = /^error: unknown option '(--[\w-]*|-.)/;

function unknownFlagMessage(command: Command, flag: string): string {
  const known = command.options.flatMap(({ long }) => long?.slice(2) ?? []);
  const name = flag.replace(/^-+/, '');
  const problem = `error: unknown option '${printable(flag, 60)}'\n`;
  // Such as --stream, where only --no-stream exists.
  if (known.includes(`no-${name}`)) return `${problem}That is the default: leave it out.\n`;

  const guess = suggestFlag(name, known);
  return guess === null ? problem : `${problem}Try --${guess}\n`;
}

/** Makes a command and its subcommands throw in place of exiting, and suggest our flags. */
export function handleUsageErrors(command: Command): void {
  command.exitOverride().showHelpAfterError('Add --help to see every flag.');
  command.configureOutput({
    outputError(message, write) {
      const [, flag] = UNKNOWN_FLAG.exec(message) ?? [];
      write(flag === undefined ? message : unknownFlagMessage(command, flag));
    },
  });
  command.commands.forEach(handleUsageErrors);
}
