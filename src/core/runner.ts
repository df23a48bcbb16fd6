import type { Plan, Secrets } from './plan.js';
import type { Summary } from './summary.js';

/** The latencies, in milliseconds, of the successes that ended since the last report. */
export interface RecentLatencies {
  readonly ttft: readonly number[];
  readonly ttft_from_due: readonly number[];
  readonly e2e: readonly number[];
  readonly e2e_from_due: readonly number[];
  readonly tpot: readonly number[];
}

/** A run so far, reported twice a second. Counts leave out the warm-up, except `open`. */
export interface Progress {
  readonly phase: 'warm-up' | 'load' | 'drain';
  /** Negative during the warm-up. */
  readonly elapsedS: number;
  readonly started: number;
  readonly open: number;
  readonly waiting: number;
  readonly succeeded: number;
  readonly failed: number;
  readonly outputTokens: number;
  readonly recent: RecentLatencies;
  /** The latest failure, as its kind and the server's message. */
  readonly lastError: string | null;
  /** The workloads that have SLOs of their own, by name. Absent without any. */
  readonly workloads?: Readonly<Record<string, WorkloadProgress>>;
}

export type WorkloadProgress = Pick<Progress, 'succeeded' | 'failed' | 'recent'>;

export interface RunRequest {
  readonly plan: Plan;
  readonly secrets: Secrets;
  /** New or empty. */
  readonly folder: string;
  /** Ends the run early, with a partial result. A reason that is text is shown in the verdict. */
  readonly signal?: AbortSignal;
  /** Called on the scheduling thread, so it must be quick. */
  readonly onProgress?: (progress: Progress) => void;
}

/** Turns a prepared plan into a run folder, on this host or on many. */
export interface Runner {
  run(request: RunRequest): Promise<Summary>;
}
