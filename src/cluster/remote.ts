import { join } from 'node:path';
import { errorMessage, UserError } from '../core/errors.js';
import type { Plan } from '../core/plan.js';
import type { RunRequest } from '../core/runner.js';
import type { Summary } from '../core/summary.js';
import { printable } from '../io/text.js';
import { waitUntil } from '../io/wait.js';
import { removeUnusedFolder } from '../results/store/new-folder.js';
import { listShards } from '../results/store/run-folder.js';
import { rebuildRun } from '../run/finish.js';
import type { CoordinatorClient } from './coordinator-client.js';
import { Copier, type FileChunk, type FileEntry, isSafeName, writeChunk } from './file-copy.js';
import {
  type CoordinatorTask,
  clusterError,
  deserializeError,
  IDLE_RETRY_FOR_MS,
  type TaskEvent,
  type TaskResult,
  type TaskStatus,
} from './protocol.js';
import { readRecord, writeRecord } from './record.js';

const POLL_MS = 100;
const RUN_POLL_MS = 250;
/** Long enough to reopen a broken port-forward several times. */
const RETRY = { retryForMs: 30_000 };
const BEST_EFFORT_RETRY_MS = 3000;

export interface FollowOptions {
  readonly signal?: AbortSignal;
  onEvent(event: TaskEvent): void;
  /** Copies a run's files; false if another pass is needed. With it, an abort stops gracefully. */
  onResults?(files: readonly FileEntry[]): Promise<boolean>;
}

/** The CLI's typed client for the coordinator's `ControlApi`. */
export class RemoteCoordinator {
  /** The coordinator's folder for uploads, known after `connect`. */
  uploadsFolder = '';
  private task = 0;

  constructor(private readonly client: CoordinatorClient) {}

  /** Waits for the coordinator's first reply. */
  async connect(retryForMs: number, signal?: AbortSignal): Promise<void> {
    const status = await this.client.json<TaskStatus>('/status', { retryForMs, signal });
    this.task = status.task;
    this.uploadsFolder = status.uploadsFolder;
  }

  /** Null unless the latest task is a run. */
  async latestPlan(): Promise<Plan | null> {
    return (await this.client.json<{ plan: Plan | null }>('/plan', RETRY)).plan;
  }

  upload(name: string, chunk: FileChunk, signal?: AbortSignal): Promise<unknown> {
    return this.client.upload('/upload', name, chunk, { ...RETRY, signal });
  }

  readonly readResult = (file: FileEntry, offset: number): Promise<Buffer> =>
    this.client.download('/result', file, offset, RETRY);

  async begin(task: CoordinatorTask): Promise<void> {
    const body = { number: ++this.task, task };
    await this.client.json('/task', { body, ...RETRY });
  }

  /** Polls the latest task until it ends. Throws the task's error if it failed. */
  async follow({ signal, onEvent, onResults }: FollowOptions): Promise<TaskResult> {
    const call = onResults ? RETRY : { retryForMs: IDLE_RETRY_FOR_MS, signal };
    let fromEvent = 0;
    const poll = async (): Promise<TaskResult | null> => {
      if (signal?.aborted) {
        const reason = typeof signal.reason === 'string' ? signal.reason : 'interrupted';
        await this.client.json('/stop', { ...call, body: { reason } });
      }
      const body = { fromEvent };
      const status = await this.client.json<TaskStatus>('/status', { ...call, body });
      fromEvent = status.nextEvent;
      status.events.forEach(onEvent);

      const isCopied = (await onResults?.(status.results)) ?? true;
      if (status.outcome?.kind === 'failed') throw deserializeError(status.outcome.failure);
      return isCopied ? status.outcome : null;
    };
    return waitUntil(poll, { intervalMs: onResults ? RUN_POLL_MS : POLL_MS });
  }

  /** Forwards a pod failure from Kubernetes. If that fails, the heartbeat timeout detects it. */
  async reportLoss(index: number, reason: string): Promise<void> {
    const call = { body: { index, reason }, retryForMs: BEST_EFFORT_RETRY_MS };
    await this.client.json('/loss', call).catch(() => {});
  }

  /** Lets the pods exit. If that fails, deleting the Job ends them anyway. */
  async release(): Promise<void> {
    await this.client.json('/release', { retryForMs: BEST_EFFORT_RETRY_MS }).catch(() => {});
  }
}

export interface CollectedRun {
  readonly summary: Summary;
  /** False if the coordinator was lost before the copy ended, so it may hold more results. */
  readonly isComplete: boolean;
}

/** The summary is copied last, so a folder that has one is complete. */
function inCopyOrder(files: readonly FileEntry[]): FileEntry[] {
  const rank = ({ name }: FileEntry): number => Number(name === 'summary.json');
  return files.filter(({ name }) => isSafeName(name)).sort((a, b) => rank(a) - rank(b));
}

async function finishFromCopy(folder: string, { problem, evidence }: UserError): Promise<Summary> {
  const cause = [problem, evidence].filter(Boolean).join(' ');
  const record = await readRecord(folder);
  if (record !== null) await writeRecord(folder, { ...record, coordinator_lost: cause });
  const message = `${cause} This result is what had been fetched by then. The pods stop sending by themselves.`;
  return rebuildRun(folder, { isJoined: true, findings: [{ code: 'coordinator-lost', message }] });
}

/** Copies the coordinator's run folder as it grows, so that losing the coordinator loses little. */
export async function collectRun(
  remote: RemoteCoordinator,
  { folder, signal, onProgress }: Pick<RunRequest, 'folder' | 'signal' | 'onProgress'>,
): Promise<CollectedRun> {
  const copier = new Copier(remote.readResult, (name, chunk) =>
    writeChunk(join(folder, name), chunk).catch((error: unknown) => {
      const problem = `Cannot write to the output folder ${folder}.`;
      throw clusterError('out-not-writable', { problem, evidence: printable(errorMessage(error)) });
    }),
  );
  try {
    const outcome = await remote.follow({
      signal,
      onEvent(event) {
        if (event.kind === 'progress') onProgress?.(event.progress);
      },
      onResults: (files) => copier.copy(inCopyOrder(files)),
    });
    if (outcome.kind !== 'finished') throw new Error("The coordinator's task is not a run.");
    return { summary: outcome.summary, isComplete: true };
  } catch (error) {
    const hasShards = (await listShards(folder)).length > 0;
    if (!hasShards) await removeUnusedFolder(folder, 0);
    const isLost = error instanceof UserError && error.code === 'coordinator-lost';
    if (!hasShards || !isLost) throw error;
    return { summary: await finishFromCopy(folder, error), isComplete: false };
  }
}
