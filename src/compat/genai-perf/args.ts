/** GenAI-Perf's command line: a subcommand, its flags, and perf_analyzer's after `--`. */

import { userError } from '../../core/errors.js';
import type { Notifier } from '../../core/finding.js';
import type { Parser } from '../../io/flags.js';
import { printable } from '../../io/text.js';
import type { RunOptions } from '../../options/parse.js';
import { CommandLine } from '../command-line.js';
import { nativeOptions, readCommandLine } from '../native-flags.js';
import { ANALYZER_FLAGS } from './analyzer-flags.js';
import { GENAI_PERF_FLAGS } from './flags.js';

export interface GenaiArgs {
  /** `flat` is the older form without a subcommand. */
  readonly form: 'flat' | 'profile' | 'analyze';
  readonly main: CommandLine;
  readonly analyzer: CommandLine;
  readonly native: RunOptions;
  readonly notifier: Notifier;
}

function readForm(first: string): GenaiArgs['form'] {
  if (first.startsWith('-')) return 'flat';
  if (first === 'profile' || first === 'analyze') return first;
  throw userError('unknown-command', {
    problem: `loadgen genai-perf has no subcommand named "${printable(first, 40)}".`,
    fix: 'Give profile or analyze, with flags. `loadgen compare` compares runs.',
  });
}

export function readGenaiArgs(words: readonly string[], notifier: Notifier): GenaiArgs {
  const form = readForm(words[0] ?? '');
  const separator = words.includes('--') ? words.indexOf('--') : words.length;
  const main = readCommandLine(words.slice(form === 'flat' ? 0 : 1, separator), GENAI_PERF_FLAGS);
  const analyzer = new CommandLine(words.slice(separator + 1), ANALYZER_FLAGS);
  return { form, main, analyzer, native: nativeOptions(main, GENAI_PERF_FLAGS), notifier };
}

/** Reads a flag that may come before or after `--`. perf_analyzer uses the later one. */
export function readEither<Value>(
  { main, analyzer, notifier }: GenaiArgs,
  read: Parser<Value>,
  mainFlag: string,
  analyzerFlag = mainFlag,
): Value | undefined {
  const before = main.read(mainFlag, read);
  const after = analyzer.read(analyzerFlag, read);
  if (before !== undefined && after !== undefined && before !== after) {
    notifier.note(`${analyzerFlag} after -- wins over ${main.typedName(mainFlag)} before it.`);
  }
  return after ?? before;
}
