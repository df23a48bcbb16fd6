/** Tables of options, from which a command's flags, help, defaults and parsing derive. */
import { errorMessage, userError } from '../core/errors.js';
import { type JsonObject, listOf } from '../core/json.js';

/** A number, or the text that a user would type for it, units included. */
export type Typed = number | string;

/** A setting that may be repeated. */
export type OneOrMore<Value> = Value | readonly Value[];

/** Checks one value. `flag` names it in the error. */
export type Parser<Value> = (flag: string, value: unknown) => Value;

/**
 * Its key in an options object is its name in camel case, without any `no-`:
 * `--max-concurrency <n>` is `maxConcurrency`, and `--no-stream` sets `stream: false`.
 */
export interface Flag {
  /** As commander spells it: `--rate <per-second>`, `--insecure`, `--no-preflight`. */
  readonly usage: string;
  readonly help: string;
  readonly repeatable?: boolean;
  /** The variable that is read when the flag is absent. */
  readonly env?: string;
  /** Its section in the help, if that is not the one of the flags around it. */
  readonly group?: string;
}

export interface FlagGroup {
  readonly title: string;
  readonly flags: readonly Flag[];
}

export interface OptionSpec extends Flag {
  /** Gets each value of a repeatable option in turn. */
  readonly parse: Parser<unknown>;
  /** As a user would type it. It is parsed like a given value, and shown in the help. */
  readonly default?: Typed | boolean;
  /** The help of the `--no-` form, for a switch that has both forms. */
  readonly negation?: string;
  /** Its value is never printed, stored or varied. A run passes it in `Secrets.options`. */
  readonly secret?: true;
}

export type OptionTable<Spec = OptionSpec> = Readonly<Record<string, Spec>>;

/** A list for a repeatable option, and null for one that is absent and has no default. */
export type Parsed<Table extends OptionTable> = {
  readonly [Key in keyof Table]: Table[Key] extends { repeatable: true }
    ? readonly ReturnType<Table[Key]['parse']>[]
    : ReturnType<Table[Key]['parse']> | (Table[Key] extends { default: unknown } ? never : null);
};

function parseValue(spec: OptionSpec, value: unknown): unknown {
  const flag = `--${flagName(spec)}`;
  try {
    return spec.parse(flag, value);
  } catch (error) {
    const isQuoted = value !== '' && errorMessage(error).includes(String(value).slice(0, 20));
    if (!spec.secret || !isQuoted) throw error;
    throw userError('bad-value', { problem: `The secret value of ${flag} is not valid.` });
  }
}

export function parseOptions<Table extends OptionTable>(
  table: Table,
  given: JsonObject,
): Parsed<Table> {
  const entries = Object.entries(table).map(([key, spec]) => {
    const value = given[key] ?? spec.default;
    const parse = (item: unknown): unknown => parseValue(spec, item);
    if (spec.repeatable) return [key, listOf(value).map(parse)];
    return [key, value === undefined ? null : parse(value)];
  });
  return Object.fromEntries(entries);
}

/** The table's flags in order, with their defaults in their help. */
export function tableFlags(table: OptionTable): Flag[] {
  return Object.values(table).flatMap((spec) => {
    const isShown = spec.default !== undefined && takesValue(spec);
    const flag = isShown ? { ...spec, help: `${spec.help} (default: ${spec.default})` } : spec;
    return spec.negation ? [flag, { usage: `--no-${flagName(spec)}`, help: spec.negation }] : flag;
  });
}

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

/** An amount has one meaning however it is spelled, and JSON has its own types. */
const NOT_TEXT = /<(n|count|length|tokens|per-second|per-hour|duration|share|shape|factor|json)>/;

/** Whether a value such as `3.10` is text to this flag. */
export function takesText(flag: Flag): boolean {
  return takesValue(flag) && !NOT_TEXT.test(flag.usage);
}

export function flagsOf(groups: readonly FlagGroup[]): Flag[] {
  return groups.flatMap((group) => group.flags);
}

/** `max-concurrency`, `max_concurrency`, `maxConcurrency` and `--max-concurrency` are one key. */
export function foldKey(name: string): string {
  return name.toLowerCase().replace(/[-_\s]/g, '');
}

/** The flag that a file's key names, in any spelling. `isNegated` is for a key like `no-stream`. */
export function findFlag(
  flags: readonly Flag[],
  name: string,
): { flag: Flag; isNegated: boolean } | null {
  const byKey = flags.find((flag) => foldKey(optionKey(flag)) === foldKey(name));
  const flag = byKey ?? flags.find((other) => foldKey(flagName(other)) === foldKey(name));
  return flag === undefined ? null : { flag, isNegated: byKey === undefined };
}
