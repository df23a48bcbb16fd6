import type { Dialect } from '../../core/dialect.js';
import type { Secrets, Target } from '../../core/plan.js';
import type { Turn } from '../../core/turn.js';
import { probeTurn, wireText } from './probe-turn.js';

/** A dialect change that drops or replaces a request field that some servers reject. */
export interface FieldFallback {
  /** Matches the field's name in an error message. */
  readonly field: RegExp;
  readonly change: Partial<Dialect>;
  readonly note: string;
}

const NO_IGNORE_EOS: FieldFallback = {
  field: /ignore_eos/,
  change: { ignoreEos: false },
  note: 'The server does not honour ignore_eos, so it is left out: replies may end before the output limit.',
};

const NO_STREAM_USAGE: FieldFallback = {
  field: /stream_options|include_usage/,
  change: { streamUsage: false },
  note: 'The server does not accept stream_options, so it is left out: its streams may hold no token counts.',
};

export const NEWER_LIMIT_FIELD: FieldFallback = {
  field: /max_completion_tokens/,
  change: { maxTokensField: 'max_completion_tokens' },
  note: 'The server refuses or ignores max_tokens, so the output limit is sent as max_completion_tokens.',
};

const TEI_TEXTS: FieldFallback = {
  field: /`texts`/,
  change: { ranksTexts: true },
  note: "The server takes TEI's form of rerank, so documents are sent as texts.",
};

/** In the order in which they are tried and reported. The first is needed most often. */
export const FIELD_FALLBACKS = [
  NO_IGNORE_EOS,
  NO_STREAM_USAGE,
  NEWER_LIMIT_FIELD,
  TEI_TEXTS,
] as const;

export function withFallbacks(target: Target, fallbacks: readonly FieldFallback[]): Target {
  const changes = fallbacks.map(({ change }) => change);
  return { ...target, dialect: Object.assign({}, target.dialect, ...changes) };
}

/** The fallbacks that would change the request. None does for a field that the user set. */
export async function applicableFallbacks(
  target: Target,
  secrets: Secrets,
  turn: Turn,
): Promise<FieldFallback[]> {
  const asIs = await wireText(target, secrets, turn);
  const texts = await Promise.all(
    FIELD_FALLBACKS.map((fallback) => wireText(withFallbacks(target, [fallback]), secrets, turn)),
  );
  return FIELD_FALLBACKS.filter((_, at) => texts[at] !== asIs);
}

/** Servers that accept `ignore_eos` but ignore it, which a two-token probe cannot detect. */
const KINDS_WITHOUT_IGNORE_EOS = new Set<string | null>(['ollama', 'tgi']);

/**
 * Fallbacks for fields that these servers ignore, so that the plan does not record them as in use.
 */
export async function ignoredFieldFallbacks(
  target: Target,
  secrets: Secrets,
  kinds: readonly (string | null)[],
): Promise<FieldFallback[]> {
  if (!kinds.every((kind) => KINDS_WITHOUT_IGNORE_EOS.has(kind))) return [];
  const applicable = await applicableFallbacks(target, secrets, probeTurn('any', 'a', 1));
  return applicable.filter((fallback) => fallback === NO_IGNORE_EOS);
}

/**
 * The fallback whose field comes first in an error message, which may also echo the whole request.
 */
export function fallbackNamedIn(message: string, among: FieldFallback[]): FieldFallback | null {
  const position = (fallback: FieldFallback): number => message.search(fallback.field);
  const named = among.filter((fallback) => position(fallback) !== -1);
  const [first] = named.sort((one, other) => position(one) - position(other));
  if (first) return first;
  const refusesOlderField = /\bmax_tokens\b/.test(message) && among.includes(NEWER_LIMIT_FIELD);
  return refusesOlderField ? NEWER_LIMIT_FIELD : null;
}

/** Every non-empty subset, smallest first. */
export function combinations(applicable: readonly FieldFallback[]): FieldFallback[][] {
  const all: FieldFallback[][] = [[]];
  for (const fallback of applicable) all.push(...all.map((set) => [...set, fallback]));
  return all.slice(1).sort((one, other) => one.length - other.length);
}
