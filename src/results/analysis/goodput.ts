import type { RequestLimit } from '../../core/plan.js';
import type { RequestRecord } from '../../core/record.js';
import type { RequestMetric } from '../metrics/durations.js';

/**
 * Whether a request succeeded within every limit; null when a limit is on something that was not
 * measured for it. A reply of one token has no pace, and so cannot miss a limit on it.
 */
export function isGood(
  limits: readonly RequestLimit[],
  record: RequestRecord,
  durations: Readonly<Record<RequestMetric, number | null>>,
): boolean | null {
  if (record.outcome !== 'succeeded') return false;
  let isJudged = true;
  for (const { metric, limitMs } of limits) {
    const us = durations[metric];
    if (us !== null && us > limitMs * 1000) return false;
    if (us === null && !(metric === 'tpot' && record.outputTokens === 1)) isJudged = false;
  }
  return isJudged ? true : null;
}
