import type { ReplyState } from './answers.js';
import type { MediaCounts } from './media.js';

export type Outcome = 'succeeded' | 'failed' | 'cancelled';

/** Where a token count came from. `events` counts token events, which may hold several tokens. */
export type CountSource = 'server' | 'tokenizer' | 'events';

export interface Failure {
  /**
   * `http-404` and the like; `stream-error`, `truncated`, `empty`, `bad-frame`, `too-large`,
   * `wrong-count`, `timeout`;
   * `connection-refused`, `connection-reset`, `connect-timeout`, `dns`, `tls`, `proxy`,
   * `bad-http`, `network`; and the client's own `client-descriptors`, `client-ports`, `client-error`.
   */
  readonly kind: string;
  /** The server's message, if it gave one: printable, bounded and without secrets. */
  readonly message: string;
}

/**
 * Why a reply's span and token count cannot be matched.
 * - `fewer-tokens`: the server counted fewer tokens than it sent events.
 * - `hidden-tokens`: an unknown number of its tokens are in no event.
 * - `uncounted`: events hold several tokens each, and the server gave no count.
 */
export type TpotObstacle = 'fewer-tokens' | 'hidden-tokens' | 'uncounted';

/** A span, with the tokens that were generated in it and the gaps between its events. */
export type TpotBasis =
  { readonly spanUs: number; readonly tokens: number; readonly gaps: number } | TpotObstacle;

/** What a server says of its own work on one request. Each is absent or null unless it is given. */
export interface ServerReport {
  /** Loading the model, and any wait for that. */
  readonly loadUs?: number | null;
  readonly queueUs?: number | null;
  /** From leaving the queue to the first token. */
  readonly prefillUs?: number | null;
  /** Speculative decoding: the steps that verified a draft, and the tokens drafted and accepted. */
  readonly draftSteps?: number | null;
  readonly draftTokens?: number | null;
  readonly acceptedTokens?: number | null;
}

/** The measurements of one exchange with the server. Instants are in microseconds. */
export interface Observation {
  readonly outcome: Outcome;
  readonly failure: Failure | null;
  readonly status: number | null;
  /** When it was written to an open connection; null if it never was. */
  readonly sentUs: number | null;
  /** Time spent waiting for a new connection; 0 on one that was open. */
  readonly connectUs: number;
  /** From `sentUs` until the last byte left this host. Measured only for a request with media. */
  readonly uploadUs?: number | null;
  /** The kernel's measure of its connection's TCP handshake. Older records lack these two. */
  readonly roundTripUs?: number | null;
  readonly serverReport?: ServerReport | null;
  /** The first token event; null without one, and for a reply that was not streamed. */
  readonly firstUs: number | null;
  /** The first event of reply text or a tool call, after any reasoning. Older records lack it. */
  readonly answerUs?: number | null;
  /** The last token event, or the end of a reply that was not streamed. */
  readonly lastUs: number | null;
  readonly endUs: number;
  /** The bound on the client's share of the time from `sentUs` to `firstUs`. */
  readonly firstWaitUs: number | null;
  /** Whether the kernel stamped every read; null without one. Older records lack these three. */
  readonly isKernelStamped?: boolean | null;
  /** How many streams this one's token gaps represent: 1, more under sampling, or 0 if left out. */
  readonly gapWeight?: number;
  /** Token events that shared a late read with a later one, and so have no time of their own. */
  readonly untimedEvents?: number;
  /** Token events, and the number of socket reads that delivered them. */
  readonly events: number;
  readonly reads: number;
  readonly inputTokens: number | null;
  readonly outputTokens: number | null;
  readonly cachedTokens: number | null;
  readonly finishReason: string | null;
  /** The part of `outputTokens` that the server counts as reasoning. Older records lack these four. */
  readonly reasoningTokens?: number | null;
  /** Null when `firstUs` to `lastUs` spans every output token but the first. */
  readonly tpotBasis?: TpotBasis | null;
  /** How many choices the reply held. The counts cover them all. */
  readonly choices?: number;
  /** How often it was sent again because the server closed a connection without starting it. */
  readonly resends?: number;
  /** The texts that were embedded or ranked. Null for other requests, and absent in older records. */
  readonly items?: number | null;
}

/** What the end of a request meant for its session. Times are from the session's first due time. */
export interface SessionMark {
  /** Whether it is the first of the session's requests to end. */
  readonly isFirst: boolean;
  /** Set on at most one request of a session. */
  readonly outcome: 'completed' | 'failed' | null;
  /** The input that a perfect cache holds from the session's own earlier requests. */
  readonly historyTokens: number;
  readonly durationUs: number | null;
  /** Until the first token of the reply that answers the user, if this is that reply. */
  readonly answerUs: number | null;
}

interface SentMedia extends MediaCounts {
  readonly bodyBytes: number;
}

/** One request that got a slot. Its instants are whole microseconds from the run's start. */
export interface RequestRecord extends Observation {
  readonly conversation: number;
  readonly turn: number;
  readonly model: string;
  /** The index of its endpoint. */
  readonly replica: number;
  readonly workload: string | null;
  readonly stage: string | null;
  /** Its range of input lengths. Both are null without sessions, and older records lack them. */
  readonly context?: string | null;
  readonly session?: SessionMark | null;
  readonly dueUs: number;
  readonly clearedUs: number;
  readonly inputSource: CountSource | null;
  readonly outputSource: CountSource | null;
  /** The client's count or estimate of the prompt's text. */
  readonly promptTokens: number | null;
  /** The output limit of each choice. */
  readonly askedTokens: number;
  /** Null without media. Older records lack it. */
  readonly media?: SentMedia | null;
  /** Null without `--check-answers`, or without a reply. Older records lack it. */
  readonly replyState?: ReplyState | null;
  /** The CRC-32 of the request's body. */
  readonly bodyChecksum: number;
  /** With `--record-events`: each token event's instant, or null for one that is untimed. */
  readonly eventsUs: readonly (number | null)[] | null;
  /** With `--record-events` and several choices: the choice of each token event. */
  readonly eventChoices?: readonly number[] | null;
  /** With `--record-events`, or until the tokenizer has counted it. */
  readonly text: string | null;
}
