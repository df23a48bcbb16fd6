import { readFile } from 'node:fs/promises';
import { errorCode, errorMessage, type UserError, userError } from '../../core/errors.js';
import { isJsonObject, type JsonObject, tryParseJson } from '../../core/json.js';

export function damagedFile(path: string, why: string): UserError {
  return userError('damaged-file', {
    problem: `${path} is damaged: ${why}.`,
    fix: 'Nothing was changed. Restore the file from a copy, if there is one.',
  });
}

/** Checks the version that every stored value carries. */
export function checkFormat(path: string, value: unknown, newest: number): JsonObject {
  if (!isJsonObject(value) || typeof value.format !== 'number') {
    throw damagedFile(path, 'it is not what loadgen wrote');
  }
  if (value.format <= newest) return value;
  throw userError('newer-format', {
    problem: `${path} has format ${value.format}, and this loadgen reads formats up to ${newest}.`,
    fix: 'Nothing was changed. Open it with the loadgen that wrote it, or a later one.',
  });
}

/** A stored JSON file that has every one of `fields`; null when there is no such file. */
export async function readVersioned<Stored>(
  path: string,
  newest: number,
  fields: readonly (keyof Stored & string)[],
): Promise<Stored | null> {
  let text: string;
  try {
    text = await readFile(path, 'utf8');
  } catch (error) {
    if (errorCode(error) === 'ENOENT' || errorCode(error) === 'ENOTDIR') return null;
    throw userError('unreadable-file', {
      problem: `Cannot read ${path}.`,
      evidence: errorMessage(error),
    });
  }

  const value = checkFormat(path, tryParseJson(text.replace(/^\uFEFF/, '')), newest);
  const missing = fields.find((field) => value[field] === undefined || value[field] === null);
  if (missing !== undefined) throw damagedFile(path, `it lacks "${missing}"`);
  return value as Stored;
}
