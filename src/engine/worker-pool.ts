import { MessageChannel, type MessagePort, receiveMessageOnPort } from 'node:worker_threads';
import { Piscina } from 'piscina';
import { EXIT, errorMessage, UserError, userError } from '../core/errors.js';
import type {
  FromWorker,
  ToWorker,
  WorkerTask,
  WorkerTimestamps,
} from '../core/worker-messages.js';
import { printable } from '../io/text.js';
import type { WorkerResult } from '../results/metrics/run-metrics.js';
import { shareOf } from './schedule/shards.js';

const WORKER_URL = new URL('../../workers/entry.cjs', import.meta.url).href;
/** How long workers have to flush and return their results after the `finish` message. */
const FINISH_TIMEOUT_MS = 10_000;

type WorkerAssignment = Omit<WorkerTask, 'index' | 'workers' | 'file' | 'port' | 'slots'>;

export interface WorkerPoolListener {
  onCompletions(batch: readonly number[]): void;
  onFailure(text: string): void;
  /** piscina would replace a lost worker with one that has no state, so the run must stop. */
  onWorkerLost(message: string): void;
}

/** The piscina pool, with one long task and one port for each worker. */
export class WorkerPool {
  readonly slots = new Int32Array(new SharedArrayBuffer(4));
  /** Set once the workers are ready: `user` if any of them fell back to user-space timestamps. */
  timestamps: WorkerTimestamps = { timestamps: 'kernel', timestampsFallback: null };
  listener: WorkerPoolListener | null = null;
  private readonly pool: Piscina;
  private readonly ports: MessagePort[] = [];
  private readonly results: Promise<WorkerResult | null>[] = [];
  private readonly acks = { ready: 0, connected: 0 };
  private error: UserError | null = null;
  private onChange = (): void => {};

  /** Starts the threads, which load their modules in the background. */
  constructor(readonly size: number) {
    this.pool = new Piscina({
      filename: WORKER_URL,
      name: 'load',
      minThreads: size,
      maxThreads: size,
      concurrentTasksPerWorker: 1,
      // The default freezes a worker's event loop between tasks.
      atomics: 'disabled',
      recordTiming: false,
      // Garbage collection delays sends. This limit cuts a pause from about 10 ms to 2 ms.
      resourceLimits: { maxYoungGenerationSizeMb: 6 },
    });
    this.pool.on('error', (error) => this.reportLoss(error));
  }

  /** Resolves when every worker has prefetched its first requests. */
  prepare(assignment: WorkerAssignment, fileOf: (index: number) => string): Promise<void> {
    for (let index = 0; index < this.size; index++) {
      const { port1, port2: port } = new MessageChannel();
      port1.on('message', (message: FromWorker) => this.onMessage(message));
      this.ports.push(port1);

      const worker = { index, workers: this.size, file: fileOf(index), port, slots: this.slots };
      const task: WorkerTask = { ...assignment, ...worker };
      const result = this.pool.run(task, { transferList: [port] });
      this.results.push(result.catch((error: unknown) => this.reportLoss(error)));
    }
    return this.waitForAll('ready');
  }

  preconnect(total: number, withinMs: number): Promise<void> {
    this.acks.connected = 0;
    for (let index = 0; index < this.size; index++) {
      const requests = shareOf(total, { index, count: this.size });
      this.post(index, { kind: 'preconnect', requests, withinMs });
    }
    return this.waitForAll('connected');
  }

  post(index: number, message: ToWorker): void {
    this.ports[index]?.postMessage(message);
  }

  broadcast(message: ToWorker): void {
    for (const port of this.ports) port.postMessage(message);
  }

  /** Handles pending messages without waiting for the event loop. */
  private drainPorts(): void {
    for (const port of this.ports) {
      for (let next = receiveMessageOnPort(port); next; next = receiveMessageOnPort(port)) {
        this.onMessage(next.message);
      }
    }
  }

  /** Uses a message, since an abort would lose a thread's histograms. A lost worker gives null. */
  async finish(): Promise<(WorkerResult | null)[]> {
    this.broadcast({ kind: 'finish' });
    let timer: NodeJS.Timeout | undefined;
    const timeout = new Promise<null>((resolve) => {
      timer = setTimeout(
        () => resolve(this.reportLoss(new Error('it did not finish in time'))),
        FINISH_TIMEOUT_MS,
      );
    });
    const results = await Promise.all(
      this.results.map((result) => Promise.race([result, timeout])),
    );
    clearTimeout(timer);
    this.drainPorts();
    return results;
  }

  async destroy(): Promise<void> {
    this.listener = null;
    for (const port of this.ports) port.close();
    await this.pool.destroy();
  }

  private waitForAll(ack: 'ready' | 'connected'): Promise<void> {
    return new Promise((resolve, reject) => {
      this.onChange = () => {
        if (this.error !== null) reject(this.error);
        else if (this.acks[ack] >= this.size) resolve();
      };
      this.onChange();
    });
  }

  private onMessage(message: FromWorker): void {
    if (Array.isArray(message)) {
      this.listener?.onCompletions(message);
    } else if (message.kind === 'failure') {
      this.listener?.onFailure(message.text);
    } else if (message.kind === 'refused') {
      this.error ??= new UserError(message.code, message.explanation, message.exitCode);
    } else {
      if (message.kind === 'ready' && message.timestamps === 'user') {
        this.timestamps = { timestamps: 'user', timestampsFallback: message.timestampsFallback };
      }
      this.acks[message.kind]++;
      this.onChange();
    }
  }

  private reportLoss(error: unknown): null {
    this.drainPorts();
    const problem = `A worker thread ended early: ${printable(errorMessage(error))}.`;
    this.error ??= userError('worker-lost', { problem }, EXIT.failed);
    this.listener?.onWorkerLost(problem);
    this.onChange();
    return null;
  }
}
