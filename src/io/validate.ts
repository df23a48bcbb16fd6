/**
 * Checks outside data against a valibot schema. A schema's message continues a sentence that starts
 * with the setting's path, as in "needs a list", and may give a fix on a second line.
 */
import * as v from 'valibot';
import type { ErrorCode } from '../core/codes.js';
import { type UserError, userError } from '../core/errors.js';
import { isJsonObject, type JsonObject } from '../core/json.js';
import { closest, printable } from './text.js';

/** `path` is like `server.start`, and empty for the root. */
type ToError = (path: string, fault: string, fix?: string) => UserError;

/** Returns the parsed value, or throws for the first issue. */
export function validate<Output>(
  schema: v.GenericSchema<unknown, Output>,
  value: unknown,
  toError: ToError,
): Output {
  const result = v.safeParse(schema, value, { abortEarly: true });
  if (result.success) return result.output;

  const [{ path = [], message }] = result.issues;
  const keys = path.filter(({ type }) => type !== 'array').map(({ key }) => key);
  const [fault = '', fix] = message.split('\n');
  throw toError(printable(keys.join('.'), 100), fault, fix);
}

/** The wording for a file that a user wrote. `subject` is like `tune file a.yaml`. */
export function settingsError(code: ErrorCode, subject: string, defaultFix?: string): ToError {
  return (path, fault, fix = defaultFix) => {
    const place = path === '' ? `The ${subject}` : `In the ${subject}, ${path}`;
    return userError(code, { problem: `${place} ${fault}.`, fix });
  };
}

export function suggest(typed: string, known: readonly string[]): string {
  const guess = closest(typed, known);
  return guess ? `Try ${guess}` : `Use one of: ${known.join(', ')}.`;
}

/** Unlike `v.object` and `v.record`, this refuses a list. */
export const MAPPING = v.custom<JsonObject>(
  isJsonObject,
  'needs "name: value" lines\nIndent nested ones, and put a space after each colon.',
);

/** Text, a number or a boolean. */
export function scalar(message: string) {
  return v.custom<string | number | boolean>((value) => typeof value !== 'object', message);
}

/** A spelling of a key that an earlier spelling has already given, such as `A-B` after `a-b`. */
function repeatedKey(mapping: JsonObject, key: v.GenericSchema<string>): string | undefined {
  const seen = new Set<unknown>();
  return Object.keys(mapping).find((typed) => {
    const { output } = v.safeParse(key, typed);
    const isRepeated = seen.has(output);
    seen.add(output);
    return isRepeated;
  });
}

/** Goes through a Map, because `v.record` silently drops keys such as `constructor`. */
export function mappingOf<Value>(
  key: v.GenericSchema<string>,
  value: v.GenericSchema<unknown, Value>,
) {
  return v.pipe(
    MAPPING,
    v.check(
      (mapping) => repeatedKey(mapping, key) === undefined,
      ({ input }) => `gives "${printable(repeatedKey(input, key) ?? '', 60)}" twice\nKeep one.`,
    ),
    v.transform((mapping) => new Map<string, unknown>(Object.entries(mapping))),
    v.map(key, value),
    v.transform((map) => Object.fromEntries(map)),
  );
}

/**
 * A mapping with fixed keys, which are compared after `fold`. A null value counts as absent.
 * Unknown keys are reported before missing ones, since a typo causes both.
 */
export function fields<Entries extends v.ObjectEntries>(
  entries: Entries,
  fold = (key: string) => key,
) {
  const known = Object.keys(entries);
  const key = v.pipe(
    v.string(),
    v.transform((typed) => known.find((name) => fold(name) === fold(typed)) ?? typed),
    v.picklist(known, ({ input }) => `is not a known key\n${suggest(String(input), known)}`),
  );
  const withoutNulls = (mapping: JsonObject): unknown =>
    Object.fromEntries(Object.entries(mapping).filter(([, value]) => value !== null));
  return v.pipe(
    mappingOf(key, v.unknown()),
    v.transform(withoutNulls),
    v.object(entries, 'is missing'),
  );
}
