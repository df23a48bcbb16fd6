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
import type { WorkerResult } from '../results/metrics/shard-result.js';
import { shareOf } from './schedule/shards.js';

const WORKER_URL = new URL('../../workers/load.js', import.meta.url).href;
/** How long workers get to write out and answer, once told to finish. */
const FINISH_MS = 10_000;

export type WorkerAssignment = Omit<WorkerTask, 'index' | 'workers' | 'file' | 'port' | 'slots'>;

export interface WorkerPoolListener {
  onEndings(batch: readonly number[]): void;
  onFailure(text: string): void;
  /** A worker is gone. piscina would replace it with an empty one, so the run cannot go on. */
  onLoss(message: string): void;
}

/** The piscina pool, with one long task and one port for each worker. */
export class WorkerPool {
  readonly size: number;
  readonly slots = new Int32Array(new SharedArrayBuffer(4));
  /** Known once the workers are ready. If any fell back, it is that one's. */
  timestamps: WorkerTimestamps = { timestamps: 'kernel', timestampsFallback: null };
  listener: WorkerPoolListener | null = null;
  private readonly pool: Piscina;
  private readonly ports: MessagePort[] = [];
  private readonly results: Promise<WorkerResult | null>[] = [];
  private readonly answers = { ready: 0, connected: 0 };
  private trouble: UserError | null = null;
  private onChange = (): void => {};

  /** Starts the threads, which load their code while the caller goes on. */
  constructor(size: number) {
    this.size = size;
    this.pool = new Piscina({
      filename: WORKER_URL,
      name: 'load',
      minThreads: size,
      maxThreads: size,
      concurrentTasksPerWorker: 1,
      // The default freezes a worker's event loop between tasks.
      atomics: 'disabled',
      recordTiming: false,
      // Sends wait out a collection: this makes them about 2 ms long, in place of 10.
      resourceLimits: { maxYoungGenerationSizeMb: 6 },
    });
    this.pool.on('error', (error) => this.lose(error));
  }

  /** Resolves when every worker has built its first bodies. */
  prepare(assignment: WorkerAssignment, fileOf: (index: number) => string): Promise<void> {
    for (let index = 0; index < this.size; index++) {
      const { port1, port2: port } = new MessageChannel();
      port1.on('message', (message: FromWorker) => this.hear(message));
      this.ports.push(port1);

      const task = {
        ...assignment,
        index,
        workers: this.size,
        file: fileOf(index),
        port,
        slots: this.slots,
      };
      const result = this.pool.run(task satisfies WorkerTask, { transferList: [port] });
      this.results.push(result.catch((error: unknown) => this.lose(error)));
    }
    return this.everyone('ready');
  }

  preconnect(total: number, withinMs: number): Promise<void> {
    this.answers.connected = 0;
    for (let index = 0; index < this.size; index++) {
      const requests = shareOf(total, { index, count: this.size });
      this.tell(index, { kind: 'preconnect', requests, withinMs });
    }
    return this.everyone('connected');
  }

  tell(index: number, message: ToWorker): void {
    this.ports[index]?.postMessage(message);
  }

  tellAll(message: ToWorker): void {
    for (const port of this.ports) port.postMessage(message);
  }

  /** Takes what has been posted, without waiting for a turn of the event loop. */
  private poll(): void {
    for (const port of this.ports) {
      for (let got = receiveMessageOnPort(port); got; got = receiveMessageOnPort(port)) {
        this.hear(got.message);
      }
    }
  }

  /** Stops by message, as an abort would kill a thread with its histograms. Null is a lost worker. */
  async finish(): Promise<(WorkerResult | null)[]> {
    this.tellAll({ kind: 'finish' });
    let timer: NodeJS.Timeout | undefined;
    const late = new Promise<null>((resolve) => {
      timer = setTimeout(
        () => resolve(this.lose(new Error('it did not finish in time'))),
        FINISH_MS,
      );
    });
    const results = await Promise.all(this.results.map((result) => Promise.race([result, late])));
    clearTimeout(timer);
    this.poll();
    return results;
  }

  async destroy(): Promise<void> {
    this.listener = null;
    for (const port of this.ports) port.close();
    await this.pool.destroy();
  }

  private everyone(answer: 'ready' | 'connected'): Promise<void> {
    return new Promise((resolve, reject) => {
      this.onChange = () => {
        if (this.trouble !== null) reject(this.trouble);
        else if (this.answers[answer] >= this.size) resolve();
      };
      this.onChange();
    });
  }

  private hear(message: FromWorker): void {
    if (Array.isArray(message)) {
      this.listener?.onEndings(message);
    } else if (message.kind === 'failure') {
      this.listener?.onFailure(message.text);
    } else if (message.kind === 'refused') {
      this.trouble ??= new UserError(message.code, message.explanation, message.exitCode);
    } else {
      if (message.kind === 'ready' && message.timestamps === 'user') {
        this.timestamps = { timestamps: 'user', timestampsFallback: message.timestampsFallback };
      }
      this.answers[message.kind]++;
      this.onChange();
    }
  }

  private lose(error: unknown): null {
    this.poll();
    const problem = `A worker thread ended early: ${printable(errorMessage(error))}.`;
    this.trouble ??= userError('worker-lost', { problem }, EXIT.failed);
    this.listener?.onLoss(problem);
    this.onChange();
    return null;
  }
}
