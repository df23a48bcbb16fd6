import { setTimeout as delay } from 'node:timers/promises';
import { nowUs } from '../core/clock.js';
import type { Stop } from '../core/run-data.js';
import { formatMs } from '../io/text.js';
import type { CoordinatorClient } from './coordinator-client.js';
import {
  type Heartbeat,
  type HeartbeatReply,
  IDLE_PATIENCE_MS,
  serializeError,
} from './protocol.js';
import { type SenderSettings, type ShardContext, ShardRunner } from './shard-runner.js';

/** During the load, heartbeats share the thread that schedules arrivals, so they are few. */
const LOADED_BEAT_MS = 250;
const IDLE_BEAT_MS = 100;

/** A pod that sends load: it tells the coordinator how it stands, and does as the answers say. */
export class Sender {
  private readonly link: CoordinatorClient;
  private readonly settings: SenderSettings;
  private readonly context: ShardContext;
  private stripe: ShardRunner | null = null;
  private playing: Promise<void> = Promise.resolve();
  /** When the latest answered heartbeat was sent, since an answer may lie unread through a freeze. */
  private answeredUs: number | null = null;

  constructor(link: CoordinatorClient, settings: SenderSettings) {
    this.link = link;
    this.settings = settings;
    this.context = { link, settings, fetched: new Map(), veto: () => this.veto() };
  }

  /** Resolves when the coordinator dismisses it, or after a signal once its part is delivered. */
  async serve(signal: AbortSignal): Promise<void> {
    try {
      for (;;) {
        if (signal.aborted) {
          const message = `Its pod was told to end (${signal.reason}).`;
          this.stripe?.halt({ cause: 'broke', message });
        }
        const beat = this.heartbeat();
        const sentUs = nowUs();
        const order = await this.link.json<HeartbeatReply>('/heartbeat', {
          body: beat,
          patienceMs: this.patienceMs(signal),
          signal: this.isLoaded || signal.aborted ? undefined : signal,
        });
        this.answeredUs = sentUs;
        if (order.isDismissed || (signal.aborted && (beat.run === 0 || beat.ending))) return;
        this.obey(order);
        await delay(this.isLoaded ? LOADED_BEAT_MS : IDLE_BEAT_MS);
      }
    } catch (error) {
      this.stripe?.halt({ cause: 'broke', message: serializeError(error).problem });
      throw error;
    } finally {
      this.stripe?.halt({ cause: 'interrupted', message: 'The coordinator ended the run.' });
      await this.playing;
    }
  }

  private get isLoaded(): boolean {
    return this.stripe !== null && this.stripe.startUs !== null && this.stripe.ending === null;
  }

  private patienceMs(signal: AbortSignal): number {
    const { lostAfterMs, startTimeoutMs } = this.settings;
    if (this.answeredUs === null) return signal.aborted ? 0 : startTimeoutMs;
    const mayStartSoon = this.stripe?.isReady && this.stripe.ending === null;
    const isCutOff = this.stripe?.ending?.failure?.code === 'coordinator-lost';
    return mayStartSoon || isCutOff || signal.aborted ? lostAfterMs : IDLE_PATIENCE_MS;
  }

  /** Asked before each send, so that a pod which wakes from a freeze sends none of its backlog. */
  private veto(): Stop | null {
    const { lostAfterMs } = this.settings;
    if (nowUs() - (this.answeredUs ?? 0) <= lostAfterMs * 1000) return null;
    const message = `It had no word from the coordinator for ${formatMs(lostAfterMs)}, and stopped sending.`;
    return { cause: 'broke', message };
  }

  private heartbeat(): Heartbeat {
    const { stripe } = this;
    return {
      ...this.settings.identity,
      run: stripe?.run ?? 0,
      isReady: stripe?.isReady ?? false,
      progress: stripe?.takeProgress() ?? null,
      clock: stripe?.clock ?? null,
      ending: stripe?.ending ?? null,
    };
  }

  private obey(order: HeartbeatReply): void {
    const { stripe } = this;
    if (order.run === stripe?.run) {
      stripe.obey(order);
    } else if (stripe !== null && stripe.ending === null) {
      stripe.halt({ cause: 'broke', message: 'The coordinator went on to another run.' });
    } else if (order.run > 0 && order.stop === null) {
      this.stripe = new ShardRunner(order.run, this.context);
      this.playing = this.stripe.play();
    }
  }
}
