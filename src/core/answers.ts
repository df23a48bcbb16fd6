/** `--check-answers`: what is noted of each reply, before the load and under it. */

/**
 * - `foreign`: it holds the code of another request.
 * - `empty`: it holds only white space.
 * - `garbage`: it holds no letter or digit.
 * - `looping`: it ends by repeating itself.
 */
export const FLAWS = ['foreign', 'empty', 'garbage', 'looping'] as const;
type Flaw = (typeof FLAWS)[number];

/** An `unjudged` reply was searched for another request's code, and for nothing else. */
export type ReplyState = Flaw | 'sound' | 'unjudged';

/** The reply to a request with a known answer. */
export interface CheckRecord {
  /** Null when the request failed or was cancelled. */
  readonly state: ReplyState | null;
  /** The start of a reply that lacks its code, without secrets; else null. */
  readonly wrongText: string | null;
}

export type ReplyCounts = Record<ReplyState | 'wrong' | 'unanswered', number>;

/** The checks, and the replies to the workload's own requests. */
export interface AnswerCounts {
  readonly checks: ReplyCounts;
  readonly replies: ReplyCounts;
  /** The reply to one wrong check. */
  readonly example: string | null;
}

export interface AnswerChecks {
  /** The share of requests that a check follows. */
  readonly share: number;
  /** That of `--slo wrong_answers`, or null. */
  readonly limit: number | null;
  /** From the idle server. Null until the run is prepared. */
  readonly baseline: AnswerCounts | null;
}

export const ANSWER_SLO = 'wrong_answers';

export function isAnswerSlo({ metric }: { readonly metric: string }): boolean {
  return metric === ANSWER_SLO;
}
