/** Gets one small request through to one model, giving up only the fields that it must. */
import type { Target } from '../../core/plan.js';
import type { ProbeResult } from '../../core/probe.js';
import type { Turn } from '../../core/turn.js';
import { counted, printable } from '../../io/text.js';
import type { Replica } from '../replica.js';
import {
  combinations,
  concede,
  type FieldFallback,
  NEWER_LIMIT_FIELD,
  namedConcession,
  openConcessions,
} from './field-fallbacks.js';
import { probeLimit, probeTurn } from './probe-turn.js';
import {
  blamesModel,
  type FailedProbe,
  hasFailed,
  isRefusal,
  isTooLong,
  mayPass,
  missingFields,
} from './refusal.js';

/** A reply may pass its limit by this much: some servers count an end token or a role. */
const SLACK_TOKENS = 2;
/** A reply that is allowed more tokens than this is not waited for. */
const MOST_AWAITED_TOKENS = 16;
const MOST_REPEATS = 3;

/** A model may have nothing to say to a few random words, or spend two tokens on thinking. */
export const LONG_ANSWER_PROMPT = 'Write a long story about a journey across the sea.';
const ROOMY_TOKENS = 256;

export interface Handshake {
  readonly turn: Turn;
  /** The probe that worked, or else the failure that tells most. */
  readonly result: ProbeResult;
  readonly concessions: readonly FieldFallback[];
}

/** Whether a probe with this output limit is read to its end, where the server's counts are. */
export function isAwaited(outputTokens: number): boolean {
  return outputTokens <= MOST_AWAITED_TOKENS;
}

export function overran(result: ProbeResult, limit: number): boolean {
  return (result.outputTokens ?? result.events) > limit + SLACK_TOKENS;
}

export function isOverrun({ turn, result }: Handshake): boolean {
  return overran(result, turn.outputTokens);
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
  concessions: readonly FieldFallback[],
): Promise<Handshake> {
  const stopAfterEvents = isAwaited(turn.outputTokens) ? turn.outputTokens + 10 : 1;
  const result = await replica.probe(concede(target, concessions), turn, { stopAfterEvents });
  return { turn, result, concessions };
}

function mayBeDialect(result: FailedProbe): boolean {
  const isExplained =
    isTooLong(result) || blamesModel(result) || missingFields(result.responseBody).length > 0;
  return isRefusal(result) && !isExplained;
}

/** Gives up each field that a refusal names. If one names none, tries what is left in turn. */
async function negotiate(replica: Replica, target: Target, start: Handshake): Promise<Handshake> {
  const { turn, result, concessions } = start;
  if (!hasFailed(result) || !mayBeDialect(result)) return start;

  const open = await openConcessions(concede(target, concessions), replica.secrets, turn);
  const named = namedConcession(result.failure.message, open);
  if (named) {
    const next = await attempt(replica, target, turn, [...concessions, named]);
    const end = await negotiate(replica, target, next);
    // The words may have named the output limit for its value, which the other name cannot mend.
    const isNoBetter = named === NEWER_LIMIT_FIELD && hasFailed(end.result);
    return isNoBetter ? start : end;
  }
  // An error inside a stream may be chance, and a guess that then worked would prove nothing.
  if (result.failure.kind === 'stream-error') return start;

  for (const guess of combinations(open)) {
    const next = await attempt(replica, target, turn, [...concessions, ...guess]);
    if (!hasFailed(next.result)) return next;
  }
  return start;
}

/** A server that fails some requests can still be measured, so one failure does not decide. */
async function persist(replica: Replica, target: Target, start: Handshake): Promise<Handshake> {
  let last = start;
  for (let repeat = 0; repeat < MOST_REPEATS && hasFailed(last.result); repeat++) {
    const { result, concessions } = last;
    const isEmpty = result.failure.kind === 'empty';
    if (!isEmpty && !mayPass(result)) break;

    const outputTokens = Math.min(replica.plan.workload.outputTokens, ROOMY_TOKENS);
    const roomy = probeTurn(last.turn.model, LONG_ANSWER_PROMPT, probeLimit(target, outputTokens));
    const next = await attempt(replica, target, isEmpty ? roomy : last.turn, concessions);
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
async function enforceLimit(
  replica: Replica,
  target: Target,
  start: Handshake,
): Promise<Handshake> {
  const { turn, result, concessions } = start;
  if (hasFailed(result) || !isOverrun(start)) return start;

  const open = await openConcessions(concede(target, concessions), replica.secrets, turn);
  if (!open.includes(NEWER_LIMIT_FIELD)) return start;
  const next = await attempt(replica, target, turn, [...concessions, NEWER_LIMIT_FIELD]);
  return hasFailed(next.result) || isOverrun(next) ? start : next;
}

/** Sends one request, in whichever dialect the server takes. */
export async function agree(replica: Replica, target: Target, turn: Turn): Promise<Handshake> {
  return negotiate(replica, target, await attempt(replica, target, turn, []));
}

/** Goes on from `agree` until a reply holds text and keeps to its limit, if any can. */
export async function confirm(
  replica: Replica,
  target: Target,
  agreed: Handshake,
): Promise<Handshake> {
  return enforceLimit(replica, target, await persist(replica, target, agreed));
}
