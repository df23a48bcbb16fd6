import type { Dialect } from '../../core/dialect.js';
import type { Secrets, Target } from '../../core/plan.js';
import type { Turn } from '../../core/turn.js';
import { probeTurn, wireText } from './probe-turn.js';

/** One way to give up a field that not every server takes. */
export interface FieldFallback {
  /** The field as a refusal names it. */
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
  note: 'The server does not take stream_options, so it is left out: its streams may hold no token counts.',
};

export const NEWER_LIMIT_FIELD: FieldFallback = {
  field: /max_completion_tokens/,
  change: { maxTokensField: 'max_completion_tokens' },
  note: 'The server refuses or ignores max_tokens, so the output limit is sent as max_completion_tokens.',
};

/** In the order of their notes, and of the search: a refusal of the first is the most common. */
export const FIELD_FALLBACKS = [NO_IGNORE_EOS, NO_STREAM_USAGE, NEWER_LIMIT_FIELD] as const;

export function concede(target: Target, concessions: readonly FieldFallback[]): Target {
  const dialect: Dialect = Object.assign(
    {},
    target.dialect,
    ...concessions.map(({ change }) => change),
  );
  return { ...target, dialect };
}

/** The concessions that change the request. A field that the user set stays, so it has none. */
export async function openConcessions(
  target: Target,
  secrets: Secrets,
  turn: Turn,
): Promise<FieldFallback[]> {
  const asIs = await wireText(target, secrets, turn);
  const texts = await Promise.all(
    FIELD_FALLBACKS.map((concession) => wireText(concede(target, [concession]), secrets, turn)),
  );
  return FIELD_FALLBACKS.filter((_, at) => texts[at] !== asIs);
}

/** Servers that take `ignore_eos` and do nothing with it, which two tokens cannot show. */
const DEAF_TO_IGNORE_EOS = new Set<string | null>(['ollama', 'tgi']);

/** Drops what these kinds of server are known not to honour, so that the plan claims no more. */
export async function futileConcessions(
  target: Target,
  secrets: Secrets,
  kinds: readonly (string | null)[],
): Promise<FieldFallback[]> {
  if (!kinds.every((kind) => DEAF_TO_IGNORE_EOS.has(kind))) return [];
  const open = await openConcessions(target, secrets, probeTurn('any', 'a', 1));
  return open.filter((concession) => concession === NO_IGNORE_EOS);
}

/** The one whose field comes first in a refusal, which may go on to echo the whole request. */
export function namedConcession(
  words: string,
  open: readonly FieldFallback[],
): FieldFallback | null {
  const place = (concession: FieldFallback): number => words.search(concession.field);
  const named = open.filter((concession) => place(concession) !== -1);
  const [first] = named.sort((one, other) => place(one) - place(other));
  if (first) return first;
  const refusesOlderField = /\bmax_tokens\b/.test(words) && open.includes(NEWER_LIMIT_FIELD);
  return refusesOlderField ? NEWER_LIMIT_FIELD : null;
}

/** Every choice of one or more, the smallest first. */
export function combinations(open: readonly FieldFallback[]): FieldFallback[][] {
  const all: FieldFallback[][] = [[]];
  for (const concession of open) all.push(...all.map((set) => [...set, concession]));
  return all.slice(1).sort((one, other) => one.length - other.length);
}
