import type { BatchTask } from './batch.js';
import type { ServerReport } from './record.js';
import type { MediaPart, Turn } from './turn.js';

/**
 * How a reply's bytes are cut into frames.
 * - `sse`: the data of one server-sent event. A reply that starts with `{` or `[` is read as `json`.
 * - `ndjson`: one line, ended by LF or NUL.
 * - `json`: the whole body, unstreamed.
 * - `text`: the bytes of one read, cut at a character boundary.
 * - `grpc`: one length-prefixed message, over HTTP/2.
 */
export type Framing = 'sse' | 'ndjson' | 'json' | 'text' | 'grpc';

/** What a request may hold besides text. `tools` is definitions, calls and results. */
export type ContentKind = 'tools' | MediaPart['kind'];

export interface WireRequest {
  /** POST unless given. */
  readonly method?: string;
  /** The route, with any query. It is joined to the base of `--url`. */
  readonly path: string;
  /** `content-type` is JSON unless given here. The user's `--header` wins. */
  readonly headers?: Readonly<Record<string, string>>;
  /** For `grpc`, one message without its length prefix. */
  readonly body?: string | Uint8Array;
}

/** Receives the decoded content of one reply. loadgen's own has every optional member. */
export interface ReplySink {
  /** The request that this reply answers. */
  readonly turn: Turn;
  /** The name of the current server-sent event, or the empty string. */
  readonly event: string;
  /** The back end's own state for this reply, such as the text seen so far. Starts undefined. */
  state: unknown;
  /** New reply text. Empty text is ignored, and one frame is at most one token event. */
  text(piece: string): void;
  /** Reasoning or tool-call text: timed like reply text, but no part of it. */
  aside(piece: string, kind?: 'reasoning'): void;
  /** Starts a tool call: its name is timed as `aside` text, and such text after it is its arguments. */
  toolCall?(name: string): void;
  /**
   * The frame stands for a token even if it has no text, as with a special token. With `isMarker`
   * it may be a bare role or finish chunk instead, and counts only if the server's count needs it.
   */
  token?(isMarker?: boolean): void;
  /** The server has withheld reasoning, or sent a summary in its place. */
  hiddenReasoning?(): void;
  /** What follows in this frame belongs to this one of several choices. The default is 0. */
  choice?(index: number): void;
  /** The server's counts so far. Each replaces the last; null or undefined leaves it as it was. */
  usage(
    inputTokens?: number | null,
    outputTokens?: number | null,
    cachedTokens?: number | null,
    /** The part of `outputTokens` that is reasoning. */
    reasoningTokens?: number | null,
  ): void;
  /** The server's own timings and draft counts. Each that is given replaces the last. */
  serverReport?(report: ServerReport): void;
  /** Why generation stopped, such as `length`. It completes the reply; `abort` and the like fail it. */
  finish(reason: string): void;
  /** The protocol's end marker. It also marks the reply as complete. */
  end(): void;
  /**
   * Completes the reply to a batch of `sent` texts. It fails unless `count`, the number of vectors
   * or scores that it held, is `expected`, which by default is `sent`.
   */
  results?(count: number, sent: number, expected?: number): void;
  /** An error that the server reported inside the reply, with the server's message. */
  fail(message: string): void;
}

/** A wire format. It never opens a socket or reads a clock, so every back end is timed alike. */
export interface Backend {
  readonly framing: Framing;
  /** True when a stream that closes without `finish` or `end` was cut short. */
  readonly marksEnd?: boolean;
  /** False when the reply arrives in one piece although it is framed, as in a unary gRPC call. */
  readonly streams?: boolean;
  /** False when a good reply holds no text, as with embeddings. It must then call `end` or `results`. */
  readonly generates?: boolean;
  /** Makes each turn a batch, whose messages have the roles `query` and `document`. */
  readonly task?: BatchTask;
  /** The columns of the dataset that `encode` reads from `Turn.columns`. */
  readonly columns?: readonly string[];
  /** What `encode` sends besides text. Without `tools`, it is given them as plain messages. */
  readonly carries?: readonly ContentKind[];
  /** True when `decode` depends on the frame alone. Events that differ only in text then skip it. */
  readonly stateless?: boolean;
  /** With `stateless`: JSON fields that `decode` never reads, in which such events may differ too. */
  readonly ignoredFields?: readonly string[];
  /** Values of its own, such as a fixed key, that are removed from everything printed or stored. */
  readonly secrets?: readonly string[];
  /** The headers that carry `--api-key`. A bearer token unless given. */
  authorize?(apiKey: string): Readonly<Record<string, string>>;
  encode(turn: Turn): WireRequest;
  /**
   * Decodes one complete frame. Throwing fails this request alone, as `bad-frame`.
   * The frame's memory is reused after the call.
   */
  decode(frame: Buffer, reply: ReplySink): void;
}
