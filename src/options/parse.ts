/** The types and lookups that derive from the option table. */
import { type UserError, userError } from '../core/errors.js';
import { type JsonObject, listOf } from '../core/json.js';
import {
  type FlagGroup,
  flagsOf,
  type OneOrMore,
  type OptionTable,
  type Parsed,
  parseOptions,
  type Typed,
  tableFlags,
} from '../io/flags.js';
import { suggestFlag } from '../io/suggest-flag.js';
import { printable, withoutValue } from '../io/text.js';
import { OPTION_GROUPS, RUN_OPTIONS, type RunOption } from './table.js';

/** What a program may pass for an option, by the `type` of its entry. */
interface InputTypes {
  text: string;
  switch: boolean;
  headers: OneOrMore<string> | Readonly<Record<string, string>>;
  json: string | JsonObject;
  instant: string | Date;
  mix: readonly MixEntry[];
}

type Table = typeof RUN_OPTIONS;
type Input<Spec> = Spec extends { type: keyof InputTypes }
  ? InputTypes[Spec['type']]
  : Spec extends { repeatable: true }
    ? OneOrMore<string>
    : Typed;

export type OptionKey = keyof Table;
type WorkloadKey = {
  [Key in OptionKey]: Table[Key] extends { perWorkload: true } ? Key : never;
}[OptionKey];

/** The flags of a run in camel case, with values as they would be typed or as plain numbers. */
export type RunOptions = { readonly [Key in OptionKey]?: Input<Table[Key]> };

/** A workload of a mix. The run's own options are its defaults, and its weight is 1 unless given. */
type MixEntry = { readonly [Key in WorkloadKey]?: Input<Table[Key]> } & {
  readonly name: string;
  readonly weight?: Typed;
};

/** Every option, checked and with its default. `given` is what the user wrote. */
export type ParsedOptions = Parsed<Table> & { readonly given: RunOptions };

export const RUN_TABLE: OptionTable<RunOption> = RUN_OPTIONS;

export const RUN_FLAG_GROUPS: readonly FlagGroup[] = Object.entries(OPTION_GROUPS).map(
  ([title, table]) => ({ title, flags: tableFlags(table) }),
);

export const RUN_FLAGS = flagsOf(RUN_FLAG_GROUPS);

export function keysWhere(test: (spec: RunOption) => unknown): OptionKey[] {
  return Object.entries(RUN_TABLE).flatMap(([key, spec]) => (test(spec) ? (key as OptionKey) : []));
}

export function omit(given: RunOptions, test: (spec: RunOption) => unknown): RunOptions {
  const keys: readonly string[] = keysWhere(test);
  return Object.fromEntries(Object.entries(given).filter(([key]) => !keys.includes(key)));
}

/** `max-concurrency` for `maxConcurrency`, and `stream` for `stream`. */
export function flagNameOf(key: string): string {
  return key.replace(/[A-Z]/g, (letter) => `-${letter.toLowerCase()}`);
}

export function isGiven(given: RunOptions, key: OptionKey): boolean {
  return listOf<unknown>(given[key] ?? undefined).length > 0;
}

export function unknownSetting(name: string, known: readonly string[], where = ''): UserError {
  const guess = suggestFlag(name, known);
  return userError('unknown-setting', {
    problem: `There is no setting named "${printable(withoutValue(name), 60)}"${where}.`,
    fix: guess ? `Try ${guess}` : 'loadgen --help lists them.',
  });
}

/** Checks each option alone. It reads no file: `makePlan` does, and checks them together. */
export function parseRunOptions(options: RunOptions): ParsedOptions {
  const entries = Object.entries(options).filter(
    ([, value]) => value !== undefined && value !== null,
  );
  const unknown = entries.find(([key]) => !Object.hasOwn(RUN_TABLE, key));
  if (unknown !== undefined) throw unknownSetting(unknown[0], Object.keys(RUN_TABLE));
  const given = Object.fromEntries(entries);
  return { ...parseOptions(RUN_OPTIONS, given), given };
}

/** Refuses the first of these options that was given, since it would have no effect. */
export function refuseUnused(
  { given }: ParsedOptions,
  keys: readonly OptionKey[],
  needs: string,
): void {
  const key = keys.find((candidate) => isGiven(given, candidate));
  if (key === undefined) return;
  throw userError('idle-flag', {
    problem: `--${flagNameOf(key)} has no effect without ${needs}.`,
    fix: `Leave out --${flagNameOf(key)}, or give ${needs}.`,
  });
}
