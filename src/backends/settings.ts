import type { Dialect } from '../core/dialect.js';
import { isJsonObject, type JsonObject, mergeJson } from '../core/json.js';
import type { Secrets, Target } from '../core/plan.js';
import type { Turn } from '../core/turn.js';

/** What a back end is built from. */
export interface BackendSettings {
  /** False with `--no-stream`. */
  readonly stream: boolean;
  readonly dialect: Dialect;
  /** The route that `--url` ends in, else null. */
  readonly route: string | null;
  /** `--extra-body`. */
  readonly extraBody: JsonObject;
}

export function backendSettings(target: Target, secrets: Secrets): BackendSettings {
  const extraBody = mergeJson(target.extraBody, secrets.body);
  return {
    // The reply must be read as it was asked for, whichever flag did the asking.
    stream: extraBody.stream === undefined ? target.stream : extraBody.stream === true,
    dialect: { ...target.dialect, ignoreEos: target.ignoreEos ?? target.dialect.ignoreEos },
    route: target.endpoints[0]?.route ?? null,
    extraBody,
  };
}

/** Like `mergeJson`, but a null removes its field. Nulls inside a new value are the user's data. */
function overlay(base: JsonObject, top: JsonObject): JsonObject {
  const changes = Object.entries(top);
  if (changes.length === 0) return base;
  const fields = new Map(Object.entries(base));
  for (const [key, value] of changes) {
    const under = fields.get(key);
    if (value === null) fields.delete(key);
    else
      fields.set(key, isJsonObject(under) && isJsonObject(value) ? overlay(under, value) : value);
  }
  return Object.fromEntries(fields);
}

/** A back end's own fields, under those of the request and then those of `--extra-body`. */
export function withUserFields(
  fields: JsonObject,
  turn: Turn,
  settings: BackendSettings,
): JsonObject {
  return overlay(turn.body ? overlay(fields, turn.body) : fields, settings.extraBody);
}

/** The text of a JSON body. A field whose value is undefined is left out. */
export function jsonBody(fields: JsonObject, turn: Turn, settings: BackendSettings): string {
  return JSON.stringify(withUserFields(fields, turn, settings));
}
