import { createHash } from 'node:crypto';
import { isJsonObject, type JsonObject } from '../core/json.js';
import { withoutSecrets } from '../options/command.js';
import type { RunOptions } from '../options/parse.js';
import { flagNameOf, isGiven, keysWhere } from '../options/parse.js';

export function digestOf(value: unknown): string {
  return createHash('sha256').update(JSON.stringify(value)).digest('hex');
}

/** Equal for `8`, `"8"` and `["8"]`, which a file and a command line give for one setting. */
function plain(value: unknown): unknown {
  if (Array.isArray(value)) return value.length === 1 ? plain(value[0]) : value.map(plain);
  return isJsonObject(value) ? value : String(value);
}

/** The run settings that make a study what it is, by flag name and without secrets. */
export function runIdentity(options: RunOptions): JsonObject {
  const open = withoutSecrets(options);
  const keys = keysWhere((spec) => spec.inIdentity !== false).filter((key) => isGiven(open, key));
  return Object.fromEntries(keys.map((key) => [flagNameOf(key), plain(open[key])]));
}
