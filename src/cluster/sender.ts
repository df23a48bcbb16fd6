import { nowUs } from '../core/clock.js';
import type { Stop } from '../core/run-data.js';
import { formatMs } from '../io/text.js';
import { waitUntil } from '../io/wait.js';
import type { CoordinatorClient } from './coordinator-client.js';
import {
  type Heartbeat,
  type HeartbeatReply,
  IDLE_RETRY_FOR_MS,
  serializeError,
} from './protocol.js';
import { type SenderSettings, type ShardContext, ShardRunner } from './shard-runner.js';

/** During the load, heartbeats share the thread that schedules arrivals, so they are sparser. */
const LOAD_HEARTBEAT_MS = 250;
const IDLE_HEARTBEAT_MS = 100;

/** A pod that sends load. It reports its state in heartbeats and acts on the replies. */
export class Sender {
  private readonly context: ShardContext;
  private shard: ShardRunner | null = null;
  private running: Promise<void> = Promise.resolve();
  /** The send time of the last answered heartbeat. Its reply may be read late, after a freeze. */
  private answeredUs: number | null = null;

  constructor(
    private readonly client: CoordinatorClient,
    private readonly settings: SenderSettings,
  ) {
    this.context = { client, settings, fetched: new Map(), veto: () => this.veto() };
  }

  /** Resolves when the pod is dismissed, or after a signal once its shard is uploaded. */
  async serve(signal: AbortSignal): Promise<void> {
    const intervalMs = (): number => (this.isUnderLoad ? LOAD_HEARTBEAT_MS : IDLE_HEARTBEAT_MS);
    try {
      await waitUntil(() => this.exchangeHeartbeat(signal), { intervalMs });
    } catch (error) {
      this.shard?.halt({ cause: 'broke', message: serializeError(error).problem });
      throw error;
    } finally {
      this.shard?.halt({ cause: 'interrupted', message: 'The coordinator ended the run.' });
      await this.running;
    }
  }

  /** Returns true when the pod should exit. */
  private async exchangeHeartbeat(signal: AbortSignal): Promise<boolean> {
    if (signal.aborted) {
      this.shard?.halt({ cause: 'broke', message: `Its pod was told to end (${signal.reason}).` });
    }
    const body = this.heartbeat();
    const sentUs = nowUs();
    const reply = await this.client.json<HeartbeatReply>('/heartbeat', {
      body,
      retryForMs: this.retryForMs(signal),
      signal: this.isUnderLoad || signal.aborted ? undefined : signal,
    });
    this.answeredUs = sentUs;
    if (reply.isDismissed || (signal.aborted && (body.run === 0 || body.ending))) return true;
    this.handleReply(reply);
    return false;
  }

  private get isUnderLoad(): boolean {
    return this.shard !== null && this.shard.startUs !== null && this.shard.completion === null;
  }

  private retryForMs(signal: AbortSignal): number {
    const { lostAfterMs, startTimeoutMs } = this.settings;
    if (this.answeredUs === null) return signal.aborted ? 0 : startTimeoutMs;
    const mayStartSoon = this.shard?.isReady && this.shard.completion === null;
    const isCutOff = this.shard?.completion?.failure?.code === 'coordinator-lost';
    return mayStartSoon || isCutOff || signal.aborted ? lostAfterMs : IDLE_RETRY_FOR_MS;
  }

  /** Checked before each request, so that a pod resuming from a freeze sends no backlog. */
  private veto(): Stop | null {
    const { lostAfterMs } = this.settings;
    if (nowUs() - (this.answeredUs ?? 0) <= lostAfterMs * 1000) return null;
    const message = `It had no reply from the coordinator for ${formatMs(lostAfterMs)}, and stopped sending.`;
    return { cause: 'broke', message };
  }

  private heartbeat(): Heartbeat {
    const { shard } = this;
    return {
      ...this.settings.identity,
      run: shard?.run ?? 0,
      isReady: shard?.isReady ?? false,
      progress: shard?.takeProgress() ?? null,
      clock: shard?.clock ?? null,
      ending: shard?.completion ?? null,
    };
  }

  private handleReply(reply: HeartbeatReply): void {
    const { shard } = this;
    if (reply.run === shard?.run) {
      shard.handleReply(reply);
    } else if (shard !== null && shard.completion === null) {
      shard.halt({ cause: 'broke', message: 'The coordinator went on to another run.' });
    } else if (reply.run > 0 && reply.stop === null) {
      this.shard = new ShardRunner(reply.run, this.context);
      this.running = this.shard.execute();
    }
  }
}
