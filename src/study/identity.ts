import { createHash } from 'node:crypto';
import { isJsonObject, type JsonObject, mapStrings, tryParseJson } from '../core/json.js';
import { separateBody, withoutUrlSecrets } from '../core/withhold.js';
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

function openBody(body: unknown): unknown {
  if (isJsonObject(body)) return separateBody(body).open;
  // A sweep joins the JSON of an axis's values.
  const values = tryParseJson(`[${body}]`);
  return Array.isArray(values) ? JSON.stringify(values.map(openBody)).slice(1, -1) : body;
}

/** Earlier releases stored text that is now withheld. This gives the identity as it is made today. */
export function upgradeIdentity(stored: JsonObject): JsonObject {
  const upgrade = (name: string, value: unknown): unknown => {
    if (name === 'extra-body') return openBody(value);
    const holdsUrls = ['url', 'endpoint', 'server-metrics'].includes(name);
    return holdsUrls ? mapStrings(value, withoutUrlSecrets) : value;
  };
  const entries = Object.entries(stored).map(([name, value]) => [name, upgrade(name, value)]);
  return Object.fromEntries(entries);
}
