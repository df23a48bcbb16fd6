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
  hasStarted: boolean;
  hasEnded: boolean;
  toPrefill: number;
  emitted: number;
}

/** Tokens written per timer callback, so that the timer can yield for socket reads in between. */
const TOKENS_PER_CALLBACK = 16;

/** Continuous batching with chunked prefill, and preemption by recomputing, as in vLLM. */
export class BatchingReplica implements SimReplica, TimerEntry {
  /** When the current step ends, or the last one ended. */
  dueUs = 0;
  preemptions = 0;
  private readonly queue = new LinkedList<Sequence>();
  private readonly batch = new LinkedList<Sequence>();
  private isStepping = false;

  /** The current step: the sequences that emit a token at its end, and how many already have. */
  private readonly emitting: Sequence[] = [];
  private delivered = 0;
  private tokenBudget = 0;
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
      hasStarted: false,
      hasEnded: false,
      toPrefill: 0,
      emitted: 0,
      previous: null,
      next: null,
    };
    this.queue.push(sequence);
    if (!this.isStepping) this.startStep();
    return () => this.end(sequence);
  }

  fire(): void {
    const until = Math.min(this.delivered + TOKENS_PER_CALLBACK, this.emitting.length);
    while (this.delivered < until) {
      const sequence = this.emitting[this.delivered++];
      if (sequence === undefined || sequence.hasEnded) continue;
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
    this.tokenBudget = stepTokens;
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
    for (
      let sequence = this.batch.first;
      sequence && this.tokenBudget > 0;
      sequence = sequence.next
    ) {
      if (sequence.toPrefill > 0) {
        this.prefill(sequence);
      } else {
        if (!this.makeRoom(sequence)) return;
        this.tokenBudget--;
        this.emitting.push(sequence);
      }
    }
  }

  /** Preempts the newest requests until this one fits, or is itself preempted. */
  private makeRoom(sequence: Sequence): boolean {
    while (sequence.lease && this.batch.last) {
      if (this.cache.grow(sequence.lease, sequence.emitted)) return true;
      const newest = this.batch.last;
      this.remove(newest);
      this.queue.unshift(newest);
      this.preemptions++;
    }
    return false;
  }

  private admitWaiting(startUs: number): void {
    while (this.batch.size < this.timing.maxBatch && this.tokenBudget > 0) {
      const sequence = this.queue.first;
      if (sequence === null || sequence.job.arrivalUs > startUs) return;
      const { job, emitted } = sequence;
      const lease = this.cache.claim(job.prompt, emitted);
      if (lease === null) return;

      this.queue.remove(sequence);
      this.batch.push(sequence);
      sequence.lease = lease;
      sequence.toPrefill = job.prompt.tokens + emitted - lease.cachedTokens;
      if (!sequence.hasStarted) job.begin(startUs, lease.cachedTokens);
      sequence.hasStarted = true;
      this.prefill(sequence);
    }
  }

  private prefill(sequence: Sequence): void {
    const tokens = Math.min(sequence.toPrefill, this.tokenBudget);
    sequence.toPrefill -= tokens;
    this.tokenBudget -= tokens;
    this.prefillTokens += tokens;
    if (sequence.toPrefill === 0) this.emitting.push(sequence);
  }

  private end(sequence: Sequence): void {
    if (!sequence.hasEnded) this.remove(sequence);
    sequence.hasEnded = true;
  }

  private remove(sequence: Sequence): void {
    if (sequence.lease === null) {
      this.queue.remove(sequence);
      return;
    }
    this.batch.remove(sequence);
    this.cache.release(sequence.lease, sequence.emitted);
    sequence.lease = null;
  }
}
