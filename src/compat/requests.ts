/** A run's requests on the other tools' clock, which starts before a connection is opened. */
import type { RequestRecord } from '../core/record.js';
import { readRecords } from '../results/store/run-folder.js';

export interface TimedRequest {
  readonly record: RequestRecord;
  readonly succeeded: boolean;
  readonly startUs: number;
  /** Null unless it succeeded, and the first also unless it was streamed. */
  readonly ttftMs: number | null;
  readonly latencyMs: number | null;
  /** Between token events that each had a time of their own. */
  readonly gapsMs: readonly number[];
  /** From the first token event to the second, if both were timed. */
  readonly secondGapMs: number | null;
}

/** The gap before each event but the first, or null where it was not timed. */
function timedGapsMs({ eventsUs, gapWeight }: RequestRecord): (number | null)[] {
  if (eventsUs === null || gapWeight === 0) return [];
  return eventsUs.slice(1).map((atUs, at) => {
    const beforeUs = eventsUs[at] ?? null;
    return atUs === null || beforeUs === null ? null : (atUs - beforeUs) / 1000;
  });
}

/** For formats that need a time for every event: an untimed one has that of the read that held it. */
export function readTimesUs({ eventsUs }: RequestRecord): number[] {
  const timesUs = [...(eventsUs ?? [])];
  for (let at = timesUs.length - 2; at >= 0; at--) timesUs[at] ??= timesUs[at + 1] ?? null;
  return timesUs as number[];
}

export function timed(stored: RequestRecord): TimedRequest {
  // A whole reply is one event, which says nothing of its tokens.
  const isUncounted = stored.outputSource === 'events' && stored.firstUs === null;
  const record = isUncounted ? { ...stored, outputTokens: null } : stored;
  const succeeded = record.outcome === 'succeeded';
  const startUs = record.sentUs === null ? record.clearedUs : record.sentUs - record.connectUs;
  const sinceStart = (atUs: number | null): number | null =>
    succeeded && atUs !== null ? (atUs - startUs) / 1000 : null;
  const gapsMs = succeeded && record.firstUs !== null ? timedGapsMs(record) : [];
  return {
    record,
    succeeded,
    startUs,
    ttftMs: sinceStart(record.firstUs),
    latencyMs: sinceStart(record.lastUs ?? record.endUs),
    gapsMs: gapsMs.filter((gapMs) => gapMs !== null),
    secondGapMs: gapsMs[0] ?? null,
  };
}

/** Every request of a run that got a slot, in the workload's order. */
export async function readRequests(folder: string): Promise<TimedRequest[]> {
  const requests: TimedRequest[] = [];
  for await (const record of readRecords(folder)) requests.push(timed(record));
  return requests.sort(
    ({ record: one }, { record: other }) =>
      one.conversation - other.conversation || one.turn - other.turn,
  );
}

/** The time after the first token for each further one: vLLM's TPOT, and GenAI-Perf's ITL. */
export function paceMs({ ttftMs, latencyMs }: TimedRequest, tokens: number | null): number | null {
  if (ttftMs === null || latencyMs === null || tokens === null || tokens < 2) return null;
  return (latencyMs - ttftMs) / (tokens - 1);
}

/** When a success's last token came. */
export function finishUs({ startUs, latencyMs }: TimedRequest): number {
  return startUs + (latencyMs ?? 0) * 1000;
}
