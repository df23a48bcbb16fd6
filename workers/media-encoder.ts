import { Worker } from 'node:worker_threads';
import type { MediaCounts } from '../src/core/media.js';
import type { Secrets, Target } from '../src/core/plan.js';
import type { OutgoingRequest } from '../src/core/transport.js';
import type { Turn } from '../src/core/turn.js';

export interface MediaSettings {
  readonly target: Target;
  readonly secrets: Secrets;
}

export interface MediaJob {
  /** Its media parts are not loaded yet, so it is small. */
  readonly turn: Turn;
  readonly replica: number;
}

export interface EncodedMedia {
  readonly request: OutgoingRequest;
  readonly checksum: number;
  readonly media: MediaCounts;
}

/**
 * Builds requests with media on a thread of their own, since making, reading and serializing
 * megabytes would delay a worker's sends. The worker receives each body without a copy.
 */
export class MediaEncoder {
  private readonly thread: Worker;
  /** The thread answers in order. */
  private readonly waiting: ((result: EncodedMedia | string) => void)[] = [];
  private failure: string | null = null;

  constructor(settings: MediaSettings) {
    this.thread = new Worker(new URL('./media-thread.js', import.meta.url), {
      workerData: settings,
      resourceLimits: { maxYoungGenerationSizeMb: 6 },
    });
    this.thread.on('message', (result: EncodedMedia | string) => this.waiting.shift()?.(result));
    this.thread.on('error', ({ message }) => {
      this.failure = message;
      for (const resolve of this.waiting.splice(0)) resolve(message);
    });
  }

  /** Resolves to the error's message if the request cannot be built. */
  encode(job: MediaJob): Promise<EncodedMedia | string> {
    if (this.failure !== null) return Promise.resolve(this.failure);
    this.thread.postMessage(job);
    return new Promise((resolve) => this.waiting.push(resolve));
  }

  async close(): Promise<void> {
    await this.thread.terminate();
  }
}
