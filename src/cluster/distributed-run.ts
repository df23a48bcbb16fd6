import { setTimeout as delay } from 'node:timers/promises';
import { nowUs } from '../core/clock.js';
import type { Stop } from '../core/run-data.js';
import type { Progress, RunRequest } from '../core/runner.js';
import { formatMs } from '../io/text.js';
import type { Membership } from './membership.js';
import { combined, superseding, withoutRecent } from './progress.js';
import { clusterError, deserializeError, type Heartbeat, type Timing } from './protocol.js';
import { clockRecord, type PodRecord } from './record.js';

const LOOK_MS = 25;
const REPORT_US = 500_000;
/** From the announcement to the start: time to hear of it, compare clocks and open connections. */
const LEAD_US = 1_500_000;
/** Every pod must have been heard this lately for the start to be announced. */
const FRESH_US = 1_000_000;
/** How long a pod that still answers may take to stop and to deliver. */
const WIND_DOWN_US = 120_000_000;

/** One run as the coordinator sees it: the start barrier, and then the watch over the pods. */
export class DistributedRun {
  readonly number: number;
  /** The pods that play in it. */
  readonly indexes: readonly number[];
  startUs: number | null = null;
  stop: Stop | null = null;
  private readonly roster: Membership;
  private readonly timing: Timing;
  private readonly progress = new Map<number, Progress>();
  private readonly dropouts = new Map<number, string>();
  private stoppedUs = Number.POSITIVE_INFINITY;

  constructor(number: number, shards: number, roster: Membership, timing: Timing) {
    this.number = number;
    this.indexes = roster.indexes.slice(0, shards);
    this.roster = roster;
    this.timing = timing;
  }

  hear({ index, run, progress }: Heartbeat): void {
    if (run !== this.number || progress === null) return;
    this.progress.set(index, superseding(this.progress.get(index) ?? null, progress));
  }

  /** Tells every pod to send no more. The first cause stands. */
  halt(stop: Stop): void {
    this.stop ??= stop;
    this.stoppedUs = Math.min(this.stoppedUs, nowUs());
  }

  /** Fixes the start once every pod is ready. If that cannot be, it throws, and nothing was sent. */
  async gather(signal?: AbortSignal): Promise<void> {
    const deadlineUs = nowUs() + this.timing.startTimeoutMs * 1000;
    for (;;) {
      signal?.throwIfAborted();
      for (const index of this.indexes) this.refuseBroken(index);
      const awaited = this.indexes.filter(
        (index) => !this.beatOf(index)?.isReady || this.silenceUs(index) > FRESH_US,
      );
      if (awaited.length === 0) break;
      if (nowUs() > deadlineUs) throw this.lateError(awaited);
      await delay(LOOK_MS);
    }
    this.startUs = nowUs() + LEAD_US;
  }

  /** Resolves when each pod has delivered its part or is lost. */
  async watch({ signal, onProgress }: RunRequest): Promise<void> {
    let awakeSinceUs = nowUs();
    let reportedUs = nowUs();
    for (;;) {
      if (signal?.aborted) {
        const why = typeof signal.reason === 'string' ? ` (${signal.reason})` : '';
        this.halt({ cause: 'interrupted', message: `The run was stopped${why}.` });
      }
      const playing = this.indexes.filter((index) => this.isPlaying(index, awakeSinceUs));
      if (playing.length === 0) return;
      if (nowUs() - reportedUs >= REPORT_US && this.progress.size > 0) {
        reportedUs = nowUs();
        onProgress?.(combined([...this.progress.values()]));
        for (const [index, told] of this.progress) this.progress.set(index, withoutRecent(told));
      }

      // The pods are not to blame for a time in which this process could not listen.
      const asleepUs = nowUs();
      await delay(LOOK_MS);
      if (nowUs() - asleepUs > FRESH_US) awakeSinceUs = nowUs();
    }
  }

  podRecords(): PodRecord[] {
    return this.indexes.map((index) => {
      const beat = this.beatOf(index);
      const dropout = this.dropouts.get(index);
      return {
        shard: index,
        name: beat?.name ?? null,
        node: beat?.node ?? null,
        clock: beat?.clock ? clockRecord(beat.clock) : null,
        lost: dropout === undefined ? null : (this.roster.lossOf(index) ?? dropout),
        requests: beat?.ending?.requests ?? null,
        cap_wait_ms: beat?.ending?.capWaitMs ?? null,
      };
    });
  }

  private beatOf(index: number): Heartbeat | null {
    const beat = this.roster.member(index)?.beat;
    return beat?.run === this.number ? beat : null;
  }

  private silenceUs(index: number): number {
    return nowUs() - (this.roster.member(index)?.heardUs ?? 0);
  }

  private refuseBroken(index: number): void {
    const title = this.roster.title(index);
    const failure = this.beatOf(index)?.ending?.failure;
    if (failure) throw deserializeError({ ...failure, problem: `${title}: ${failure.problem}` });
    const loss = this.roster.lossOf(index);
    if (loss === null) return;
    throw clusterError('pod-not-started', {
      problem: `${title} cannot play its stripe, so no load was sent.`,
      evidence: [loss, this.roster.describeWrongTokens()].filter(Boolean).join('\n'),
    });
  }

  private lateError(awaited: readonly number[]): Error {
    const states = awaited.map((index) => {
      if (this.roster.member(index) === null) return `Pod ${index} never joined.`;
      const isSilent = this.silenceUs(index) > FRESH_US;
      return `${this.roster.title(index)} ${isSilent ? 'went silent' : 'was still preparing'}.`;
    });
    return clusterError('pod-not-started', {
      problem: `Not every pod was ready after ${formatMs(this.timing.startTimeoutMs)}, so no load was sent.`,
      evidence: [...states, this.roster.describeWrongTokens()].filter(Boolean).join('\n'),
      fix: 'If they only need longer, raise --start-timeout. A running pod that never joins may be kept out by a NetworkPolicy.',
    });
  }

  /** Also stops the others when this one has ended early: they would send a lighter load. */
  private isPlaying(index: number, awakeSinceUs: number): boolean {
    const ending = this.beatOf(index)?.ending;
    if (ending?.stop) {
      const message = `It was stopped with shard ${index}: ${ending.stop.message}`;
      this.halt({ cause: ending.stop.cause, message });
    }
    if (ending?.failure && this.stop === null) this.drop(index, ending.failure.problem);
    if (ending) return false;

    const { lostAfterMs } = this.timing;
    const isSilent = Math.min(this.silenceUs(index), nowUs() - awakeSinceUs) > lostAfterMs * 1000;
    if (this.roster.lossOf(index) === null) {
      if (isSilent) this.roster.lose(index, `it sent no heartbeat for ${formatMs(lostAfterMs)}`);
      else if (nowUs() - this.stoppedUs > WIND_DOWN_US) this.roster.lose(index, 'it did not stop');
    }
    const loss = this.roster.lossOf(index);
    if (loss !== null) this.drop(index, loss);
    return loss === null;
  }

  private drop(index: number, reason: string): void {
    this.dropouts.set(index, reason.replace(/\.$/, ''));
    this.halt({ cause: 'broke', message: `It was stopped because pod ${index} was lost.` });
  }
}
