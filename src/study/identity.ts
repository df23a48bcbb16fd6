import { createHash } from 'node:crypto';
import { isJsonObject, type JsonObject } from '../core/json.js';
import { withoutSecrets } from '../options/command.js';
import { flagNameOf, isGiven, keysWhere, type RunOptions } from '../options/parse.js';

export function digestOf(value: unknown): string {
  return createHash('sha256').update(JSON.stringify(value)).digest('hex');
}

/** Normalises `8`, `"8"` and `["8"]`, which config files and flags give for the same setting. */
function normalize(value: unknown): unknown {
  if (Array.isArray(value)) return value.length === 1 ? normalize(value[0]) : value.map(normalize);
  return isJsonObject(value) ? value : String(value);
}

/** The run options that identify a study, by flag name and without secrets. */
export function runIdentity(options: RunOptions): JsonObject {
  const publicOptions = withoutSecrets(options);
  const keys = keysWhere((spec) => spec.inIdentity !== false).filter((key) =>
    isGiven(publicOptions, key),
  );
  return Object.fromEntries(keys.map((key) => [flagNameOf(key), normalize(publicOptions[key])]));
}
