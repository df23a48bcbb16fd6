import type { KvCache } from './kv-cache.js';
import type { Prompt } from './prompt.js';

/** One request, as a replica sees it. */
export interface SimRequest {
  readonly prompt: Prompt;
  readonly outputTokens: number;
  readonly arrivalUs: number;
  /** Called once, when it leaves the queue. */
  begin(startUs: number, cachedTokens: number): void;
  /** Called `outputTokens` times, unless the job is cancelled. */
  emitToken(): void;
}

/**
 * Decides when tokens appear. Each time is computed from earlier scheduled times, never from when
 * a timer actually fired, so timer lateness cannot accumulate or lower the capacity.
 */
export interface SimReplica {
  readonly cache: KvCache;
  readonly running: number;
  readonly waiting: number;
  readonly preemptions: number;
  /** Returns a function that cancels the job, and does nothing once it has ended. */
  submit(job: SimRequest): () => void;
}
