import type { RowTime } from '../dataset/columns.js';
import { TimeColumn } from '../dataset/times.js';
import type { ReadContext } from './reader.js';

/**
 * Sets a session's time to that of its first request. Returns the time of each request from that
 * one, in the file's own unit, where it has one.
 */
export function stepTimes(
  times: readonly (RowTime | null)[],
  { session, decimalMark }: ReadContext,
): (number | undefined)[] {
  session.time = times[0] ?? null;
  const given = times.filter((time) => time !== null);
  if (session.time === null || given.length === 1) return [];

  const column = new TimeColumn(decimalMark);
  for (const time of given) column.add({ time, format: '' }, session.place.line);
  const parsed = column.finish().times;
  const origin = parsed[0] ?? 0;
  let next = 0;
  return times.map((time) =>
    time === null ? undefined : Math.max(0, (parsed[next++] ?? 0) - origin),
  );
}
