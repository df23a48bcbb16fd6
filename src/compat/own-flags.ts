/** loadgen's flags on another tool's command line. */

import type { Notifier } from '../core/finding.js';
import { flagsOf, optionKey, takesValue } from '../io/flags.js';
import type { RunOptions } from '../options/parse.js';
import { RUN_FLAGS } from '../options/parse.js';
import { JSON_FLAG, withEnvironment } from '../terminal/run-flags.js';
import { mainName, namesOf, type ToolFlag, type ToolFlagGroup } from './flag-table.js';
import { TypedLine } from './typed-line.js';

export const SHARED_FLAGS: readonly ToolFlag[] = [
  { usage: '--print-command', help: "print the same run in loadgen's flags, and send nothing" },
  { ...JSON_FLAG, help: "print loadgen's summary as JSON on stdout, and the table on stderr" },
];

/** Where both have a flag of one name, the tool's meaning is taken. */
function flagsLeftBy(groups: readonly ToolFlagGroup[]): ToolFlag[] {
  const taken = new Set(flagsOf(groups).flatMap(namesOf));
  return RUN_FLAGS.filter((flag) => !taken.has(mainName(flag)));
}

export function readLine(args: readonly string[], groups: readonly ToolFlagGroup[]): TypedLine {
  return new TypedLine(args, [...flagsOf(groups), ...flagsLeftBy(groups)]);
}

/** The options that were typed in loadgen's own flags. */
export function ownOptions(line: TypedLine, groups: readonly ToolFlagGroup[]): RunOptions {
  const typed = flagsLeftBy(groups).filter((flag) => line.has(mainName(flag)));
  const entries = typed.map((flag) => {
    const values = line.all(mainName(flag));
    if (!takesValue(flag)) return [optionKey(flag), !mainName(flag).startsWith('--no-')];
    return [optionKey(flag), flag.repeatable ? values : values.at(-1)];
  });
  return Object.fromEntries(entries);
}

/** Lays loadgen's own flags over a translation, and says where they replace a part of it. */
export function withOwn(translated: RunOptions, own: RunOptions, notifier: Notifier): RunOptions {
  for (const flag of RUN_FLAGS) {
    const key = optionKey(flag) as keyof RunOptions;
    const isNegation = mainName(flag).startsWith('--no-');
    const isTyped = own[key] !== undefined && (own[key] === false) === isNegation;
    if (isTyped && translated[key] !== undefined && String(translated[key]) !== String(own[key])) {
      notifier.note(`${mainName(flag)} wins over what the tool's own flags and defaults give.`);
    }
  }
  const merged = { ...translated, ...own };
  const given = Object.entries(own.simulate ? { ...merged, url: undefined } : merged);
  return withEnvironment(Object.fromEntries(given.filter(([, value]) => value !== undefined)));
}
