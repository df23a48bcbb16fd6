import { setImmediate } from 'node:timers/promises';

const BREATH_MS = 100;
const STATUS_MS = 5000;

/** How slow work on a dataset shows itself, and is stopped. */
export interface DatasetProgress {
  readonly signal?: AbortSignal;
  status(message: string): void;
}

/** For a loop that never waits: now and then it lets signals through, and says how far it is. */
export function pacer(
  progress: DatasetProgress,
  describe: () => string,
): () => Promise<void> | null {
  let breathedMs = performance.now();
  let spokeMs = breathedMs;
  return () => {
    const nowMs = performance.now();
    if (nowMs - breathedMs < BREATH_MS) return null;
    breathedMs = nowMs;
    progress.signal?.throwIfAborted();
    if (nowMs - spokeMs >= STATUS_MS) {
      progress.status(describe());
      spokeMs = nowMs;
    }
    return setImmediate();
  };
}
