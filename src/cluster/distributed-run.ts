import { nowUs } from '../core/clock.js';
import type { Stop } from '../core/run-data.js';
import type { Progress, RunRequest } from '../core/runner.js';
import { formatMs } from '../io/text.js';
import { waitUntil } from '../io/wait.js';
import type { Membership } from './membership.js';
import { combineProgress, mergeProgress, withoutRecent } from './progress.js';
import { clusterError, deserializeError, type Heartbeat, type Timing } from './protocol.js';
import { clockRecord, type PodRecord } from './record.js';

const POLL_MS = 25;
const REPORT_US = 500_000;
/** Time between announcing the start and the start, for pods to sync clocks and connect. */
const LEAD_US = 1_500_000;
/** The start is announced only if every pod has sent a heartbeat this recently. */
const FRESH_US = 1_000_000;
/** How long a responsive pod may take to stop and upload its results. */
const STOP_TIMEOUT_US = 120_000_000;

/** The coordinator's side of one run: the start barrier, then the monitoring of the pods. */
export class DistributedRun {
  /** The pods that send load in this run. */
  readonly indexes: readonly number[];
  startUs: number | null = null;
  stop: Stop | null = null;
  private readonly progress = new Map<number, Progress>();
  private readonly dropouts = new Map<number, string>();
  private stoppedUs = Number.POSITIVE_INFINITY;

  constructor(
    readonly number: number,
    shards: number,
    private readonly membership: Membership,
    private readonly timing: Timing,
  ) {
    this.indexes = membership.indexes.slice(0, shards);
  }

  recordHeartbeat({ index, run, progress }: Heartbeat): void {
    if (run !== this.number || progress === null) return;
    this.progress.set(index, mergeProgress(this.progress.get(index) ?? null, progress));
  }

  /** Stops every pod at its next heartbeat. The first cause is kept. */
  halt(stop: Stop): void {
    this.stop ??= stop;
    this.stoppedUs = Math.min(this.stoppedUs, nowUs());
  }

  /** Sets the start time once every pod is ready. If it throws, no load has been sent. */
  async waitForReady(signal?: AbortSignal): Promise<void> {
    let unready: number[] = [];
    const areReady = (): boolean => {
      signal?.throwIfAborted();
      for (const index of this.indexes) this.throwIfFailed(index);
      unready = this.indexes.filter(
        (index) => !this.heartbeatOf(index)?.isReady || this.silenceUs(index) > FRESH_US,
      );
      return unready.length === 0;
    };
    const polling = { intervalMs: POLL_MS, timeoutMs: this.timing.startTimeoutMs };
    if (!(await waitUntil(areReady, polling))) throw this.startTimeoutError(unready);
    this.startUs = nowUs() + LEAD_US;
  }

  /** Reports progress until each pod has uploaded its shard or is lost. */
  async waitForShards({ signal, onProgress }: RunRequest): Promise<void> {
    let listeningSinceUs = nowUs();
    let reportedUs = nowUs();
    let polledUs = nowUs();
    const haveEnded = (): boolean => {
      // Time in which this process was blocked does not count as the pods' silence.
      if (nowUs() - polledUs > FRESH_US) listeningSinceUs = nowUs();
      if (signal?.aborted) {
        const why = typeof signal.reason === 'string' ? ` (${signal.reason})` : '';
        this.halt({ cause: 'interrupted', message: `The run was stopped${why}.` });
      }
      const running = this.indexes.filter((index) => this.checkRunning(index, listeningSinceUs));
      if (running.length === 0) return true;

      if (nowUs() - reportedUs >= REPORT_US && this.progress.size > 0) {
        reportedUs = nowUs();
        onProgress?.(combineProgress([...this.progress.values()]));
        for (const [index, last] of this.progress) this.progress.set(index, withoutRecent(last));
      }
      polledUs = nowUs();
      return false;
    };
    await waitUntil(haveEnded, { intervalMs: POLL_MS });
  }

  podRecords(): PodRecord[] {
    return this.indexes.map((index) => {
      const heartbeat = this.heartbeatOf(index);
      const dropout = this.dropouts.get(index);
      return {
        shard: index,
        name: heartbeat?.name ?? null,
        node: heartbeat?.node ?? null,
        clock: heartbeat?.clock ? clockRecord(heartbeat.clock) : null,
        lost: dropout === undefined ? null : (this.membership.lossOf(index) ?? dropout),
        requests: heartbeat?.ending?.requests ?? null,
        cap_wait_ms: heartbeat?.ending?.capWaitMs ?? null,
      };
    });
  }

  private heartbeatOf(index: number): Heartbeat | null {
    const heartbeat = this.membership.member(index)?.heartbeat;
    return heartbeat?.run === this.number ? heartbeat : null;
  }

  private silenceUs(index: number): number {
    return nowUs() - (this.membership.member(index)?.receivedUs ?? 0);
  }

  private throwIfFailed(index: number): void {
    const title = this.membership.title(index);
    const failure = this.heartbeatOf(index)?.ending?.failure;
    if (failure) throw deserializeError({ ...failure, problem: `${title}: ${failure.problem}` });
    const loss = this.membership.lossOf(index);
    if (loss === null) return;
    throw clusterError('pod-not-started', {
      problem: `${title} cannot run its shard, so no load was sent.`,
      evidence: [loss, this.membership.describeWrongTokens()].filter(Boolean).join('\n'),
    });
  }

  private startTimeoutError(unready: readonly number[]): Error {
    const states = unready.map((index) => {
      if (this.membership.member(index) === null) return `Pod ${index} never joined.`;
      const isSilent = this.silenceUs(index) > FRESH_US;
      return `${this.membership.title(index)} ${isSilent ? 'went silent' : 'was still preparing'}.`;
    });
    return clusterError('pod-not-started', {
      problem: `Not every pod was ready after ${formatMs(this.timing.startTimeoutMs)}, so no load was sent.`,
      evidence: [...states, this.membership.describeWrongTokens()].filter(Boolean).join('\n'),
      fix: 'If they only need longer, raise --start-timeout. A running pod that never joins may be blocked by a NetworkPolicy.',
    });
  }

  /** If this pod has ended early, also stops the others, which would send too light a load. */
  private checkRunning(index: number, listeningSinceUs: number): boolean {
    const completion = this.heartbeatOf(index)?.ending;
    if (completion?.stop) {
      const message = `It was stopped with shard ${index}: ${completion.stop.message}`;
      this.halt({ cause: completion.stop.cause, message });
    }
    if (completion?.failure && this.stop === null) this.drop(index, completion.failure.problem);
    if (completion) return false;

    const { lostAfterMs } = this.timing;
    const { membership } = this;
    const silentMs = Math.min(this.silenceUs(index), nowUs() - listeningSinceUs) / 1000;
    if (membership.lossOf(index) === null) {
      if (silentMs > lostAfterMs) {
        membership.markLost(index, `it sent no heartbeat for ${formatMs(lostAfterMs)}`);
      } else if (nowUs() - this.stoppedUs > STOP_TIMEOUT_US) {
        membership.markLost(index, 'it did not stop');
      }
    }
    const loss = this.membership.lossOf(index);
    if (loss !== null) this.drop(index, loss);
    return loss === null;
  }

  private drop(index: number, reason: string): void {
    this.dropouts.set(index, reason.replace(/\.$/, ''));
    this.halt({ cause: 'broke', message: `It was stopped because pod ${index} was lost.` });
  }
}
