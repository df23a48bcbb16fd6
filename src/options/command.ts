import { listOf } from '../core/json.js';
import { flagName, optionKey, takesValue } from '../io/flags.js';
import { readSwitch } from '../io/values.js';
import { omit, RUN_FLAGS, RUN_TABLE, type RunOptions } from './parse.js';
import { readTarget } from './target.js';
import { withoutWorkloadSecrets } from './tenants.js';

function typedText(value: unknown): string {
  if (value instanceof Date) return value.toISOString();
  return typeof value === 'object' ? JSON.stringify(value) : String(value);
}

/** The options as arguments, secrets included. */
export function optionsToArguments(options: RunOptions): string[] {
  return RUN_FLAGS.flatMap((flag) => {
    const value: unknown = options[optionKey(flag) as keyof RunOptions];
    const name = `--${flagName(flag)}`;
    if (value === undefined || value === null) return [];
    if (!takesValue(flag))
      return readSwitch(name, value) === !name.startsWith('--no-') ? [name] : [];
    return (flag.repeatable ? listOf(value) : [value]).flatMap((item) => [name, typedText(item)]);
  });
}

/** The options without keys and header values, safe to print or to store. */
export function withoutSecrets(given: RunOptions, target = readTarget(given).target): RunOptions {
  const publicParts = Object.entries(RUN_TABLE).flatMap(([key, { publicPart }]) =>
    publicPart ? [[key, publicPart(target, given)]] : [],
  );
  const open = omit(withoutWorkloadSecrets(given), (spec) => spec.secret);
  return { ...open, ...Object.fromEntries(publicParts) };
}

/** Arguments as one line that a POSIX shell reads back unchanged. */
export function shellLine(words: readonly string[]): string {
  const quote = (word: string): string =>
    /^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", `'\\''`)}'`;
  return words.map(quote).join(' ');
}
