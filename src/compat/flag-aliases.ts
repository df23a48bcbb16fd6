/** Rewrites loadgen's errors and notes to name the other tool's flags. */

import { UserError } from '../core/errors.js';
import type { Notifier } from '../core/finding.js';
import { optionsToArguments, shellLine, withoutSecrets } from '../options/command.js';
import type { RunOptions } from '../options/parse.js';
import { terminalNotifier } from '../terminal/print.js';

/** Maps a native flag to the tool's equivalent. */
export type FlagAliases = Readonly<Record<string, string>>;

const COMMAND_LINE = /^( *)loadgen (--.*)$/gm;
/** The flags that an error's suggested command may change. */
const CORRECTABLE_FLAGS = ['--url', '--backend', '--endpoint', '--model'];

function shellWords(line: string): string[] {
  const words = line.match(/(?:'[^']*'|\\.|[^\s'\\])+/g) ?? [];
  return words.map((word) => word.replace(/'([^']*)'|\\(.)/g, '$1$2'));
}

function valuesOf(flag: string, words: readonly string[]): string[] {
  return words.filter((_, at) => words[at - 1] === flag);
}

/** Describes a suggested command by what it changes, so that no API key is echoed. */
function asChanges(suggested: string, options: RunOptions): string {
  const before = optionsToArguments(withoutSecrets(options));
  const after = shellWords(suggested);
  const changed = CORRECTABLE_FLAGS.filter(
    (flag) => valuesOf(flag, before).join() !== valuesOf(flag, after).join(),
  );
  const added = changed.flatMap((flag) => valuesOf(flag, after).flatMap((value) => [flag, value]));
  const removed = changed.filter((flag) => !after.includes(flag));
  const changes = [
    ...(removed.length > 0 ? [`without ${removed.join(' or ')}`] : []),
    ...(added.length > 0 ? [`with ${shellLine(added)}`] : []),
  ];
  return changes.length === 0
    ? `loadgen ${suggested}`
    : `the same command ${changes.join(', and ')}`;
}

function applyAliases(text: string, aliases: FlagAliases): string {
  return text.replace(/(?<![\w-])--[a-z][a-z-]*/g, (flag) => aliases[flag] ?? flag);
}

export function aliasedError(error: unknown, options: RunOptions, aliases: FlagAliases): unknown {
  if (!(error instanceof UserError)) return error;
  const fix = error.fix?.replace(
    COMMAND_LINE,
    (_, indent: string, suggested: string) => indent + asChanges(suggested, options),
  );
  // The evidence quotes the server, so it is not rewritten.
  const explanation = {
    problem: applyAliases(error.problem, aliases),
    evidence: error.evidence,
    fix: fix && applyAliases(fix, aliases),
  };
  return new UserError(error.code, explanation, error.exitCode);
}

export function aliasedNotifier(aliases: FlagAliases): Notifier {
  return {
    ...terminalNotifier,
    note: (message) => terminalNotifier.note(applyAliases(message, aliases)),
    warn: ({ code, message }) =>
      terminalNotifier.warn({ code, message: applyAliases(message, aliases) }),
  };
}
