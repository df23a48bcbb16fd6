import { listOf } from '../core/json.js';
import { REDACTED } from '../core/secrets.js';
import { endpointUrl } from '../core/url.js';
import { readSwitch } from '../io/values.js';
import { flagName, flagsOf, optionKey, type RunOptions, takesValue } from './table.js';
import { readTarget } from './target.js';

function typedText(value: unknown): string {
  if (value instanceof Date) return value.toISOString();
  return typeof value === 'object' ? JSON.stringify(value) : String(value);
}

/** The options as arguments, secrets included. */
export function optionsToArguments(options: RunOptions): string[] {
  return flagsOf().flatMap((flag) => {
    const value: unknown = options[optionKey(flag) as keyof RunOptions];
    const name = `--${flagName(flag)}`;
    if (value === undefined || value === null) return [];
    if (!takesValue(flag))
      return readSwitch(name, value) === !name.startsWith('--no-') ? [name] : [];
    return (flag.repeatable ? listOf(value) : [value]).flatMap((item) => [name, typedText(item)]);
  });
}

/** The options with every key and header value taken out, fit to print or to store. */
export function withoutSecrets(options: RunOptions): RunOptions {
  const { target } = readTarget(options);
  const isPlain = options.endpoint === undefined;
  const [first] = target.endpoints;
  return {
    ...options,
    url: target.endpoints.map((endpoint) =>
      endpointUrl(isPlain ? endpoint : { ...endpoint, route: null }),
    ),
    endpoint: isPlain ? undefined : (first?.route ?? undefined),
    // The scheme that implied this back end is not kept.
    backend: target.backend === 'triton-grpc' ? target.backend : options.backend,
    apiKey: undefined,
    header: target.headerNames.map((name) => `${name}: ${REDACTED}`),
    extraBody: options.extraBody === undefined ? undefined : target.extraBody,
    proxy: target.proxy ?? undefined,
  };
}

/** Arguments as one line that a POSIX shell reads back unchanged. */
export function shellLine(words: readonly string[]): string {
  const quote = (word: string): string =>
    /^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", `'\\''`)}'`;
  return words.map(quote).join(' ');
}
