/** Messages between the main thread and a worker. Per-request messages are flat number arrays. */
import type { MessagePort } from 'node:worker_threads';
import type { Explanation } from './errors.js';
import type { Plan, Secrets, Shard } from './plan.js';
import type { HostFacts } from './run-data.js';

export interface WorkerTask {
  readonly plan: Plan;
  readonly secrets: Secrets;
  readonly shard: Shard;
  readonly index: number;
  readonly workers: number;
  /** The file that this worker appends its blocks to. */
  readonly file: string;
  readonly port: MessagePort;
  /** One shared word, which the scheduler sets to a value of `SLOTS`. */
  readonly slots: Int32Array;
}

/** How near the cap is. Workers report completions in batches until it is `full`. */
export const SLOTS = { plenty: 0, few: 1, full: 2 } as const;

/** Field offsets of a request in a batch to send. It is sent at `clearedUs` from the run's start. */
export const DISPATCH = {
  conversation: 0,
  turn: 1,
  turns: 2,
  dueUs: 3,
  clearedUs: 4,
  size: 5,
} as const;

/** Field offsets of a request in a batch of completions. Unmeasured values are NaN. */
export const COMPLETION = {
  conversation: 0,
  turn: 1,
  /** An index into `OUTCOMES`. */
  outcome: 2,
  endUs: 3,
  outputTokens: 4,
  dueToSentUs: 5,
  ttftUs: 6,
  e2eUs: 7,
  tpotUs: 8,
  /** An index into the plan's workloads. */
  workload: 9,
  size: 10,
} as const;

export const OUTCOMES = ['succeeded', 'failed', 'cancelled'] as const;

export type WorkerTimestamps = Required<Pick<HostFacts, 'timestamps' | 'timestampsFallback'>>;

export type ToWorker =
  | number[]
  | { readonly kind: 'preconnect'; readonly requests: number; readonly withinMs: number }
  | { readonly kind: 'start'; readonly zeroUs: number }
  /** Cancel what is open, write everything out and end the task. */
  | { readonly kind: 'finish' };

export type FromWorker =
  | number[]
  | ({ readonly kind: 'ready' } & WorkerTimestamps)
  | { readonly kind: 'connected' }
  | { readonly kind: 'failure'; readonly text: string }
  /** A `UserError` before the load, since structured cloning would lose its class. */
  | {
      readonly kind: 'refused';
      readonly code: string;
      readonly explanation: Explanation;
      readonly exitCode: number;
    };
