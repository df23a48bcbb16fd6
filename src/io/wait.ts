import { setTimeout as delay } from 'node:timers/promises';

interface Polling {
  /** The pause between checks, or a function of the check's number (from 0) for a backoff. */
  readonly intervalMs: number | ((attempt: number) => number);
  readonly signal?: AbortSignal;
}

type Check<Value> = () => Value | Pending | Promise<Value | Pending>;
type Pending = false | null | undefined;

/**
 * Polls until `check` returns anything but false, null or undefined, and returns that. Returns null
 * if a last check after `timeoutMs` fails too. An abort throws the signal's reason.
 */
export function waitUntil<Value>(
  check: Check<Value>,
  polling: Polling & { timeoutMs: number },
): Promise<Value | null>;
export function waitUntil<Value>(check: Check<Value>, polling: Polling): Promise<Value>;
export async function waitUntil<Value>(
  check: Check<Value>,
  { intervalMs, timeoutMs = Number.POSITIVE_INFINITY, signal }: Polling & { timeoutMs?: number },
): Promise<Value | null> {
  const deadlineMs = performance.now() + timeoutMs;
  for (let attempt = 0; ; attempt++) {
    const value = await check();
    if (value !== false && value !== null && value !== undefined) return value;

    const leftMs = deadlineMs - performance.now();
    if (leftMs <= 0) return null;
    const pauseMs = typeof intervalMs === 'number' ? intervalMs : intervalMs(attempt);
    await delay(Math.min(pauseMs, leftMs), null, { signal }).catch(() => signal?.throwIfAborted());
  }
}

/** Rejects with the signal's reason as soon as it aborts. The work itself is not cancelled. */
export function unlessAborted<Value>(work: Promise<Value>, signal?: AbortSignal): Promise<Value> {
  return new Promise((resolve, reject) => {
    const onAbort = (): void => reject(signal?.reason);
    if (signal?.aborted) onAbort();
    signal?.addEventListener('abort', onAbort);
    work.then(resolve, reject).finally(() => signal?.removeEventListener('abort', onAbort));
  });
}
