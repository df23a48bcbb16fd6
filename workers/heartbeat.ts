import { performance } from 'node:perf_hooks';
import { nowUs } from '../src/core/clock.js';

const BEAT_MS = 10;
const BUSY_PERIOD_US = 250_000;

export interface HeartbeatListener {
  /** A late beat means that the event loop was blocked, or the thread had no core. */
  onBeat(atUs: number, lateUs: number): void;
  /** The share of the latest period that the event loop was not waiting. */
  onBusyShare(share: number): void;
}

/** Returns what stops it. */
export function startHeartbeat(listener: HeartbeatListener): () => void {
  let beatUs = nowUs();
  let periodUs = beatUs;
  let idleMs = performance.nodeTiming.idleTime;

  const timer = setInterval(() => {
    const atUs = nowUs();
    const lateUs = Math.max(0, atUs - beatUs - BEAT_MS * 1000);
    beatUs = atUs;
    if (atUs - periodUs >= BUSY_PERIOD_US) {
      const { idleTime } = performance.nodeTiming;
      listener.onBusyShare(1 - ((idleTime - idleMs) * 1000) / (atUs - periodUs));
      periodUs = atUs;
      idleMs = idleTime;
    }
    listener.onBeat(atUs, lateUs);
  }, BEAT_MS);
  return () => clearInterval(timer);
}
