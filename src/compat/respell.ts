/** Rewrites loadgen's explanations in the flags that the user typed. */

import { UserError } from '../core/errors.js';
import type { Notifier } from '../core/finding.js';
import { optionsToArguments, shellLine, withoutSecrets } from '../options/command.js';
import type { RunOptions } from '../options/parse.js';
import { terminalNotifier } from '../terminal/print.js';

/** The tool's flag for each of loadgen's that it stands for. */
export type Spellings = Readonly<Record<string, string>>;

const COMMAND_LINE = /^( *)loadgen (--.*)$/gm;
/** Flags that an explanation may change in the command that it suggests. */
const CORRECTED = ['--url', '--backend', '--endpoint', '--model'];

function shellWords(line: string): string[] {
  const words = line.match(/(?:'[^']*'|\\.|[^\s'\\])+/g) ?? [];
  return words.map((word) => word.replace(/'([^']*)'|\\(.)/g, '$1$2'));
}

function valuesOf(flag: string, words: readonly string[]): string[] {
  return words.filter((_, at) => words[at - 1] === flag);
}

/** A suggested command as its difference from the one that ran, so that no key is echoed. */
function asChanges(suggested: string, options: RunOptions): string {
  const before = optionsToArguments(withoutSecrets(options));
  const after = shellWords(suggested);
  const changed = CORRECTED.filter(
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

function respelled(text: string, spellings: Spellings): string {
  return text.replace(/(?<![\w-])--[a-z][a-z-]*/g, (flag) => spellings[flag] ?? flag);
}

export function respellError(error: unknown, options: RunOptions, spellings: Spellings): unknown {
  if (!(error instanceof UserError)) return error;
  const fix = error.fix?.replace(
    COMMAND_LINE,
    (_, indent: string, suggested: string) => indent + asChanges(suggested, options),
  );
  // The evidence is the server's words, and stays as it came.
  const explanation = {
    problem: respelled(error.problem, spellings),
    evidence: error.evidence,
    fix: fix && respelled(fix, spellings),
  };
  return new UserError(error.code, explanation, error.exitCode);
}

export function respellingNotifier(spellings: Spellings): Notifier {
  return {
    ...terminalNotifier,
    note: (message) => terminalNotifier.note(respelled(message, spellings)),
    warn: ({ code, message }) =>
      terminalNotifier.warn({ code, message: respelled(message, spellings) }),
  };
}
