/** Sets what the client recorded of each request beside what the simulator logged of it. */

import type { Failure, RequestRecord } from '../../core/record.js';
import type { Statistics } from '../../core/summary.js';
import type { Window } from '../../results/analysis/stored-run.js';
import { durationsOf } from '../../results/metrics/durations.js';
import { LatencyHistogram } from '../../results/stats/histogram.js';
import type { CalibrationTrial } from '../../results/store/calibration-file.js';
import type { LoggedRequest } from '../../sim/accounting.js';

export interface Joined {
  readonly figures: Pick<
    CalibrationTrial,
    | 'events_per_s'
    | 'failed'
    | 'itl_sampled_share'
    | Extract<keyof CalibrationTrial, `${string}_ms`>
  >;
  readonly failure: Failure | null;
}

function statisticsOf(valuesUs: readonly (number | null)[]): Statistics | null {
  const series = new LatencyHistogram();
  // Clocks that differ in pace can make a tiny error negative. It is an error all the same.
  for (const us of valuesUs) series.record(us === null ? null : Math.abs(us));
  return series.statistics();
}

function isInside(atUs: number | null, { fromUs, toUs }: Window): boolean {
  return atUs !== null && atUs >= fromUs && atUs < toUs;
}

/** A stream's events are taken to be evenly spread from its first to its last. */
function eventsInside({ firstUs, lastUs, events }: RequestRecord, window: Window): number {
  if (lastUs === null) return 0;
  if (firstUs === null || firstUs === lastUs)
    return isInside(lastUs, window) ? Math.max(1, events) : 0;
  const overlapUs = Math.min(lastUs, window.toUs) - Math.max(firstUs, window.fromUs);
  return (events * Math.max(0, overlapUs)) / (lastUs - firstUs);
}

/** An id that came twice was also used by another client, and matches nothing. */
function byId(log: readonly LoggedRequest[]): Map<string | null, LoggedRequest | null> {
  const rows = new Map<string | null, LoggedRequest | null>();
  for (const row of log) rows.set(row.id, rows.has(row.id) ? null : row);
  return rows;
}

/**
 * Only durations are compared, so the two clocks need not agree. A first or last token counts if
 * it was read inside the window, which spares a trial the wait for its streams to end.
 */
export function joinRequests(
  records: readonly RequestRecord[],
  log: readonly LoggedRequest[],
  window: Window,
): Joined {
  const rows = byId(log);
  const pairs = records.flatMap((record) => {
    const row = rows.get(`${record.conversation}-${record.turn}`);
    if (!row || row.first_token_us === null || row.last_token_us === null) return [];
    const { ttft, e2e } = durationsOf(record);
    if (record.sentUs === null || record.outcome === 'failed' || e2e === null) return [];
    return {
      record,
      ttftError: ttft === null ? null : ttft - (row.first_token_us - row.arrival_us),
      e2eError: e2e - (row.last_token_us - row.arrival_us),
      /** The way in, plus the unknown offset between the clocks. */
      inboundUs: row.arrival_us - record.sentUs,
    };
  });
  const begun = pairs.filter(({ record }) => isInside(record.firstUs ?? record.lastUs, window));
  const ended = pairs.filter(
    ({ record }) => record.outcome === 'succeeded' && isInside(record.lastUs, window),
  );
  const quickestUs = pairs.reduce((least, pair) => Math.min(least, pair.inboundUs), Infinity);

  const events = records.reduce((sum, record) => sum + eventsInside(record, window), 0);
  const streams = records.filter((record) => eventsInside(record, window) > 0);
  const unsampled = streams.filter((record) => record.gapWeight === 0);
  const failed = records.filter((record) => record.outcome === 'failed');
  return {
    failure: failed[0]?.failure ?? null,
    figures: {
      events_per_s: (events * 1e6) / (window.toUs - window.fromUs),
      failed: failed.length,
      itl_sampled_share: 1 - unsampled.length / Math.max(1, streams.length),
      ttft_error_ms: statisticsOf(begun.map((pair) => pair.ttftError)),
      e2e_error_ms: statisticsOf(ended.map((pair) => pair.e2eError)),
      ttft_error_bound_ms: statisticsOf(begun.map((pair) => pair.record.firstWaitUs)),
      send_lag_ms: statisticsOf(begun.map((pair) => durationsOf(pair.record).send_lag)),
      simulator_wait_ms: statisticsOf(begun.map((pair) => pair.inboundUs - quickestUs)),
    },
  };
}
