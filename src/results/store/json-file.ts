import { readFile } from 'node:fs/promises';
import { errorCode, errorMessage, UserError, userError } from '../../core/errors.js';
import { isJsonObject, type JsonObject, tryParseJson } from '../../core/json.js';

export function damagedFile(path: string, why: string): UserError {
  return userError('damaged-file', {
    problem: `${path} is damaged: ${why}.`,
    fix: 'Nothing was changed. Restore the file from a copy, if there is one.',
  });
}

export function invalidField(path: string, field: string): UserError {
  return damagedFile(path, `its "${field}" is missing or invalid`);
}

/** For `catch`: treats a damaged file as absent. A newer or an unreadable one stays an error. */
export function ignoreDamage(error: unknown): null {
  if (error instanceof UserError && error.code === 'damaged-file') return null;
  throw error;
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

/** Reads a stored JSON file and checks its format and required `fields`. Null if it is absent. */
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

  const parsed = tryParseJson(text.replace(/^\uFEFF/, ''));
  if (parsed === undefined) throw damagedFile(path, 'it is cut short, or is not JSON');
  const value = checkFormat(path, parsed, newest);
  const missing = fields.find((field) => value[field] === undefined || value[field] === null);
  if (missing !== undefined) throw invalidField(path, missing);
  return value as Stored;
}
