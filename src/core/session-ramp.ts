/**
 * A closed loop of long sessions would upload all its contexts in one instant, and those requests
 * would measure the network's queue. Its first sessions start one after another instead.
 */
import type { Plan } from './plan.js';

/** From this mean length, building or writing one body takes longer than a send should ever wait. */
export const LONG_INPUT_TOKENS = 16_000;
/** About 50 MB of text a second: half of a gigabit link, and far above any server's prefill. */
const TOKENS_PER_US = 10;
/** Without a longer warm-up, the load is below its level for at most this share of a run. */
const MAX_SHARE_OF_DURATION = 0.1;

export interface SessionRamp {
  /** The time between two starts, over all hosts. */
  readonly gapUs: number;
  /** The share of the first requests that a short run needs sooner than they can be built. */
  readonly prebuiltShare: number;
}

/** Null if the sessions start together, or the load spaces them itself. */
export function sessionRampOf({ load, workload }: Plan): SessionRamp | null {
  const { sessions = 1, userRate, durationMs, warmupMs } = load;
  const isSpaced = userRate !== undefined || Boolean(load.sessionRampMs);
  if (sessions < 2 || isSpaced || workload.inputTokens < LONG_INPUT_TOKENS) {
    return null;
  }

  const wantedUs = workload.inputTokens / TOKENS_PER_US;
  const longestMs = Math.max(warmupMs, (durationMs ?? Infinity) * MAX_SHARE_OF_DURATION);
  const gapUs = Math.min(wantedUs, (longestMs * 1000) / sessions);
  return { gapUs, prebuiltShare: 1 - gapUs / wantedUs };
}
