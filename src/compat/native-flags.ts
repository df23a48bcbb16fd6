/** Native flags: those of `loadgen run`, which are also accepted on another tool's command line. */

import type { Notifier } from '../core/finding.js';
import { optionKey, takesValue } from '../io/flags.js';
import { RUN_FLAGS, type RunOptions } from '../options/parse.js';
import { JSON_FLAG, withEnvironment } from '../terminal/run-flags.js';
import { CommandLine } from './command-line.js';
import { mainName, namesOf, type ToolFlag, type ToolFlags } from './flag-table.js';

const SHARED_FLAGS: readonly ToolFlag[] = [
  { usage: '--print-command', help: 'print the equivalent loadgen command, and send nothing' },
  { ...JSON_FLAG, help: "print loadgen's summary as JSON on stdout, and the table on stderr" },
];

/** The flags that loadgen adds to every tool's. */
export function addedFlags(dialectHelp?: string): ToolFlag[] {
  const dialect = dialectHelp ? [{ usage: '--dialect <name>', help: dialectHelp }] : [];
  return [...dialect, ...SHARED_FLAGS];
}

/** The native flags that the tool does not shadow with a flag of the same name. */
function nativeFlags(groups: ToolFlags): ToolFlag[] {
  const taken = new Set(Object.values(groups).flat().flatMap(namesOf));
  return RUN_FLAGS.filter((flag) => !taken.has(mainName(flag)));
}

export function readCommandLine(args: readonly string[], groups: ToolFlags): CommandLine {
  const line = new CommandLine(args, [...Object.values(groups).flat(), ...nativeFlags(groups)]);
  for (const flag of SHARED_FLAGS) line.markUsed(mainName(flag));
  return line;
}

export function nativeOptions(line: CommandLine, groups: ToolFlags): RunOptions {
  const typed = nativeFlags(groups).filter((flag) => line.has(mainName(flag)));
  const entries = typed.map((flag) => {
    const values = line.all(mainName(flag));
    if (!takesValue(flag)) return [optionKey(flag), !mainName(flag).startsWith('--no-')];
    return [optionKey(flag), flag.repeatable ? values : values.at(-1)];
  });
  return Object.fromEntries(entries);
}

/** Applies native options over translated ones, with a note for each value that they override. */
export function withNative(
  translated: RunOptions,
  native: RunOptions,
  notifier: Notifier,
): RunOptions {
  for (const flag of RUN_FLAGS) {
    const key = optionKey(flag) as keyof RunOptions;
    const isNegation = mainName(flag).startsWith('--no-');
    const isTyped = native[key] !== undefined && (native[key] === false) === isNegation;
    if (
      isTyped &&
      translated[key] !== undefined &&
      String(translated[key]) !== String(native[key])
    ) {
      notifier.note(`${mainName(flag)} wins over the value from the tool's flags and defaults.`);
    }
  }
  const merged = { ...translated, ...native };
  const given = Object.entries(native.simulate ? { ...merged, url: undefined } : merged);
  return withEnvironment(Object.fromEntries(given.filter(([, value]) => value !== undefined)));
}
