import type { Plan } from '../../core/plan.js';
import { measuredArrivals, type Schedule, warmupArrivals } from './arrivals.js';

/**
 * A server's pace under load is not known before the load. A cap says how many requests the user
 * expects to be open, so with one the guess is a slow server, and without one an ordinary server.
 */
const TOKEN_MS = { capped: 100, uncapped: 30 };
const FIRST_TOKEN_MS = 50;
const LONGEST_REPLY_MS = 40_000;
const MOST_UNCAPPED = 1000;

/** How many connections one host opens before the load: the arrivals of one reply's length. */
export function connectionsNeeded(plan: Plan, schedule: Schedule, cap: number): number {
  const { load, workload } = plan;
  if (load.kind === 'closed') return cap;

  const isCapped = load.maxConcurrency !== null;
  const tokenMs = isCapped ? TOKEN_MS.capped : TOKEN_MS.uncapped;
  const replyMs = Math.min(LONGEST_REPLY_MS, FIRST_TOKEN_MS + workload.outputTokens * tokenMs);
  const untilUs = (replyMs - load.warmupMs) * 1000;
  const most = isCapped ? cap : Math.min(cap, MOST_UNCAPPED);

  let count = 0;
  for (const arrivals of [warmupArrivals(schedule), measuredArrivals(schedule)]) {
    for (const { dueUs } of arrivals) {
      if (dueUs > untilUs || count >= most) break;
      count++;
    }
  }
  return Math.max(1, count);
}
