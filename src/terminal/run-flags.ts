import type { Command } from 'commander';
import type { JsonObject } from '../core/json.js';
import { type Flag, type OptionSpec, optionKey } from '../io/flags.js';
import { readSwitch } from '../io/values.js';
import { readConfigFile } from '../options/config-file.js';
import { RUN_FLAG_GROUPS, RUN_FLAGS, type RunOptions } from '../options/parse.js';
import { addFlags } from './add-flags.js';

const CONFIG: Flag = {
  usage: '--config <file>',
  help: 'read any of these flags from YAML or JSON',
};
export const JSON_FLAG = {
  usage: '--json',
  help: 'print only the result as JSON on stdout',
  parse: readSwitch,
  default: false,
} as const satisfies OptionSpec;

/** For the commands that print a stored run. A run has its own `--verbose`. */
export const VERBOSE_FLAG = {
  usage: '-v, --verbose',
  help: "show every row of the summary, including loadgen's own delays",
  parse: readSwitch,
  default: false,
} as const satisfies OptionSpec;

export function isVerbose({ verbose }: { readonly verbose?: unknown }): boolean {
  return readSwitch('--verbose', verbose ?? false);
}

/** The flags given on the command line, by option key. */
export function typedFlags(command: Command): JsonObject {
  const given = Object.entries(command.opts()).filter(
    ([key]) => command.getOptionValueSource(key) === 'cli',
  );
  return Object.fromEntries(given);
}

/** Fills in unset options from `LOADGEN_URL` and `OPENAI_API_KEY`. */
export function withEnvironment(options: RunOptions): RunOptions {
  const fromEnvironment = RUN_FLAGS.flatMap((flag) => {
    const value = flag.env && process.env[flag.env]?.trim();
    const isOverruled = optionKey(flag) === 'url' && options.simulate === true;
    return value && !isOverruled ? [[optionKey(flag), value]] : [];
  });
  return { ...Object.fromEntries(fromEnvironment), ...options };
}

/** Precedence: the command line, then the config file, then the environment. */
export async function readRunFlags(
  command: Command,
  own: readonly Flag[],
): Promise<{ options: RunOptions; own: JsonObject }> {
  const { config, ...typed } = typedFlags(command);
  const stored =
    config === undefined ? {} : await readConfigFile(String(config), [...RUN_FLAGS, ...own]);
  const settings = Object.entries({ ...stored, ...typed });
  const runKeys = new Set(RUN_FLAGS.map(optionKey));
  return {
    options: withEnvironment(Object.fromEntries(settings.filter(([key]) => runKeys.has(key)))),
    own: Object.fromEntries(settings.filter(([key]) => !runKeys.has(key))),
  };
}

/** Adds a command's own flags, `--config` and every flag of a run, and sets its action. */
export function withRunFlags(
  command: Command,
  flags: readonly Flag[],
  action: (options: RunOptions, own: JsonObject) => Promise<void>,
): Command {
  addFlags(command, [...RUN_FLAG_GROUPS, { title: 'Options', flags: [...flags, CONFIG] }]);
  return command.action(async () => {
    const { options, own } = await readRunFlags(command, flags);
    await action(options, own);
  });
}
