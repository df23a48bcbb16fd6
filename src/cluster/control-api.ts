import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import type { Notifier } from '../core/finding.js';
import type { Plan } from '../core/plan.js';
import type { Progress } from '../core/runner.js';
import type { Summary } from '../core/summary.js';
import { printable } from '../io/text.js';
import { readInteger } from '../io/values.js';
import { waitUntil } from '../io/wait.js';
import type { Coordinator } from './coordinator.js';
import { listFiles, readChunk, writeChunk } from './file-copy.js';
import {
  type CoordinatorTask,
  serializeError,
  type TaskEvent,
  type TaskResult,
  type TaskStatus,
} from './protocol.js';
import { type ApiRequest, badMessage, type Routes } from './service.js';

const MAX_EVENTS = 200;
const MAX_UPLOADS = 1000;
const POLL_MS = 50;
/** How long the CLI can still fetch results after a SIGTERM. A pod's grace period is 30 s. */
const SHUTDOWN_GRACE_MS = 15_000;

export interface ControlApiSettings {
  /** An empty folder for uploads and results. */
  readonly work: string;
  /** How long to stay idle, waiting for a CLI that has disconnected. */
  readonly keepMs: number;
  onFinished(plan: Plan, summary: Summary): void;
}

/**
 * The HTTP API that the CLI uses to start runs and fetch results. A task continues whether or not
 * anyone polls it, so another CLI can fetch the results if the first one dies.
 */
export class ControlApi {
  private readonly uploadsFolder: string;
  private readonly uploads = new Set<string>();
  private task = 0;
  private plan: Plan | null = null;
  private working: Promise<void> = Promise.resolve();
  private stopper = new AbortController();
  private outcome: TaskResult | null = null;
  private events: TaskEvent[] = [];
  private nextEvent = 0;
  private lastUsedMs = performance.now();
  private isReleased = false;

  readonly routes: Routes = {
    '/status': (request) => this.status(Number(request.json().fromEvent)),
    '/upload': (request) => this.upload(request),
    '/task': (request) => this.begin(request),
    '/plan': () => ({ plan: this.plan }),
    '/stop': (request) => this.stopper.abort(printable(String(request.json().reason))),
    '/loss': (request) => this.recordLoss(request),
    '/result': (request) => this.readResult(request),
    '/release': () => {
      this.isReleased = true;
    },
  };

  constructor(
    private readonly coordinator: Coordinator,
    private readonly settings: ControlApiSettings,
  ) {
    this.uploadsFolder = join(settings.work, 'uploads');
  }

  /** Resolves when the CLI releases the coordinator, after `keepMs` of idleness, or on a signal. */
  async waitForRelease(signal: AbortSignal): Promise<void> {
    const isAbandoned = (): boolean =>
      (this.task === 0 || this.outcome !== null) &&
      performance.now() - this.lastUsedMs > this.settings.keepMs;
    const shouldExit = (): boolean => this.isReleased || signal.aborted || isAbandoned();
    await waitUntil(shouldExit, { intervalMs: POLL_MS });

    this.stopper.abort(signal.aborted ? `the coordinator's pod got ${signal.reason}` : undefined);
    const deadlineMs = performance.now() + SHUTDOWN_GRACE_MS;
    await this.working;
    if (!signal.aborted || this.outcome?.kind !== 'finished') return;
    const timeoutMs = deadlineMs - performance.now();
    await waitUntil(() => this.isReleased, { intervalMs: POLL_MS, timeoutMs });
  }

  private async status(fromEvent: number): Promise<TaskStatus> {
    this.lastUsedMs = performance.now();
    // The outcome is read before the files are listed, so that a final listing is complete.
    const { task, outcome, nextEvent, uploadsFolder } = this;
    const events = this.events.slice(Math.max(0, this.events.length - (nextEvent - fromEvent)));
    const folder = this.coordinator.startedFolder;
    const results = folder === this.runFolder(task) ? await listFiles(folder) : [];
    return { task, events, nextEvent, outcome, results, uploadsFolder };
  }

  private runFolder(task: number): string {
    return join(this.settings.work, `run-${task}`);
  }

  private upload(request: ApiRequest): Promise<void> {
    const { name, chunk } = request.upload();
    if (this.uploads.size >= MAX_UPLOADS) throw badMessage('there are too many files');
    this.uploads.add(name);
    this.lastUsedMs = performance.now();
    return writeChunk(join(this.uploadsFolder, name), chunk);
  }

  private readResult(request: ApiRequest): Promise<Buffer> {
    const { file, offset } = request.download();
    return readChunk(join(this.runFolder(this.task), file.name), file, offset);
  }

  private recordLoss(request: ApiRequest): void {
    const { index, reason } = request.json();
    const { membership } = this.coordinator;
    membership.markLost(readInteger('index', index, 0, membership.size - 1), String(reason));
  }

  private begin(request: ApiRequest): void {
    const { number, task } = request.json();
    if (number === this.task) return;
    if (number !== this.task + 1) throw badMessage('its task number is out of sequence');

    const given = task as CoordinatorTask;
    const earlier = this.task++;
    this.plan = given.kind === 'run' ? given.plan : null;
    const stopper = new AbortController();
    this.stopper.abort();
    this.stopper = stopper;
    this.outcome = null;
    this.events = [];
    this.working = this.working
      .then(() => rm(this.runFolder(earlier), { recursive: true, force: true }))
      .then(() => this.perform(given, this.runFolder(earlier + 1), stopper.signal))
      .catch((error: unknown): TaskResult => ({ kind: 'failed', failure: serializeError(error) }))
      .then((outcome) => {
        if (this.stopper === stopper) this.outcome = outcome;
        this.lastUsedMs = performance.now();
      });
  }

  private emit(event: TaskEvent): void {
    this.events.push(event);
    this.nextEvent++;
    if (this.events.length > MAX_EVENTS) this.events.shift();
  }

  private async perform(
    task: CoordinatorTask,
    folder: string,
    signal: AbortSignal,
  ): Promise<TaskResult> {
    if (task.kind === 'prepare') {
      const notifier: Notifier = {
        note: (message) => this.emit({ kind: 'note', message }),
        status: (message) => this.emit({ kind: 'status', message }),
        warn: (finding) => this.emit({ kind: 'warn', finding }),
      };
      const preparation = { notifier, signal, known: task.known, reading: task.reading };
      const options = { ...task.options, out: folder };
      const { plan, host } = await this.coordinator.prepare(options, preparation);
      return { kind: 'prepared', plan, workers: host.workers };
    }

    const onProgress = (progress: Progress): void => this.emit({ kind: 'progress', progress });
    const summary = await this.coordinator.run({ plan: task.plan, folder, signal, onProgress });
    this.settings.onFinished(task.plan, summary);
    return { kind: 'finished', summary };
  }
}
