/** A number, or the text that a user would type for it, units included. */
export type Typed = number | string;

/** A setting that may be repeated. */
export type OneOrMore<Value> = Value | readonly Value[];

/**
 * One setting of a run. The command line, config files, sweeps and printed commands are all built
 * from tables of these. Its key in the options object is the flag's name in camel case, without
 * any `no-`: `--max-concurrency <n>` is `maxConcurrency`, and `--no-stream` sets `stream: false`.
 */
export interface Flag {
  /** As commander spells it: `--rate <per-second>`, `--insecure`, `--no-preflight`. */
  readonly usage: string;
  readonly help: string;
  readonly repeatable?: boolean;
  /** The variable that is read when the flag is absent. */
  readonly env?: string;
}

export interface FlagGroup {
  readonly title: string;
  readonly flags: readonly Flag[];
}
