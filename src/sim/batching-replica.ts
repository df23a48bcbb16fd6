import type { KvCache, Lease } from './kv-cache.js';
import { LinkedList, type ListNode } from './linked-list.js';
import type { SimReplica, SimRequest } from './replica.js';
import type { Timer, TimerEntry } from './timer.js';

export interface BatchTiming {
  readonly kind: 'batching';
  readonly maxBatch: number;
  readonly stepTokens: number;
  readonly stepUs: number;
  /** Multiplied by the cube root of the batch size. */
  readonly batchCostUs: number;
  readonly prefillCostUs: number;
}

interface Sequence extends ListNode<Sequence> {
  readonly job: SimRequest;
  /** Held while it runs; null while it waits and after it ends. */
  lease: Lease | null;
  hasBegun: boolean;
  isOver: boolean;
  toPrefill: number;
  emitted: number;
}

/** Tokens written before the timer gets a chance to let sockets be read. */
const TOKENS_PER_RING = 16;

/** Continuous batching with chunked prefill, and preemption by recomputing, in the manner of vLLM. */
export class BatchingReplica implements SimReplica, TimerEntry {
  /** When the step under way ends, or the last one ended. */
  dueUs = 0;
  preemptions = 0;
  private readonly queue = new LinkedList<Sequence>();
  private readonly batch = new LinkedList<Sequence>();
  private isStepping = false;

  /** The step under way: who gets a token at its end, how many have had it, and its work. */
  private readonly emitting: Sequence[] = [];
  private delivered = 0;
  private budget = 0;
  private prefillTokens = 0;

  constructor(
    private readonly timing: BatchTiming,
    readonly cache: KvCache,
    private readonly timer: Timer,
  ) {}

  get running(): number {
    return this.batch.size;
  }

  get waiting(): number {
    return this.queue.size;
  }

  submit(job: SimRequest): () => void {
    const sequence: Sequence = {
      job,
      lease: null,
      hasBegun: false,
      isOver: false,
      toPrefill: 0,
      emitted: 0,
      previous: null,
      next: null,
    };
    this.queue.push(sequence);
    if (!this.isStepping) this.startStep();
    return () => this.end(sequence);
  }

  ring(): void {
    const until = Math.min(this.delivered + TOKENS_PER_RING, this.emitting.length);
    while (this.delivered < until) {
      const sequence = this.emitting[this.delivered++];
      if (sequence === undefined || sequence.isOver) continue;
      sequence.job.emitToken();
      if (++sequence.emitted === sequence.job.outputTokens) this.end(sequence);
    }
    if (this.delivered < this.emitting.length) this.timer.set(this);
    else this.startStep();
  }

  private startStep(): void {
    const { stepTokens, stepUs, batchCostUs, prefillCostUs } = this.timing;
    this.emitting.length = 0;
    this.delivered = 0;
    this.budget = stepTokens;
    this.prefillTokens = 0;
    this.isStepping = this.batch.size + this.queue.size > 0;
    if (!this.isStepping) return;

    const nextArrivalUs = this.batch.size === 0 ? (this.queue.first?.job.arrivalUs ?? 0) : 0;
    const startUs = Math.max(this.dueUs, nextArrivalUs);
    const preemptionsBefore = this.preemptions;
    this.continueRunning();
    if (this.preemptions === preemptionsBefore) this.admitWaiting(startUs);

    const decodeUs = stepUs + batchCostUs * Math.cbrt(this.batch.size);
    this.dueUs = startUs + decodeUs + prefillCostUs * this.prefillTokens;
    this.timer.set(this);
  }

  private continueRunning(): void {
    for (let sequence = this.batch.first; sequence && this.budget > 0; sequence = sequence.next) {
      if (sequence.toPrefill > 0) {
        this.prefill(sequence);
      } else {
        if (!this.makeRoom(sequence)) return;
        this.budget--;
        this.emitting.push(sequence);
      }
    }
  }

  /** Sends the newest requests back to the queue until this one fits, or has gone back itself. */
  private makeRoom(sequence: Sequence): boolean {
    while (sequence.lease && this.batch.last) {
      if (this.cache.grow(sequence.lease, sequence.emitted)) return true;
      const newest = this.batch.last;
      this.leave(newest);
      this.queue.unshift(newest);
      this.preemptions++;
    }
    return false;
  }

  private admitWaiting(startUs: number): void {
    while (this.batch.size < this.timing.maxBatch && this.budget > 0) {
      const sequence = this.queue.first;
      if (sequence === null || sequence.job.arrivalUs > startUs) return;
      const { job, emitted } = sequence;
      const lease = this.cache.claim(job.prompt, emitted);
      if (lease === null) return;

      this.queue.remove(sequence);
      this.batch.push(sequence);
      sequence.lease = lease;
      sequence.toPrefill = job.prompt.tokens + emitted - lease.cachedTokens;
      if (!sequence.hasBegun) job.begin(startUs, lease.cachedTokens);
      sequence.hasBegun = true;
      this.prefill(sequence);
    }
  }

  private prefill(sequence: Sequence): void {
    const tokens = Math.min(sequence.toPrefill, this.budget);
    sequence.toPrefill -= tokens;
    this.budget -= tokens;
    this.prefillTokens += tokens;
    if (sequence.toPrefill === 0) this.emitting.push(sequence);
  }

  private end(sequence: Sequence): void {
    if (!sequence.isOver) this.leave(sequence);
    sequence.isOver = true;
  }

  private leave(sequence: Sequence): void {
    if (sequence.lease === null) {
      this.queue.remove(sequence);
      return;
    }
    this.batch.remove(sequence);
    this.cache.release(sequence.lease, sequence.emitted);
    sequence.lease = null;
  }
}
