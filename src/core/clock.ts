import { performance } from 'node:perf_hooks';

/** `performance.now` allocates nothing, but its origin may differ between threads. */
function measureOriginUs(): number {
  let tightestMs = Number.POSITIVE_INFINITY;
  let originUs = 0;
  for (let attempt = 0; attempt < 8; attempt++) {
    const beforeMs = performance.now();
    const hostUs = Number(process.hrtime.bigint()) / 1000;
    const afterMs = performance.now();
    if (afterMs - beforeMs < tightestMs) {
      tightestMs = afterMs - beforeMs;
      originUs = hostUs - (beforeMs + afterMs) * 500;
    }
  }
  return originUs;
}

const ORIGIN_US = measureOriginUs();

/** The host's monotonic clock in microseconds: the same in every thread and process. */
export function nowUs(): number {
  return ORIGIN_US + performance.now() * 1000;
}

/** The reading of `nowUs` at a wall-clock instant. */
export function epochToClockUs(epochMs: number): number {
  return nowUs() + (epochMs - Date.now()) * 1000;
}

/** The wall-clock instant of a reading of `nowUs`. */
export function clockToEpochMs(clockUs: number): number {
  return Date.now() + (clockUs - nowUs()) / 1000;
}
