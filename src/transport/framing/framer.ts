export interface FrameSink {
  /** One whole frame, valid only during the call. `event` is its SSE name, or empty. */
  onFrame(bytes: Buffer, start: number, end: number, event: string): void;
}

/** Splits one reply's bytes into frames, regardless of read boundaries. */
export interface Framer {
  /** True when the reply is one body, so that its parts have no separate arrival times. */
  readonly isWhole: boolean;
  /** The first line that was not of this framing, as evidence for an empty reply. */
  readonly stray: string | null;
  /** True when no partial frame is buffered. A framer that omits this is pushed every byte. */
  readonly isBetweenFrames?: boolean;
  /** Notifies the framer that complete frames were consumed without being pushed. */
  skipFrames?(): void;
  /** Throws a `TransportError` when a frame exceeds its size limit. */
  push(bytes: Buffer, start: number, end: number): void;
  /** Emits any frame that the end of the body completes. */
  end(): void;
}
