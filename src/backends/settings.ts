import type { Dialect } from '../core/dialect.js';
import { isJsonObject, type JsonObject, mergeJson } from '../core/json.js';
import type { Secrets, Target } from '../core/plan.js';
import { revealed } from '../core/secrets.js';
import type { Turn } from '../core/turn.js';

export interface BackendSettings {
  /** False with `--no-stream`. */
  readonly stream: boolean;
  readonly dialect: Dialect;
  /** True when the user gave `--ignore-eos`, so that it is sent even where it is not the default. */
  readonly requiresIgnoreEos: boolean;
  /** The route that `--url` ends in, else null. */
  readonly route: string | null;
  /** `--extra-body`. */
  readonly extraBody: JsonObject;
}

export function backendSettings(target: Target, secrets: Secrets): BackendSettings {
  const extraBody = mergeJson(revealed(target.extraBody, secrets), secrets.body);
  return {
    // `stream` in --extra-body overrides --no-stream in the request, so the decoder follows it.
    stream: extraBody.stream === undefined ? target.stream : extraBody.stream === true,
    dialect: { ...target.dialect, ignoreEos: target.ignoreEos ?? target.dialect.ignoreEos },
    requiresIgnoreEos: target.ignoreEos === true,
    route: target.endpoints[0]?.route ?? null,
    extraBody,
  };
}

/** Like `mergeJson`, but a null removes its field. Nulls nested in a new value are kept. */
function overlay(base: JsonObject, top: JsonObject): JsonObject {
  const changes = Object.entries(top);
  if (changes.length === 0) return base;
  const fields = new Map(Object.entries(base));
  for (const [key, value] of changes) {
    const under = fields.get(key);
    const isNested = isJsonObject(under) && isJsonObject(value);
    if (value === null) fields.delete(key);
    else fields.set(key, isNested ? overlay(under, value) : value);
  }
  return Object.fromEntries(fields);
}

/** Merges the turn's fields, and then `--extra-body`, over a back end's own fields. */
export function withUserFields(
  fields: JsonObject,
  turn: Turn,
  settings: BackendSettings,
): JsonObject {
  return overlay(turn.body ? overlay(fields, turn.body) : fields, settings.extraBody);
}

/** Fields whose value is undefined are omitted. */
export function jsonBody(fields: JsonObject, turn: Turn, settings: BackendSettings): string {
  return JSON.stringify(withUserFields(fields, turn, settings));
}
