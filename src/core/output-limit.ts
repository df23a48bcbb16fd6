import { isJsonObject, type JsonObject } from './json.js';
import { isTranscription } from './media.js';
import type { Target } from './plan.js';

const LIMIT_FIELDS = /^(max_(completion_|new_|output_)?tokens|num_predict|n_predict)$/;

/** The first number, at any depth, whose key matches. */
export function findNumber(fields: JsonObject, names: RegExp): number | null {
  for (const [name, value] of Object.entries(fields)) {
    if (typeof value === 'number' && names.test(name)) return value;
    const inner = isJsonObject(value) ? findNumber(value, names) : null;
    if (inner !== null) return inner;
  }
  return null;
}

/**
 * The output limit in `--extra-body`, which wins over any other; else null. It is Infinity when
 * the user removed the limit, or gave one below 1, which means "none" to the servers that take it.
 */
export function userOutputLimit({ backend, extraBody }: Target): number | null {
  const given = findNumber(extraBody, LIMIT_FIELDS);
  if (given !== null) return given >= 1 ? given : Number.POSITIVE_INFINITY;
  if (isTranscription({ backend })) return Number.POSITIVE_INFINITY;
  const hasOtherField = backend === 'openai-chat' && extraBody.max_completion_tokens !== null;
  return extraBody.max_tokens === null && !hasOtherField ? Number.POSITIVE_INFINITY : null;
}
