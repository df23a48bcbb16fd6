/** Gets one small request through to one model, giving up only the fields that it must. */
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

/** A reply may pass its limit by this much: some servers count an end token or a role. */
const SLACK_TOKENS = 2;
/** A reply that is allowed more tokens than this is not waited for. */
const MAX_READ_TOKENS = 16;
const MAX_RETRIES = 3;

/** A model may have nothing to say to a few random words, or spend two tokens on thinking. */
export const LONG_ANSWER_PROMPT = 'Write a long story about a journey across the sea.';
const EMPTY_RETRY_TOKENS = 256;

export interface Handshake {
  readonly turn: Turn;
  /** The probe that worked, or else the failure that tells most. */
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

/** The length of a probe's reply, in words. */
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

/** Gives up each field that a refusal names. If one names none, tries what is left in turn. */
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
    // The words may have named the output limit for its value, which the other name cannot mend.
    const isNoBetter = named === NEWER_LIMIT_FIELD && hasFailed(end.result);
    return isNoBetter ? start : end;
  }
  // An error inside a stream may be chance, and a guess that then worked would prove nothing.
  if (result.failure.kind === 'stream-error') return start;

  for (const guess of combinations(applicable)) {
    const next = await attempt(replica, target, turn, [...fallbacks, ...guess]);
    if (!hasFailed(next.result)) return next;
  }
  return start;
}

/** A server that fails some requests can still be measured, so one failure does not decide. */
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
        `A probe failed, then worked (${kind}: ${printable(message)}).`,
      );
    }
  }
  return last;
}

/** A server that does not know `max_tokens` may ignore it without a word. */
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

/** Sends one request, in whichever dialect the server takes. */
export async function negotiateDialect(
  replica: Replica,
  target: Target,
  turn: Turn,
): Promise<Handshake> {
  return negotiate(replica, target, await attempt(replica, target, turn, []));
}

/** Goes on from `negotiateDialect` until a reply holds text and keeps to its limit, if any can. */
export async function retryUntilUsable(
  replica: Replica,
  target: Target,
  agreed: Handshake,
): Promise<Handshake> {
  return retryIgnoredLimit(replica, target, await retryFailures(replica, target, agreed));
}
