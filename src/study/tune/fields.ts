import { type UserError, userError } from '../../core/errors.js';
import { isJsonObject, type JsonObject } from '../../core/json.js';
import { closest, printable } from '../../io/text.js';

export function badTuneFile(problem: string, fix: string): UserError {
  return userError('bad-tune-file', { problem, fix });
}

/** The value is never shown, since it may hold a key. */
export function readMapping(name: string, value: unknown): JsonObject {
  if (isJsonObject(value)) return value;
  throw badTuneFile(
    `${name} needs "name: value" lines under it.`,
    'Indent them, with a space after each colon. examples/tune-vllm.yaml shows a whole file.',
  );
}

/** A part of the tune file, with its keys spelled as in `known`. An unknown key is refused. */
export function readFields(name: string, value: unknown, known: readonly string[]): JsonObject {
  const folded = (key: string): string => key.toLowerCase().replace(/[-_\s]/g, '');
  const entries = Object.entries(readMapping(name, value)).map(([typed, given]) => {
    const key = known.find((candidate) => folded(candidate) === folded(typed));
    if (key !== undefined) return [key, given];
    const guess = closest(typed, known);
    throw badTuneFile(
      `${name} has no field named "${printable(typed, 60)}".`,
      guess ? `Try ${guess}` : `It takes ${known.join(', ')}.`,
    );
  });
  return Object.fromEntries(entries.filter(([, given]) => given !== null));
}
