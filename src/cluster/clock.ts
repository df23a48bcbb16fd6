/** Measures a pod's clock offset from the coordinator. It aligns the start; no latency uses it. */
import { clockToEpochMs, nowUs } from '../core/clock.js';

const PROBES = 8;

export interface ClockSample {
  readonly clockUs: number;
  readonly epochMs: number;
}

export interface ClockOffset {
  /** This host's monotonic clock minus the coordinator's. */
  readonly clockUs: number;
  /** The same difference for the wall clock. */
  readonly wallMs: number;
  /** Half the round trip, which bounds the error however asymmetric the delay was. */
  readonly uncertaintyUs: number;
}

export interface ClockReading {
  readonly atStart: ClockOffset;
  readonly atEnd: ClockOffset | null;
}

export function sampleClock(): ClockSample {
  const clockUs = nowUs();
  return { clockUs, epochMs: clockToEpochMs(clockUs) };
}

/** Keeps the fastest of several round trips, which has the least uncertainty. */
export async function measureOffset(
  askCoordinator: () => Promise<ClockSample>,
  sampleOwn: () => ClockSample = sampleClock,
): Promise<ClockOffset> {
  const offsets: ClockOffset[] = [];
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
