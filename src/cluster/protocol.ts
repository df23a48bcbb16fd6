/**
 * What the pods of a run and the user's terminal say to the coordinator, over plain HTTP. All three
 * run one version of loadgen, so none of this is a promise to another version.
 */

import type { ErrorCode } from '../core/codes.js';
import { EXIT, type Explanation, errorMessage, UserError, userError } from '../core/errors.js';
import type { Finding } from '../core/finding.js';
import type { Plan } from '../core/plan.js';
import type { Stop } from '../core/run-data.js';
import type { Progress } from '../core/runner.js';
import type { RequestCounts, Statistics, Summary } from '../core/summary.js';
import { printable } from '../io/text.js';
import type { RunOptions } from '../options/parse.js';
import type { ClockReading } from './clock.js';
import type { FileEntry } from './file-copy.js';

/** Outside the load, a survey or a tokenizer may hold a thread for long, and silence means little. */
export const IDLE_PATIENCE_MS = 300_000;

/** What a Job's manifest tells each pod through its environment. */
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
  /** The silence, during the load, after which the other side is taken for lost. */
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

/** An error whose cause is the cluster, and not the user's input. */
export function clusterError(code: ErrorCode, explanation: Explanation): UserError {
  return userError(code, explanation, EXIT.failed);
}

export interface PodIdentity {
  /** Also its shard. The coordinator has the index after the last shard. */
  readonly index: number;
  /** Tells a pod from its replacement. */
  readonly uid: string;
  readonly name: string;
  readonly node: string | null;
}

/** How one pod's part ended. It is sent once all its files have been delivered. */
export interface ShardCompletion {
  readonly stop: Stop | null;
  /** Why it sent no load, if it sent none. */
  readonly failure: SerializedError | null;
  readonly requests: RequestCounts | null;
  readonly capWaitMs: Statistics | null;
}

export interface Heartbeat extends PodIdentity {
  /** The number of the run that the other fields are about; 0 before the first. */
  readonly run: number;
  readonly isReady: boolean;
  /** What is new since the last heartbeat. */
  readonly progress: Progress | null;
  readonly clock: ClockReading | null;
  readonly ending: ShardCompletion | null;
}

/** The answer to a heartbeat. */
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
  /** How many pods play. The others sit this run out. */
  readonly shards: number;
  /** With no server named, each pod starts a simulator of its own. */
  readonly needsSimulator: boolean;
  /** The plan's files that pods must fetch, each with its path in the plan. */
  readonly inputs: readonly (FileEntry & { readonly path: string })[];
}

export type CoordinatorTask =
  | { readonly kind: 'prepare'; readonly options: RunOptions; readonly known?: Plan }
  | { readonly kind: 'run'; readonly plan: Plan };

export type TaskEvent =
  | { readonly kind: 'note' | 'status'; readonly message: string }
  | { readonly kind: 'warn'; readonly finding: Finding }
  | { readonly kind: 'progress'; readonly progress: Progress };

export type TaskResult =
  | { readonly kind: 'prepared'; readonly plan: Plan; readonly workers: number }
  | { readonly kind: 'finished'; readonly summary: Summary }
  | { readonly kind: 'failed'; readonly failure: SerializedError };

/** What the terminal polls for. */
export interface Status {
  readonly task: number;
  /** Those from the number that was asked for, and the number to ask for next. */
  readonly events: readonly TaskEvent[];
  readonly nextEvent: number;
  readonly outcome: TaskResult | null;
  /** The files of the task's run, once its start is fixed. */
  readonly results: readonly FileEntry[];
  /** Where uploaded files lie in the coordinator's pod. */
  readonly uploadsFolder: string;
}
