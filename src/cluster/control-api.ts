import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import { setTimeout as delay } from 'node:timers/promises';
import type { Notifier } from '../core/finding.js';
import type { Plan } from '../core/plan.js';
import type { Summary } from '../core/summary.js';
import { printable } from '../io/text.js';
import { readInteger } from '../io/values.js';
import type { Coordinator } from './coordinator.js';
import { listFiles, readChunk, writeChunk } from './file-copy.js';
import {
  type CoordinatorTask,
  type Status,
  serializeError,
  type TaskEvent,
  type TaskResult,
} from './protocol.js';
import {
  type ApiRequest,
  badMessage,
  downloadOf,
  jsonOf,
  type Routes,
  uploadOf,
} from './service.js';

const KEPT_EVENTS = 200;
const MOST_UPLOADS = 1000;
/** After a SIGTERM, so that the terminal can still fetch, within a pod's 30 s of grace. */
const LAST_CALL_MS = 15_000;

export interface ControlApiSettings {
  /** An empty folder for uploads and results. */
  readonly work: string;
  /** How long to wait, with nothing to do, for a terminal that has gone away. */
  readonly keepMs: number;
  onFinished(plan: Plan, summary: Summary): void;
}

/**
 * The coordinator's counter for the user's terminal. A task goes on whether or not anyone polls for
 * it, which is why a terminal can die and another fetch the results.
 */
export class ControlApi {
  private readonly coordinator: Coordinator;
  private readonly settings: ControlApiSettings;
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
    '/status': (message) => this.status(Number(jsonOf(message).fromEvent)),
    '/upload': (message) => this.upload(message),
    '/task': (message) => this.begin(message),
    '/plan': () => ({ plan: this.plan }),
    '/stop': (message) => this.stopper.abort(printable(String(jsonOf(message).reason))),
    '/loss': (message) => this.noteLoss(message),
    '/result': (message) => this.readResult(message),
    '/release': () => {
      this.isReleased = true;
    },
  };

  constructor(coordinator: Coordinator, settings: ControlApiSettings) {
    this.coordinator = coordinator;
    this.settings = settings;
    this.uploadsFolder = join(settings.work, 'uploads');
  }

  /** Resolves when the terminal has all that it wants, or has stayed away too long. */
  async attend(signal: AbortSignal): Promise<void> {
    const isAbandoned = (): boolean =>
      (this.task === 0 || this.outcome !== null) &&
      performance.now() - this.lastUsedMs > this.settings.keepMs;
    while (!this.isReleased && !signal.aborted && !isAbandoned()) await delay(50);

    this.stopper.abort(signal.aborted ? `the coordinator's pod got ${signal.reason}` : undefined);
    const deadlineMs = performance.now() + LAST_CALL_MS;
    await this.working;
    const hasResults = signal.aborted && this.outcome?.kind === 'finished';
    while (hasResults && !this.isReleased && performance.now() < deadlineMs) await delay(50);
  }

  private async status(fromEvent: number): Promise<Status> {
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

  private upload(message: ApiRequest): Promise<void> {
    const { name, piece } = uploadOf(message);
    if (this.uploads.size >= MOST_UPLOADS) throw badMessage('there are too many files');
    this.uploads.add(name);
    this.lastUsedMs = performance.now();
    return writeChunk(join(this.uploadsFolder, name), piece);
  }

  private readResult(message: ApiRequest): Promise<Buffer> {
    const { file, offset } = downloadOf(message);
    return readChunk(join(this.runFolder(this.task), file.name), file, offset);
  }

  private noteLoss(message: ApiRequest): void {
    const { index, reason } = jsonOf(message);
    const { roster } = this.coordinator;
    roster.lose(readInteger('index', index, 0, roster.size - 1), String(reason));
  }

  private begin(message: ApiRequest): void {
    const { number, task } = jsonOf(message);
    if (number === this.task) return;
    if (number !== this.task + 1) throw badMessage('its task is out of turn');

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

  private tell(event: TaskEvent): void {
    this.events.push(event);
    this.nextEvent++;
    if (this.events.length > KEPT_EVENTS) this.events.shift();
  }

  private async perform(
    task: CoordinatorTask,
    folder: string,
    signal: AbortSignal,
  ): Promise<TaskResult> {
    if (task.kind === 'prepare') {
      const notifier: Notifier = {
        note: (message) => this.tell({ kind: 'note', message }),
        status: (message) => this.tell({ kind: 'status', message }),
        warn: (finding) => this.tell({ kind: 'warn', finding }),
      };
      const preparation = { notifier, signal, known: task.known };
      const options = { ...task.options, out: folder };
      const { plan, host } = await this.coordinator.prepare(options, preparation);
      return { kind: 'prepared', plan, workers: host.workers };
    }

    const summary = await this.coordinator.run({
      plan: task.plan,
      folder,
      signal,
      onProgress: (progress) => this.tell({ kind: 'progress', progress }),
    });
    this.settings.onFinished(task.plan, summary);
    return { kind: 'finished', summary };
  }
}
