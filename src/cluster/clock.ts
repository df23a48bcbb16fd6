/** Compares a pod's clock with the coordinator's. Only the start depends on it, and no latency. */
import { clockToEpochMs, nowUs } from '../core/clock.js';

const PROBES = 8;

export interface ClockSample {
  readonly clockUs: number;
  readonly epochMs: number;
}

export interface Offset {
  /** This host's monotonic clock less the coordinator's. */
  readonly clockUs: number;
  /** The same for the time of day. */
  readonly wallMs: number;
  /** Half the round trip: the truth lies this near, however the delay was split. */
  readonly uncertaintyUs: number;
}

export interface ClockReading {
  readonly atStart: Offset;
  readonly atEnd: Offset | null;
}

export function sampleClock(): ClockSample {
  const clockUs = nowUs();
  return { clockUs, epochMs: clockToEpochMs(clockUs) };
}

/** Keeps the fastest of several round trips. */
export async function measureOffset(
  askCoordinator: () => Promise<ClockSample>,
  sampleOwn: () => ClockSample = sampleClock,
): Promise<Offset> {
  const offsets: Offset[] = [];
  for (let probe = 0; probe < PROBES; probe++) {
    const before = sampleOwn();
    const theirs = await askCoordinator();
    const after = sampleOwn();
    offsets.push({
      clockUs: (before.clockUs + after.clockUs) / 2 - theirs.clockUs,
      wallMs: (before.epochMs + after.epochMs) / 2 - theirs.epochMs,
      uncertaintyUs: (after.clockUs - before.clockUs) / 2,
    });
  }
  return offsets.reduce((best, next) => (next.uncertaintyUs < best.uncertaintyUs ? next : best));
}
