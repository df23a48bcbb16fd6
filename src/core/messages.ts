/** What the main thread and a worker say to each other. Per-request messages are bare numbers. */
import type { MessagePort } from 'node:worker_threads';
import type { Explanation } from './errors.js';
import type { Plan, Secrets, Shard } from './plan.js';

export interface WorkerTask {
  readonly plan: Plan;
  readonly secrets: Secrets;
  readonly shard: Shard;
  readonly index: number;
  readonly workers: number;
  /** The file that this worker appends its blocks to. */
  readonly file: string;
  readonly port: MessagePort;
  /** A shared word that a worker bumps after it posts, to wake the scheduler from a timed wait. */
  readonly bell: Int32Array;
}

/** Offsets within each request of a batch to send. Instants are from the run's start. */
export const FIRE = {
  conversation: 0,
  turn: 1,
  turns: 2,
  dueUs: 3,
  clearedUs: 4,
  size: 5,
} as const;

/** Offsets within each request of a batch that has ended. What was not measured is NaN. */
export const DONE = {
  conversation: 0,
  turn: 1,
  turns: 2,
  /** An index into `OUTCOMES`. */
  outcome: 3,
  endUs: 4,
  thinkUs: 5,
  outputTokens: 6,
  dueToSentUs: 7,
  ttftUs: 8,
  e2eUs: 9,
  tpotUs: 10,
  size: 11,
} as const;

export const OUTCOMES = ['succeeded', 'failed', 'cancelled'] as const;

export type ToWorker =
  | number[]
  | { readonly kind: 'warm'; readonly requests: number }
  | { readonly kind: 'start'; readonly zeroUs: number }
  /** Cancel what is open, write everything out and end the task. */
  | { readonly kind: 'finish' };

export type FromWorker =
  | number[]
  | { readonly kind: 'ready' }
  | { readonly kind: 'warmed' }
  | { readonly kind: 'failure'; readonly text: string }
  /** A `UserError` before the load, which would lose its class on the way. */
  | {
      readonly kind: 'refused';
      readonly code: string;
      readonly explanation: Explanation;
      readonly exitCode: number;
    };
