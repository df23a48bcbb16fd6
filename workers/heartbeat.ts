import { performance } from 'node:perf_hooks';
import { nowUs } from '../src/core/clock.js';

const TICK_MS = 10;
const BUSY_PERIOD_US = 250_000;

export interface HeartbeatListener {
  /** A late tick means that the event loop was blocked or the thread was preempted. */
  onTick(atUs: number, lateUs: number): void;
  /** The event loop utilization over the latest period. */
  onBusyShare(share: number): void;
}

/** Returns a function that stops the heartbeat. */
export function startHeartbeat(listener: HeartbeatListener): () => void {
  let tickUs = nowUs();
  let periodUs = tickUs;
  let idleMs = performance.nodeTiming.idleTime;

  const timer = setInterval(() => {
    const atUs = nowUs();
    const lateUs = Math.max(0, atUs - tickUs - TICK_MS * 1000);
    tickUs = atUs;
    if (atUs - periodUs >= BUSY_PERIOD_US) {
      const { idleTime } = performance.nodeTiming;
      listener.onBusyShare(1 - ((idleTime - idleMs) * 1000) / (atUs - periodUs));
      periodUs = atUs;
      idleMs = idleTime;
    }
    listener.onTick(atUs, lateUs);
  }, TICK_MS);
  return () => clearInterval(timer);
}
