/** Bounds on what a server can make the client hold. Each is far above real use. */
export const LIMITS = {
  /** One line, event or gRPC message. */
  frameBytes: 8 * 1024 * 1024,
  /** A reply that is not streamed, and the text kept of one that is. */
  bodyBytes: 32 * 1024 * 1024,
  /** What is read of an error reply. */
  errorBodyBytes: 64 * 1024,
  eventsPerReply: 1_000_000,
  /** Open requests of a run without a cap. Reaching it marks the run client-limited. */
  openRequests: 100_000,
} as const;
