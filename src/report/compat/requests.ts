/** A run's requests on the other tools' clock, which starts before a connection is opened. */
import type { RequestRecord } from '../../core/record.js';
import { readRecords } from '../../store/run-folder.js';

export interface TimedRequest {
  readonly record: RequestRecord;
  readonly succeeded: boolean;
  readonly startUs: number;
  /** Null unless it succeeded, and the first also unless it was streamed. */
  readonly ttftMs: number | null;
  readonly latencyMs: number | null;
  /** Between token events. */
  readonly gapsMs: readonly number[];
}

export function timed(stored: RequestRecord): TimedRequest {
  // A whole reply is one event, which says nothing of its tokens.
  const isUncounted = stored.outputSource === 'events' && stored.firstUs === null;
  const record = isUncounted ? { ...stored, outputTokens: null } : stored;
  const succeeded = record.outcome === 'succeeded';
  const startUs = record.sentUs === null ? record.clearedUs : record.sentUs - record.connectUs;
  const sinceStart = (atUs: number | null): number | null =>
    succeeded && atUs !== null ? (atUs - startUs) / 1000 : null;
  const eventsUs = succeeded && record.firstUs !== null ? (record.eventsUs ?? []) : [];
  return {
    record,
    succeeded,
    startUs,
    ttftMs: sinceStart(record.firstUs),
    latencyMs: sinceStart(record.lastUs ?? record.endUs),
    gapsMs: eventsUs.slice(1).map((atUs, at) => (atUs - (eventsUs[at] ?? atUs)) / 1000),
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
