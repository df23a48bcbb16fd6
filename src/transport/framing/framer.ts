export interface FrameSink {
  /** One whole frame, valid only during the call. `event` is its SSE name, or empty. */
  onFrame(bytes: Buffer, start: number, end: number, event: string): void;
}

/** Cuts one reply's bytes into frames, wherever the network has cut them. */
export interface Framer {
  /** True when the reply came as one body, so that nothing in it has a time of its own. */
  readonly isWhole: boolean;
  /** The first line that was not of this framing, as evidence for an empty reply. */
  readonly stray: string | null;
  /** True when nothing of a frame is held. A framer that leaves it out gets every byte. */
  readonly isBetweenFrames?: boolean;
  /** Says that whole frames were taken from the stream without being pushed. */
  skipFrames?(): void;
  /** Throws a `TransportError` when a frame passes its limit. */
  push(bytes: Buffer, start: number, end: number): void;
  /** Emits what the body's end completes. */
  end(): void;
}
