/** Gets one small request accepted by one model, with as few field fallbacks as possible. */

import { probeLimit } from '../../core/output-limit.js';
import type { Target } from '../../core/plan.js';
import type { ProbeResult } from '../../core/probe.js';
import type { Turn } from '../../core/turn.js';
import { counted, printable } from '../../io/text.js';
import type { Replica } from '../replica.js';
import {
  type FailedProbe,
  hasFailed,
  isLimitTooLow,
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
import { probeTurn } from './probe-turn.js';

/** A reply may exceed its limit by this much: some servers count an end token or a role. */
const SLACK_TOKENS = 2;
/** A probe with a higher output limit than this is cancelled at its first token. */
const MAX_READ_TOKENS = 16;
const MAX_RETRIES = 3;
const EMPTY_RETRY_TOKENS = 256;

export const LONG_ANSWER_PROMPT = 'Write a long story about a journey across the sea.';

interface ProbeRequest {
  readonly replica: Replica;
  /** The target before `fallbacks` are applied. */
  readonly target: Target;
  readonly turn: Turn;
  readonly fallbacks: readonly FieldFallback[];
}

export interface Handshake extends ProbeRequest {
  /** The successful probe, or else the most informative failure. */
  readonly result: ProbeResult;
}

/** Whether a probe with this output limit is read to its end, where the server's counts are. */
export function isReadToEnd(outputTokens: number): boolean {
  return outputTokens <= MAX_READ_TOKENS;
}

/** The output limit applies to each choice. */
export function tokensPerChoice({ outputTokens, events, choices = 1 }: ProbeResult): number {
  return (outputTokens ?? events) / choices;
}

export function exceedsLimit(result: ProbeResult, limit: number): boolean {
  return tokensPerChoice(result) > limit + SLACK_TOKENS;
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

/** Sends the request with `added` fallbacks on top of its own. */
async function attempt(request: ProbeRequest, ...added: FieldFallback[]): Promise<Handshake> {
  const { replica, target, turn } = request;
  const fallbacks = [...request.fallbacks, ...added];
  const stopAfterEvents = isReadToEnd(turn.outputTokens) ? turn.outputTokens + 10 : 1;
  const result = await replica.probe(withFallbacks(target, fallbacks), turn, { stopAfterEvents });
  return { ...request, fallbacks, result };
}

function untriedFallbacks(request: ProbeRequest): Promise<FieldFallback[]> {
  const { replica, target, turn, fallbacks } = request;
  return applicableFallbacks(withFallbacks(target, fallbacks), replica.secrets, turn);
}

function mayBeDialect(result: FailedProbe): boolean {
  const isExplained =
    isTooLong(result) || isModelError(result) || missingFields(result.responseBody).length > 0;
  return isRefusal(result) && !isExplained;
}

/** Applies the fallback for each field that an error names. If it names none, tries each subset. */
async function negotiate(start: Handshake): Promise<Handshake> {
  const { result } = start;
  if (!hasFailed(result) || !mayBeDialect(result) || isLimitTooLow(result)) return start;

  const untried = await untriedFallbacks(start);
  const named = fallbackNamedIn(result.failure.message, untried);
  if (named) {
    const end = await negotiate(await attempt(start, named));
    // The error may have been about the limit's value, which renaming the field cannot fix.
    const isGuess = named === NEWER_LIMIT_FIELD && !named.field.test(result.failure.message);
    return isGuess && hasFailed(end.result) && !isLimitTooLow(end.result) ? start : end;
  }
  // A mid-stream error may be transient, so a guess that then succeeded would prove nothing.
  if (result.failure.kind === 'stream-error') return start;

  for (const guess of combinations(untried)) {
    const next = await attempt(start, ...guess);
    if (!hasFailed(next.result) || isLimitTooLow(next.result)) return next;
  }
  return start;
}

/** Whether a request may have failed only because a probe asks for so few tokens. */
function mayNeedMoreTokens({ result }: Handshake): boolean {
  if (!hasFailed(result)) return false;
  return isLimitTooLow(result) || (mayBeDialect(result) && result.failure.kind !== 'stream-error');
}

/** Negotiates again with a higher output limit, unless the request already has it. */
async function raiseLimit(last: Handshake, wanted: number): Promise<Handshake> {
  const outputTokens = probeLimit(last.target, wanted);
  if (outputTokens <= last.turn.outputTokens) return last;
  return negotiate(await attempt({ ...last, turn: { ...last.turn, outputTokens } }));
}

/** Retries empty replies and transient failures: a server that fails at times can be measured. */
async function retryFailures(start: Handshake): Promise<Handshake> {
  const { plan, settings } = start.replica;
  const limit = probeLimit(start.target, Math.min(plan.workload.outputTokens, EMPTY_RETRY_TOKENS));
  // A model may not answer a few random words, or may spend a short limit on hidden reasoning.
  const longerTurn = probeTurn(start.turn.model, LONG_ANSWER_PROMPT, limit);

  let last = start;
  for (let retry = 0; retry < MAX_RETRIES && hasFailed(last.result); retry++) {
    const { kind, message } = last.result.failure;
    const isEmpty = kind === 'empty';
    if (!isEmpty && !isTransient(last.result)) break;

    last = await negotiate(await attempt(isEmpty ? { ...last, turn: longerTurn } : last));
    if (!isEmpty && !hasFailed(last.result)) {
      settings.notifier.status(`A probe failed, then succeeded (${kind}: ${printable(message)}).`);
    }
  }
  const isStillEmpty = last.result.failure?.kind === 'empty';
  return isStillEmpty ? raiseLimit(last, plan.workload.outputTokens) : last;
}

/**
 * Sends one request, applying fallbacks until the server accepts it. A refusal stands only at the
 * workload's own output limit, since the run never sends a probe's.
 */
export async function negotiateDialect(
  replica: Replica,
  target: Target,
  turn: Turn,
): Promise<Handshake> {
  const own = replica.plan.workload.outputTokens;
  let last = await negotiate(await attempt({ replica, target, turn, fallbacks: [] }));
  for (const limit of [Math.min(MAX_READ_TOKENS, own), own]) {
    if (mayNeedMoreTokens(last)) last = await raiseLimit(last, limit);
  }
  return last;
}

/** Retries, where that can help, until a reply has text and respects its output limit. */
export async function retryUntilUsable(negotiated: Handshake): Promise<Handshake> {
  const retried = await retryFailures(negotiated);
  if (hasFailed(retried.result) || !isOverrun(retried)) return retried;

  // A server that does not support `max_tokens` may ignore it silently, so try the newer field.
  if (!(await untriedFallbacks(retried)).includes(NEWER_LIMIT_FIELD)) return retried;
  const next = await attempt(retried, NEWER_LIMIT_FIELD);
  return hasFailed(next.result) || isOverrun(next) ? retried : next;
}
