/**
 * The messages that sender pods and the CLI exchange with the coordinator over plain HTTP. All
 * three run the same loadgen version, so the protocol need not be compatible across versions.
 */

import type { ErrorCode } from '../core/codes.js';
import { EXIT, type Explanation, errorMessage, UserError, userError } from '../core/errors.js';
import type { Finding } from '../core/finding.js';
import type { Plan } from '../core/plan.js';
import type { Stop } from '../core/run-data.js';
import type { Progress } from '../core/runner.js';
import type { RequestCounts, Statistics, Summary } from '../core/summary.js';
import type { DatasetReading } from '../core/workload.js';
import { printable } from '../io/text.js';
import type { RunOptions } from '../options/parse.js';
import type { ClockReading } from './clock.js';
import type { FileEntry } from './file-copy.js';

/** Between runs, workload preparation can block a thread for minutes, so timeouts are long. */
export const IDLE_RETRY_FOR_MS = 300_000;

/** The environment variables that the Job's manifest sets in each pod. */
export const POD_VARIABLES = {
  job: 'LOADGEN_JOB',
  /** A host and a port. */
  coordinator: 'LOADGEN_COORDINATOR',
  name: 'LOADGEN_POD_NAME',
  uid: 'LOADGEN_POD_UID',
  address: 'LOADGEN_POD_IP',
  node: 'LOADGEN_NODE',
} as const;

export interface Timing {
  /** How long the pods get to start, and then to prepare each run. */
  readonly startTimeoutMs: number;
  /** How long the other side may be silent during the load before it is declared lost. */
  readonly lostAfterMs: number;
}

/** A `UserError` on the wire. */
export interface SerializedError extends Explanation {
  readonly code: string;
  readonly exitCode: number;
}

export function serializeError(error: unknown): SerializedError {
  if (!(error instanceof UserError)) {
    return { code: 'pod-failed', problem: printable(errorMessage(error)), exitCode: EXIT.failed };
  }
  const { code, problem, evidence, fix, exitCode } = error;
  return { code, problem, evidence, fix, exitCode };
}

export function deserializeError(failure: SerializedError): UserError {
  return new UserError(failure.code, failure, failure.exitCode);
}

/** An error caused by the cluster rather than by the user's input. */
export function clusterError(code: ErrorCode, explanation: Explanation): UserError {
  return userError(code, explanation, EXIT.failed);
}

export interface PodIdentity {
  /** Also its shard. The coordinator has the index after the last shard. */
  readonly index: number;
  /** Distinguishes a pod from its replacement. */
  readonly uid: string;
  readonly name: string;
  readonly node: string | null;
}

/** How one pod's shard ended. It is sent once all the shard's files have been uploaded. */
export interface ShardCompletion {
  readonly stop: Stop | null;
  /** Why it sent no load, if it sent none. */
  readonly failure: SerializedError | null;
  readonly requests: RequestCounts | null;
  readonly capWaitMs: Statistics | null;
}

export interface Heartbeat extends PodIdentity {
  /** The number of the run that the other fields describe; 0 before the first run. */
  readonly run: number;
  readonly isReady: boolean;
  /** Null if there has been no report since the last heartbeat. */
  readonly progress: Progress | null;
  readonly clock: ClockReading | null;
  readonly ending: ShardCompletion | null;
}

export interface HeartbeatReply {
  readonly run: number;
  /** On the coordinator's clock. Null until every pod is ready. */
  readonly startUs: number | null;
  readonly stop: Stop | null;
  readonly isDismissed: boolean;
}

export interface ShardAssignment {
  readonly plan: Plan;
  readonly workers: number;
  /** How many pods send load. The others are idle during this run. */
  readonly shards: number;
  /** Without a server URL, each pod starts its own simulator. */
  readonly needsSimulator: boolean;
  /** The plan's files that pods must fetch, each with its path in the plan. */
  readonly inputs: readonly (FileEntry & { readonly path: string; readonly folder?: string })[];
}

export type CoordinatorTask =
  | {
      readonly kind: 'prepare';
      readonly options: RunOptions;
      readonly known?: Plan;
      readonly reading?: DatasetReading;
    }
  | { readonly kind: 'run'; readonly plan: Plan };

export type TaskEvent =
  | { readonly kind: 'note' | 'status'; readonly message: string }
  | { readonly kind: 'warn'; readonly finding: Finding }
  | { readonly kind: 'progress'; readonly progress: Progress };

export type TaskResult =
  | { readonly kind: 'prepared'; readonly plan: Plan; readonly workers: number }
  | { readonly kind: 'finished'; readonly summary: Summary }
  | { readonly kind: 'failed'; readonly failure: SerializedError };

/** The reply to `/status`, which the CLI polls. */
export interface TaskStatus {
  readonly task: number;
  /** The events since `fromEvent`. `nextEvent` is the `fromEvent` of the next poll. */
  readonly events: readonly TaskEvent[];
  readonly nextEvent: number;
  readonly outcome: TaskResult | null;
  /** The files of the task's run, once its start time is set. */
  readonly results: readonly FileEntry[];
  /** The folder of uploaded files in the coordinator's pod. */
  readonly uploadsFolder: string;
}
