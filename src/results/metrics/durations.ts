import type { RequestRecord } from '../../core/record.js';
import type { Metric } from '../../core/summary.js';

/** Every metric but `itl`, whose samples are not requests. */
export type RequestMetric = Exclude<Metric, 'itl'>;

function between(fromUs: number | null, toUs: number | null): number | null {
  return fromUs === null || toUs === null ? null : Math.max(0, toUs - fromUs);
}

/** Null for a single event, however many tokens it holds: there is no interval to divide. */
function timePerOutputToken(record: RequestRecord): number | null {
  const { firstUs, lastUs, events, outputTokens } = record;
  const spanUs = between(firstUs, lastUs);
  if (spanUs === null || events < 2 || outputTokens === null || outputTokens < 2) return null;
  return spanUs / (outputTokens - 1);
}

/** The definition of each metric, in microseconds. Null is not measured. */
export function durationsOf(record: RequestRecord): Record<RequestMetric, number | null> {
  const { dueUs, clearedUs, sentUs, connectUs, firstUs, lastUs } = record;
  return {
    ttft: between(sentUs, firstUs),
    e2e: between(sentUs, lastUs),
    ttft_from_due: between(dueUs, firstUs),
    e2e_from_due: between(dueUs, lastUs),
    tpot: timePerOutputToken(record),
    cap_wait: between(dueUs, clearedUs),
    connect: sentUs === null ? null : connectUs,
    send_lag: between(clearedUs + connectUs, sentUs),
  };
}
