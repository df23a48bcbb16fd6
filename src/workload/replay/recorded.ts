/** A session as a file records it, in a form that depends on neither the seed nor the tokenizer. */
import type { JsonObject } from '../../core/json.js';
import type { Message } from '../../core/turn.js';

/**
 * Text that is generated. An id of 0 or more is a trace's hash id, and a negative one stands for
 * text of this session alone.
 */
type RecordedSegment = readonly [id: number, tokens: number];

/** A node in the session's tree of messages. With neither text nor segments, it stands for a reply. */
export interface RecordedMessage {
  /** The message before it in a prompt; null if it is the first. */
  readonly parent: number | null;
  readonly role: string;
  /** Its index among the texts of the session. */
  readonly stored?: number;
  readonly segments?: readonly RecordedSegment[];
  /** The tool call that a generated message makes or answers. */
  readonly callId?: string;
  /** The step that it is the reply to. */
  readonly replyTo?: number;
}

/** A pause with a lognormal distribution. Steps of one round share the draw. */
export interface RoundPause {
  readonly round: number;
  readonly medianMs: number;
  readonly sigma: number;
  readonly leastMs: number;
  readonly mostMs: number | null;
}

export interface RecordedStep {
  /** The last message of its prompt. */
  readonly last: number;
  /** The earlier steps that must end first. */
  readonly after: readonly number[];
  readonly pauseMs?: number;
  /** Added to `pauseMs`. */
  readonly roundPause?: RoundPause;
  /** Its time from the session's start, in the unit of the file's times. */
  readonly at?: number;
  readonly outputTokens?: number;
  /** The texts that the model wrote, whose length is asked for if `outputTokens` is absent. */
  readonly written?: readonly number[];
  readonly depth?: number;
  readonly model?: string;
  readonly body?: JsonObject;
}

export interface RecordedGraph {
  readonly messages: readonly RecordedMessage[];
  /** Each comes after those that it waits for. */
  readonly steps: readonly RecordedStep[];
  /** Whether a hash id means the same text in every session. */
  readonly sharesIds: boolean;
  /** The step whose reply is the first that the user sees; absent for the last. */
  readonly answer?: number;
}

/** The distinct texts of a session, and the graph that refers to them. */
export interface RecordedSession {
  readonly texts: readonly Message[];
  readonly graph: RecordedGraph;
}
