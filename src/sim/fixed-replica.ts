import { nowUs } from '../core/clock.js';
import type { KvCache } from './kv-cache.js';
import { LinkedList, type ListNode } from './linked-list.js';
import type { SimReplica, SimRequest } from './replica.js';
import type { Timer, TimerEntry } from './timer.js';

export interface FixedTiming {
  readonly kind: 'fixed';
  readonly ttftUs: number;
  readonly gapUs: number;
  /** Null for no limit. */
  readonly slots: number | null;
}

interface Stream extends ListNode<Stream>, TimerEntry {
  readonly job: SimRequest;
  state: 'waiting' | 'running' | 'over';
  dueUs: number;
  emitted: number;
}

/** Every stream keeps its own timing, whatever the load. Cache hits save no time. */
export class FixedReplica implements SimReplica {
  readonly preemptions = 0;
  running = 0;
  private readonly queue = new LinkedList<Stream>();

  constructor(
    private readonly timing: FixedTiming,
    readonly cache: KvCache,
    private readonly timer: Timer,
  ) {}

  get waiting(): number {
    return this.queue.size;
  }

  submit(job: SimRequest): () => void {
    const stream: Stream = {
      job,
      state: 'waiting',
      dueUs: job.arrivalUs,
      emitted: 0,
      previous: null,
      next: null,
      fire: () => this.advance(stream),
    };
    const { slots } = this.timing;
    if (slots === null || this.running < slots) this.start(stream, job.arrivalUs);
    else this.queue.push(stream);
    return () => this.end(stream, nowUs());
  }

  private start(stream: Stream, startUs: number): void {
    this.running++;
    stream.state = 'running';
    stream.job.begin(startUs, this.passThroughCache(stream));
    stream.dueUs = startUs + this.timing.ttftUs;
    this.timer.set(stream);
  }

  private advance(stream: Stream): void {
    if (stream.state !== 'running') return;
    stream.job.emitToken();
    if (++stream.emitted === stream.job.outputTokens) {
      this.end(stream, stream.dueUs);
    } else {
      stream.dueUs += this.timing.gapUs;
      this.timer.set(stream);
    }
  }

  private end(stream: Stream, endUs: number): void {
    const { state } = stream;
    stream.state = 'over';
    if (state === 'waiting') this.queue.remove(stream);
    if (state !== 'running') return;

    this.running--;
    this.passThroughCache(stream);
    const next = this.queue.first;
    if (next === null) return;
    this.queue.remove(next);
    this.start(next, Math.max(endUs, next.job.arrivalUs));
  }

  /** Returns the cached token count. No block stays held, so memory never limits concurrency. */
  private passThroughCache({ job, emitted }: Stream): number {
    const lease = this.cache.claim(job.prompt, 0);
    if (lease === null) return 0;
    this.cache.release(lease, emitted);
    return lease.cachedTokens;
  }
}
