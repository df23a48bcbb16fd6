/** Every setting of a run, and the one table that says how each is spelled. */
import { type UserError, userError } from '../core/errors.js';
import type { Flag, FlagGroup, Typed } from '../io/flags.js';
import { closest, printable } from '../io/text.js';
import { LOAD_FLAGS, type LoadOptions } from './load-flags.js';
import { RESULT_FLAGS, type ResultOptions } from './result-flags.js';
import { TARGET_FLAGS, type TargetOptions } from './target-flags.js';
import { WORKLOAD_FLAGS, type WorkloadOptions } from './workload-flags.js';

export interface ControlOptions {
  readonly seed?: Typed;
  readonly workers?: Typed;
  readonly timestamps?: string;
  readonly preflight?: boolean;
  readonly wait?: Typed;
  readonly verbose?: boolean;
  readonly shard?: string;
  readonly startAt?: string | Date;
}

/** The flags of a run in camel case, with values as they would be typed or as plain numbers. */
export interface RunOptions
  extends TargetOptions,
    LoadOptions,
    WorkloadOptions,
    ResultOptions,
    ControlOptions {}

const CONTROL_FLAGS: FlagGroup = {
  title: 'Control',
  flags: [
    {
      usage: '--workloads <json>',
      help: 'a weighted mix of workloads, usually given in a --config file',
    },
    {
      usage: '--seed <n>',
      help: 'fixes prompts and arrival times (default: fresh, printed and saved)',
    },
    { usage: '--workers <n>', help: 'threads that send and time (default: from the CPU quota)' },
    {
      usage: '--timestamps <source>',
      help: "of replies: kernel, user, or auto for the kernel's where possible (default: auto)",
    },
    { usage: '--no-preflight', help: 'skip the checks and probes before the load' },
    { usage: '--wait <duration>', help: 'wait this long for a server that is starting' },
    { usage: '-v, --verbose', help: "show preflight's requests and replies, without secrets" },
    { usage: '--shard <i/n>', help: 'play stripe i (from 0) of n hosts; needs --seed' },
    { usage: '--start-at <instant>', help: 'begin at this ISO 8601 time' },
  ],
};

export const RUN_FLAGS: readonly FlagGroup[] = [
  TARGET_FLAGS,
  LOAD_FLAGS,
  ...WORKLOAD_FLAGS,
  RESULT_FLAGS,
  CONTROL_FLAGS,
];

/** Such as `max-concurrency` or `no-stream`. */
export function flagName(flag: Flag): string {
  return /--([\w-]+)/.exec(flag.usage)?.[1] ?? '';
}

export function optionKey(flag: Flag): string {
  const name = flagName(flag).replace(/^no-/, '');
  return name.replace(/-(.)/g, (_, letter: string) => letter.toUpperCase());
}

export function takesValue(flag: Flag): boolean {
  return flag.usage.includes('<');
}

export function flagsOf(groups: readonly FlagGroup[] = RUN_FLAGS): Flag[] {
  return groups.flatMap((group) => group.flags);
}

export function unknownSetting(name: string, known: readonly string[], where = ''): UserError {
  const guess = closest(name, known);
  return userError('unknown-setting', {
    problem: `There is no setting named "${printable(name, 60)}"${where}.`,
    fix: guess ? `Try ${guess}` : 'loadgen --help lists them.',
  });
}

/** Drops what is unset, and refuses what no flag would read. */
export function checkOptions(options: RunOptions): RunOptions {
  const keys = flagsOf().map(optionKey);
  const given = Object.entries(options).filter(
    ([, value]) => value !== undefined && value !== null,
  );
  for (const [key] of given) if (!keys.includes(key)) throw unknownSetting(key, keys);
  return Object.fromEntries(given);
}
