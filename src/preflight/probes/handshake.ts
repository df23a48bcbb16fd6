/** Gets one small request accepted by one model, with as few field fallbacks as possible. */
import type { Target } from '../../core/plan.js';
import type { ProbeResult } from '../../core/probe.js';
import type { Turn } from '../../core/turn.js';
import { counted, printable } from '../../io/text.js';
import type { Replica } from '../replica.js';
import {
  type FailedProbe,
  hasFailed,
  isModelError,
  isRefusal,
  isTooLong,
  isTransient,
  missingFields,
} from './failure.js';
import {
  applicableFallbacks,
  combinations,
  type FieldFallback,
  fallbackNamedIn,
  NEWER_LIMIT_FIELD,
  withFallbacks,
} from './field-fallbacks.js';
import { probeLimit, probeTurn } from './probe-turn.js';

/** A reply may exceed its limit by this much: some servers count an end token or a role. */
const SLACK_TOKENS = 2;
/** A probe with a higher output limit than this is cancelled at its first token. */
const MAX_READ_TOKENS = 16;
const MAX_RETRIES = 3;

/**
 * For the retry of an empty reply: random words may get no answer, or reasoning may use up the
 * tokens.
 */
export const LONG_ANSWER_PROMPT = 'Write a long story about a journey across the sea.';
const EMPTY_RETRY_TOKENS = 256;

export interface Handshake {
  readonly turn: Turn;
  /** The successful probe, or else the most informative failure. */
  readonly result: ProbeResult;
  readonly fallbacks: readonly FieldFallback[];
}

/** Whether a probe with this output limit is read to its end, where the server's counts are. */
export function isReadToEnd(outputTokens: number): boolean {
  return outputTokens <= MAX_READ_TOKENS;
}

export function exceedsLimit(result: ProbeResult, limit: number): boolean {
  return (result.outputTokens ?? result.events) > limit + SLACK_TOKENS;
}

export function isOverrun({ turn, result }: Handshake): boolean {
  return exceedsLimit(result, turn.outputTokens);
}

/** Describes the length of a probe's reply, such as `at least 12 tokens`. */
export function outputLength({ outputTokens, events, outcome }: ProbeResult): string {
  const length =
    outputTokens === null ? counted(events, 'token event') : counted(outputTokens, 'token');
  return outcome === 'cancelled' ? `at least ${length}` : length;
}

async function attempt(
  replica: Replica,
  target: Target,
  turn: Turn,
  fallbacks: readonly FieldFallback[],
): Promise<Handshake> {
  const stopAfterEvents = isReadToEnd(turn.outputTokens) ? turn.outputTokens + 10 : 1;
  const result = await replica.probe(withFallbacks(target, fallbacks), turn, { stopAfterEvents });
  return { turn, result, fallbacks };
}

function mayBeDialect(result: FailedProbe): boolean {
  const isExplained =
    isTooLong(result) || isModelError(result) || missingFields(result.responseBody).length > 0;
  return isRefusal(result) && !isExplained;
}

/** Applies the fallback for each field that an error names. If it names none, tries each subset. */
async function negotiate(replica: Replica, target: Target, start: Handshake): Promise<Handshake> {
  const { turn, result, fallbacks } = start;
  if (!hasFailed(result) || !mayBeDialect(result)) return start;

  const applicable = await applicableFallbacks(
    withFallbacks(target, fallbacks),
    replica.secrets,
    turn,
  );
  const named = fallbackNamedIn(result.failure.message, applicable);
  if (named) {
    const next = await attempt(replica, target, turn, [...fallbacks, named]);
    const end = await negotiate(replica, target, next);
    // The error may have been about the limit's value, which renaming the field cannot fix.
    const isNoBetter = named === NEWER_LIMIT_FIELD && hasFailed(end.result);
    return isNoBetter ? start : end;
  }
  // A mid-stream error may be transient, so a guess that then succeeded would prove nothing.
  if (result.failure.kind === 'stream-error') return start;

  for (const guess of combinations(applicable)) {
    const next = await attempt(replica, target, turn, [...fallbacks, ...guess]);
    if (!hasFailed(next.result)) return next;
  }
  return start;
}

/**
 * Retries empty replies and transient failures: a server that sometimes fails is still measurable.
 */
async function retryFailures(
  replica: Replica,
  target: Target,
  start: Handshake,
): Promise<Handshake> {
  let last = start;
  for (let repeat = 0; repeat < MAX_RETRIES && hasFailed(last.result); repeat++) {
    const { result, fallbacks } = last;
    const isEmpty = result.failure.kind === 'empty';
    if (!isEmpty && !isTransient(result)) break;

    const outputTokens = Math.min(replica.plan.workload.outputTokens, EMPTY_RETRY_TOKENS);
    const longerTurn = probeTurn(
      last.turn.model,
      LONG_ANSWER_PROMPT,
      probeLimit(target, outputTokens),
    );
    const next = await attempt(replica, target, isEmpty ? longerTurn : last.turn, fallbacks);
    last = await negotiate(replica, target, next);
    if (!isEmpty && !hasFailed(last.result)) {
      const { kind, message } = result.failure;
      replica.settings.notifier.status(
        `A probe failed, then succeeded on retry (${kind}: ${printable(message)}).`,
      );
    }
  }
  return last;
}

/** A server that does not support `max_tokens` may ignore it silently, so try the newer field. */
async function retryIgnoredLimit(
  replica: Replica,
  target: Target,
  start: Handshake,
): Promise<Handshake> {
  const { turn, result, fallbacks } = start;
  if (hasFailed(result) || !isOverrun(start)) return start;

  const applicable = await applicableFallbacks(
    withFallbacks(target, fallbacks),
    replica.secrets,
    turn,
  );
  if (!applicable.includes(NEWER_LIMIT_FIELD)) return start;
  const next = await attempt(replica, target, turn, [...fallbacks, NEWER_LIMIT_FIELD]);
  return hasFailed(next.result) || isOverrun(next) ? start : next;
}

/** Sends one request, applying fallbacks until the server accepts it. */
export async function negotiateDialect(
  replica: Replica,
  target: Target,
  turn: Turn,
): Promise<Handshake> {
  return negotiate(replica, target, await attempt(replica, target, turn, []));
}

/** Retries, where that can help, until a reply has text and respects its output limit. */
export async function retryUntilUsable(
  replica: Replica,
  target: Target,
  agreed: Handshake,
): Promise<Handshake> {
  return retryIgnoredLimit(replica, target, await retryFailures(replica, target, agreed));
}
