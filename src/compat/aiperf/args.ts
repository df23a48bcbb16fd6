/** AIPerf's command line, and the kinds of value that its flags take. */

import { userError } from '../../core/errors.js';
import type { Notifier } from '../../core/finding.js';
import { printable } from '../../io/text.js';
import { readChoice, readNonNegative, readPositive } from '../../io/values.js';
import type { RunOptions } from '../../options/parse.js';
import type { CommandLine } from '../command-line.js';
import { normalLength } from '../common-settings.js';
import { unsupportedFlag } from '../flag-table.js';
import { nativeOptions, readCommandLine } from '../native-flags.js';
import { choiceName, type EndpointType, readEndpointType } from './endpoint-types.js';
import { AIPERF_FLAGS } from './flags.js';

export interface AiperfArgs {
  readonly line: CommandLine;
  readonly type: EndpointType;
  readonly native: RunOptions;
  readonly notifier: Notifier;
}

export function readAiperfArgs(words: readonly string[], notifier: Notifier): AiperfArgs {
  const [subcommand = '', ...flags] = words;
  if (subcommand !== 'profile') {
    const problem = subcommand.startsWith('-')
      ? 'loadgen aiperf needs a subcommand.'
      : `loadgen aiperf has no subcommand named "${printable(subcommand, 40)}".`;
    throw userError('unknown-command', {
      problem,
      fix: 'Write loadgen aiperf profile, then the flags.',
    });
  }
  const line = readCommandLine(flags, AIPERF_FLAGS);
  const type = line.readOrDefault('--endpoint-type', readEndpointType);
  return { line, type, native: nativeOptions(line, AIPERF_FLAGS), notifier };
}

export function readName<const Name extends string>(
  line: CommandLine,
  flag: string,
  names: readonly Name[],
): Name | undefined {
  return line.read(flag, (typed, value) => readChoice(typed, choiceName(value), names));
}

/** Every value of a flag that may be repeated, or hold a list with commas. */
export function readList(line: CommandLine, flag: string): string[] {
  return line.all(flag).flatMap((value) => value.split(',').map((item) => item.trim()));
}

/** A number of seconds, as one of loadgen's durations. */
export function readSeconds(
  line: CommandLine,
  flag: string,
  parse = readPositive,
): string | undefined {
  const seconds = line.read(flag, parse);
  return seconds === undefined ? undefined : `${seconds}s`;
}

/** A normal distribution, from its mean and the flag of its standard deviation. */
export function withSpread(line: CommandLine, mean: number, flag: string): number | string {
  return normalLength(mean, line.read(flag, readNonNegative));
}

/** Refuses any value of a flag but the one that loadgen has. */
export function allowOnly(line: CommandLine, flag: string, only: string): void {
  const other = line.all(flag).find((value) => choiceName(value) !== only);
  if (other === undefined) return;
  const subject = `${line.typedName(flag)} ${printable(other, 40)}`;
  throw unsupportedFlag(subject, `loadgen has only ${only}`, 'Leave it out.');
}
