import { createHash } from 'node:crypto';
import { isJsonObject, type JsonObject } from '../core/json.js';
import { withoutSecrets } from '../options/command.js';
import { flagName, flagsOf, optionKey, type RunOptions } from '../options/table.js';

/** These change neither what is sent nor how it is judged, so a resumed study may alter them. */
const FREE_KEYS = [
  'out',
  'seed',
  'workers',
  'timestamps',
  'verbose',
  'wait',
  'preflight',
  'caFile',
  'insecure',
];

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
  const open = withoutSecrets(options) as JsonObject;
  const entries = flagsOf().flatMap((flag) => {
    const value = open[optionKey(flag)];
    const isUnset = value === undefined || (Array.isArray(value) && value.length === 0);
    if (isUnset || FREE_KEYS.includes(optionKey(flag))) return [];
    return [[flagName(flag).replace(/^no-/, ''), plain(value)]];
  });
  return Object.fromEntries(entries);
}
