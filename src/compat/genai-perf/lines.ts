/** GenAI-Perf's command line: a subcommand, its flags, and perf_analyzer's after `--`. */

import { userError } from '../../core/errors.js';
import type { Notifier } from '../../core/finding.js';
import { printable } from '../../io/text.js';
import type { RunOptions } from '../../options/parse.js';
import { ownOptions, readLine } from '../own-flags.js';
import { type Reader, TypedLine } from '../typed-line.js';
import { ANALYZER_FLAGS } from './analyzer-flags.js';
import { GENAI_PERF_FLAGS } from './flags.js';

export interface Lines {
  /** `flat` is the form from before there were subcommands. */
  readonly form: 'flat' | 'profile' | 'analyze';
  readonly main: TypedLine;
  readonly analyzer: TypedLine;
  readonly own: RunOptions;
  readonly notifier: Notifier;
}

function readForm(first: string): Lines['form'] {
  if (first.startsWith('-')) return 'flat';
  if (first === 'profile' || first === 'analyze') return first;
  throw userError('unknown-command', {
    problem: `loadgen genai-perf has no subcommand named "${printable(first, 40)}".`,
    fix: 'Give profile or analyze, with flags. `loadgen compare` compares runs.',
  });
}

export function readLines(words: readonly string[], notifier: Notifier): Lines {
  const form = readForm(words[0] ?? '');
  const cut = words.includes('--') ? words.indexOf('--') : words.length;
  const main = readLine(words.slice(form === 'flat' ? 0 : 1, cut), GENAI_PERF_FLAGS);
  const analyzer = new TypedLine(words.slice(cut + 1), ANALYZER_FLAGS.flags);
  return { form, main, analyzer, own: ownOptions(main, GENAI_PERF_FLAGS), notifier };
}

/** A setting that either side may give. perf_analyzer sees its own last, so that one wins. */
export function readEither<Value>(
  { main, analyzer, notifier }: Lines,
  read: Reader<Value>,
  mainFlag: string,
  analyzerFlag = mainFlag,
): Value | undefined {
  const before = main.read(mainFlag, read);
  const after = analyzer.read(analyzerFlag, read);
  if (before !== undefined && after !== undefined && before !== after) {
    notifier.note(`${analyzerFlag} after -- wins over ${main.spelling(mainFlag)} before it.`);
  }
  return after ?? before;
}
