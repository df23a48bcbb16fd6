import { isJsonObject, type JsonObject } from './json.js';
import { isTranscription } from './media.js';
import type { Target } from './plan.js';

export const LIMIT_FIELDS = /^(max_(completion_|new_|output_)?tokens|num_predict|n_predict)$/;
const MIN_TOKENS_FIELDS = /^min_(new_)?tokens$/;
const THINKING_BUDGET_FIELD = /^budget_tokens$/;
/** OpenAI refuses a lower limit on its Responses route. */
const MIN_RESPONSES_TOKENS = 16;

/** Back ends whose protocol cannot ask for a fixed length. */
export const WITHOUT_IGNORE_EOS = /^(anthropic|ollama|tgi)$|\.(ya?ml|json)$/i;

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
export function userOutputLimit({
  backend,
  extraBody,
}: Pick<Target, 'backend' | 'extraBody'>): number | null {
  const given = findNumber(extraBody, LIMIT_FIELDS);
  if (given !== null) return given >= 1 ? given : Number.POSITIVE_INFINITY;
  if (isTranscription({ backend })) return Number.POSITIVE_INFINITY;
  const hasOtherField = backend === 'openai-chat' && extraBody.max_completion_tokens !== null;
  return extraBody.max_tokens === null && !hasOtherField ? Number.POSITIVE_INFINITY : null;
}

/** A probe's output limit: `wanted`, adjusted for the back end's minimum and for `--extra-body`. */
export function probeLimit(target: Target, wanted: number): number {
  const least = target.backend === 'openai-responses' ? MIN_RESPONSES_TOKENS : 1;
  const userMin = findNumber(target.extraBody, MIN_TOKENS_FIELDS) ?? 0;
  // Anthropic wants an output limit above the thinking budget.
  const budget = findNumber(target.extraBody, THINKING_BUDGET_FIELD) ?? 0;
  const userLimit = userOutputLimit(target);
  if (userLimit !== null) return Math.min(userLimit, Number.MAX_SAFE_INTEGER);
  return Math.max(wanted, least, userMin, budget + 1);
}

/** Whether these body fields, at any depth, keep a reply from ending. */
export function forcesLength(fields: JsonObject): boolean {
  return Object.entries(fields).some(([name, value]) =>
    isJsonObject(value)
      ? forcesLength(value)
      : Boolean(value) && (name === 'ignore_eos' || MIN_TOKENS_FIELDS.test(name)),
  );
}

/** Whether the run's replies are made to go on after the model would stop. */
export function isLengthForced({ backend, ignoreEos, dialect, extraBody }: Target): boolean {
  if (forcesLength(extraBody)) return true;
  if ('ignore_eos' in extraBody || WITHOUT_IGNORE_EOS.test(backend)) return false;
  return ignoreEos ?? (dialect.ignoreEos && backend !== 'openai-responses');
}

/** The body fields without those that set a reply's length. A null removes a field, and stays. */
export function withoutLengthFields(fields: JsonObject): JsonObject {
  const setsLength = (name: string): boolean =>
    name === 'ignore_eos' || MIN_TOKENS_FIELDS.test(name) || LIMIT_FIELDS.test(name);
  return Object.fromEntries(
    Object.entries(fields)
      .filter(([name, value]) => value === null || !setsLength(name))
      .map(([name, value]) => [name, isJsonObject(value) ? withoutLengthFields(value) : value]),
  );
}
