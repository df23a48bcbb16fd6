import { setTimeout as delay } from 'node:timers/promises';
import type { Plan } from '../core/plan.js';
import type { CoordinatorClient } from './coordinator-client.js';
import type { FileChunk, FileEntry, ReadChunk } from './file-copy.js';
import {
  type CoordinatorTask,
  deserializeError,
  IDLE_PATIENCE_MS,
  type Status,
  type TaskEvent,
  type TaskResult,
} from './protocol.js';

const POLL_MS = 100;
const RUN_POLL_MS = 250;
/** Long enough for a broken tunnel to be opened again, more than once. */
const PATIENCE_MS = 30_000;
const PARTING_MS = 3000;

export interface Following {
  readonly signal?: AbortSignal;
  onEvent(event: TaskEvent): void;
  /** Copies a run's files, and says whether all were whole. With it, an abort stops the run in order. */
  onResults?(files: readonly FileEntry[]): Promise<boolean>;
}

/** The coordinator, as the user's terminal sees it. */
export class RemoteCoordinator {
  private readonly link: CoordinatorClient;
  private task = 0;

  constructor(link: CoordinatorClient) {
    this.link = link;
  }

  /** Waits for the coordinator's first answer, and gives the folder that uploads go to. */
  async greet(patienceMs: number, signal?: AbortSignal): Promise<string> {
    const status = await this.link.json<Status>('/status', { patienceMs, signal });
    this.task = status.task;
    return status.uploadsFolder;
  }

  /** Null unless the latest task is a run. */
  async latestPlan(): Promise<Plan | null> {
    const call = { patienceMs: PATIENCE_MS };
    return (await this.link.json<{ plan: Plan | null }>('/plan', call)).plan;
  }

  upload(name: string, piece: FileChunk, signal?: AbortSignal): Promise<unknown> {
    return this.link.upload('/upload', name, piece, { patienceMs: PATIENCE_MS, signal });
  }

  readonly readResult: ReadChunk = (file, offset) =>
    this.link.download('/result', file, offset, { patienceMs: PATIENCE_MS });

  async begin(task: CoordinatorTask): Promise<void> {
    const body = { number: ++this.task, task };
    await this.link.json('/task', { body, patienceMs: PATIENCE_MS });
  }

  /** Follows the latest task to its end, and throws its failure. */
  async follow({ signal, onEvent, onResults }: Following): Promise<TaskResult> {
    const call = onResults ? { patienceMs: PATIENCE_MS } : { patienceMs: IDLE_PATIENCE_MS, signal };
    let fromEvent = 0;
    for (;;) {
      if (signal?.aborted) {
        const reason = typeof signal.reason === 'string' ? signal.reason : 'interrupted';
        await this.link.json('/stop', { ...call, body: { reason } });
      }
      const status = await this.link.json<Status>('/status', { ...call, body: { fromEvent } });
      fromEvent = status.nextEvent;
      status.events.forEach(onEvent);

      const isWhole = (await onResults?.(status.results)) ?? true;
      if (status.outcome?.kind === 'failed') throw deserializeError(status.outcome.failure);
      if (status.outcome !== null && isWhole) return status.outcome;
      await delay(onResults ? RUN_POLL_MS : POLL_MS);
    }
  }

  /** Passes on what Kubernetes says. If that fails, the pod's silence will tell. */
  async reportLoss(index: number, reason: string): Promise<void> {
    const call = { body: { index, reason }, patienceMs: PARTING_MS };
    await this.link.json('/loss', call).catch(() => {});
  }

  /** Lets the pods exit. If that fails, deleting them does the same. */
  async release(): Promise<void> {
    await this.link.json('/release', { patienceMs: PARTING_MS }).catch(() => {});
  }
}
