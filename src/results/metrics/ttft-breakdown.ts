/** Where the time to the first token went. */
import { recordOf } from '../../core/json.js';
import type { RequestRecord } from '../../core/record.js';
import { TTFT_PARTS, type TtftBreakdown, type TtftPart } from '../../core/summary.js';
import { toMs } from '../stats/histogram.js';
import { sumOf } from '../stats/statistics.js';
import { addCounts } from './group.js';

const NOT_REPORTED = 'The server did not report it for each request';
const REASONS: Partial<Record<TtftPart, string>> = {
  upload: 'It is measured only for requests with media',
  round_trip: 'The kernel gives it only with kernel timestamps',
  server_load: NOT_REPORTED,
  server_queue: NOT_REPORTED,
  server_prefill: NOT_REPORTED,
};

/** Microseconds that add up to the TTFT from due. Null for a request without one. */
export function ttftParts(record: RequestRecord): Record<TtftPart, number | null> | null {
  const { dueUs, sentUs, firstUs, connectUs, serverReport } = record;
  if (sentUs === null || firstUs === null) return null;

  const { uploadUs = null, roundTripUs = null } = record;
  const { loadUs = null, queueUs = null, prefillUs = null } = serverReport ?? {};
  const outsideUs = (uploadUs ?? 0) + (roundTripUs ?? 0);
  const insideUs = (loadUs ?? 0) + (queueUs ?? 0) + (prefillUs ?? 0);
  const waitUs = Math.max(0, sentUs - dueUs);
  const connect = Math.min(connectUs, waitUs);
  return {
    client_wait: waitUs - connect,
    connect,
    upload: uploadUs,
    round_trip: roundTripUs,
    server_load: loadUs,
    server_queue: queueUs,
    server_prefill: prefillUs,
    // Negative if the server's timings overlap or overstate, which clamping would hide.
    unexplained: Math.max(0, firstUs - sentUs) - outsideUs - insideUs,
  };
}

/** For each part, its sum and how many requests had it. */
type PartTotals = Readonly<Record<'sumUs' | 'count', Record<TtftPart, number>>>;

/** The requests that the server timed are kept apart, so that all the means cover the same ones. */
export type BreakdownData = Readonly<Record<'timed' | 'untimed', PartTotals>>;

function zeroTotals(): PartTotals {
  return { sumUs: recordOf(TTFT_PARTS, () => 0), count: recordOf(TTFT_PARTS, () => 0) };
}

export class BreakdownMetrics {
  readonly data: BreakdownData = { timed: zeroTotals(), untimed: zeroTotals() };

  /** Takes a success. */
  add(record: RequestRecord): void {
    const parts = ttftParts(record);
    if (parts === null) return;

    const isTimed = (parts.server_prefill ?? parts.server_queue) !== null;
    const { sumUs, count } = isTimed ? this.data.timed : this.data.untimed;
    for (const part of TTFT_PARTS) {
      const us = parts[part];
      if (us === null) continue;
      sumUs[part] += us;
      count[part]++;
    }
  }

  merge(data: BreakdownData): void {
    for (const kind of ['timed', 'untimed'] as const) {
      addCounts(this.data[kind].sumUs, data[kind].sumUs);
      addCounts(this.data[kind].count, data[kind].count);
    }
  }

  summary(): TtftBreakdown | null {
    const { timed, untimed } = this.data;
    const { sumUs, count } = timed.count.unexplained > 0 ? timed : untimed;
    const requests = count.unexplained;
    if (requests === 0) return null;
    return {
      requests,
      total: toMs(sumOf(Object.values(sumUs)) / requests),
      ...recordOf(TTFT_PARTS, (part) => (count[part] === 0 ? null : toMs(sumUs[part] / requests))),
    };
  }
}

/** Why the breakdown or its parts are null, by path. */
export function unmeasuredParts(breakdown: TtftBreakdown | null): Record<string, string> {
  if (breakdown === null) return { ttft_breakdown_ms: 'No request was recorded with a TTFT' };
  const missing = Object.entries(REASONS).filter(([part]) => breakdown[part as TtftPart] === null);
  return Object.fromEntries(missing.map(([part, reason]) => [`ttft_breakdown_ms.${part}`, reason]));
}
