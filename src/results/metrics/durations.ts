import type { RequestRecord, TpotObstacle } from '../../core/record.js';
import type { Metric } from '../../core/summary.js';

/** Every metric but `itl`, whose samples are not requests. */
export type RequestMetric = Exclude<Metric, 'itl'>;

function between(fromUs: number | null, toUs: number | null): number | null {
  return fromUs === null || toUs === null ? null : Math.max(0, toUs - fromUs);
}

/** Why the request has no TPOT although it has several token events, or null. */
export function tpotObstacle({ tpotBasis, outputSource }: RequestRecord): TpotObstacle | null {
  if (tpotBasis === 'uncounted' && outputSource === 'tokenizer') return null;
  return typeof tpotBasis === 'string' ? tpotBasis : null;
}

/** Null for a single event, however many tokens it holds: there is no interval to divide. */
export function timePerOutputToken(record: RequestRecord): number | null {
  const { firstUs, lastUs, events, outputTokens, tpotBasis } = record;
  if (tpotObstacle(record) !== null) return null;
  if (tpotBasis && typeof tpotBasis === 'object') {
    const { spanUs, tokens, gaps } = tpotBasis;
    return gaps > 0 && tokens > 0 ? spanUs / tokens : null;
  }

  const spanUs = between(firstUs, lastUs);
  if (spanUs === null || events < 2 || outputTokens === null || outputTokens < 2) return null;
  return spanUs / (outputTokens - 1);
}

/** A reply of one token for each choice has no TPOT, and so cannot miss a limit on it. */
export function isSingleToken(record: RequestRecord): boolean {
  return record.outputTokens === (record.choices ?? 1) && tpotObstacle(record) === null;
}

/** The tokens that a request's events held, without any that the server counted and kept back. */
export function tokensInEvents(record: RequestRecord): number {
  const { events, outputTokens, tpotBasis } = record;
  if (tpotObstacle(record) !== null) return events;
  if (tpotBasis && typeof tpotBasis === 'object') {
    return tpotBasis.gaps > 0 ? (events * tpotBasis.tokens) / tpotBasis.gaps : events;
  }
  return Math.max(0, (outputTokens ?? 0) - (events === 1 ? (record.reasoningTokens ?? 0) : 0));
}

/** For each event, the index of the one before it in the same choice, or -1. A gap spans the two. */
export function precedingEvents(choices: readonly number[]): number[] {
  const latest = new Map<number, number>();
  return choices.map((choice, event) => {
    const preceding = latest.get(choice) ?? -1;
    latest.set(choice, event);
    return preceding;
  });
}

/** The definition of each metric, in microseconds. Null is not measured. */
export function durationsOf(record: RequestRecord): Record<RequestMetric, number | null> {
  const { dueUs, clearedUs, sentUs, connectUs, firstUs, lastUs, answerUs = null } = record;
  return {
    ttft: between(sentUs, firstUs),
    e2e: between(sentUs, lastUs),
    ttft_from_due: between(dueUs, firstUs),
    e2e_from_due: between(dueUs, lastUs),
    ttfa: between(sentUs, answerUs),
    ttfa_from_due: between(dueUs, answerUs),
    tpot: timePerOutputToken(record),
    cap_wait: between(dueUs, clearedUs),
    connect: sentUs === null ? null : connectUs,
    send_lag: between(clearedUs + connectUs, sentUs),
  };
}
