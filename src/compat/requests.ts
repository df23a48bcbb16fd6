/** A run's requests, timed as the other tools do: from before the connection is opened. */

import type { RequestRecord } from '../core/record.js';
import { precedingEvents, timePerOutputToken } from '../results/metrics/durations.js';
import { readRecords } from '../results/store/damage.js';
import type { FinishedRun } from '../results/store/run-folder.js';
import type { Tokenizer } from '../workload/tokenizer/tokenizer.js';

export type CompletedRun = Pick<FinishedRun, 'folder' | 'plan' | 'summary'>;

export interface TimedRequest {
  readonly record: RequestRecord;
  readonly succeeded: boolean;
  readonly startUs: number;
  /** Null for a request that failed or was not streamed. */
  readonly ttftMs: number | null;
  readonly latencyMs: number | null;
  /** Gaps between consecutive token events that both have a timestamp. */
  readonly gapsMs: readonly number[];
  /** From the first token event to the second, if both were timed. */
  readonly secondGapMs: number | null;
  /** Set if `gapsMs` has been divided among the tokens of each event but the first. */
  readonly tokensPerEvent?: number;
}

/** A request with its tokens counted by one tool's rules. */
export interface CountedRequest extends TimedRequest {
  readonly inputTokens: number | null;
  readonly outputTokens: number | null;
}

/** The gap before each event but a choice's first, or null where it was not timed. */
function timedGapsMs({ eventsUs, eventChoices, gapWeight }: RequestRecord): (number | null)[] {
  if (eventsUs === null || gapWeight === 0) return [];
  const preceding = precedingEvents(eventChoices ?? eventsUs.map(() => 0));
  return eventsUs.flatMap((atUs, event) => {
    const beforeUs = eventsUs[preceding[event] ?? -1];
    if (beforeUs === undefined) return [];
    return [atUs === null || beforeUs === null ? null : (atUs - beforeUs) / 1000];
  });
}

/** A time for every event. An untimed one gets the time of the socket read that delivered it. */
export function eventTimesUs({ eventsUs }: RequestRecord): number[] {
  const timesUs = [...(eventsUs ?? [])];
  for (let at = timesUs.length - 2; at >= 0; at--) timesUs[at] ??= timesUs[at + 1] ?? null;
  return timesUs as number[];
}

export function toTimedRequest(stored: RequestRecord): TimedRequest {
  // A non-streamed reply is a single event, so its event count is not a token count.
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

/** Every admitted request of a run, in workload order. */
export async function readRequests(folder: string): Promise<TimedRequest[]> {
  const requests: TimedRequest[] = [];
  for await (const record of readRecords(folder)) requests.push(toTimedRequest(record));
  return requests.sort(
    ({ record: one }, { record: other }) =>
      one.conversation - other.conversation || one.turn - other.turn,
  );
}

/** Mean time per token after the first: vLLM's TPOT, and GenAI-Perf's ITL. */
export function timePerTokenMs({ record, succeeded, outputTokens }: CountedRequest): number | null {
  const us = succeeded ? timePerOutputToken({ ...record, outputTokens }) : null;
  return us === null ? null : us / 1000;
}

/** When the last token of a successful request arrived. */
export function finishUs({ startUs, latencyMs }: TimedRequest): number {
  return startUs + (latencyMs ?? 0) * 1000;
}

export function firstStartUs(requests: readonly TimedRequest[]): number {
  return requests.reduce((min, { startUs }) => Math.min(min, startUs), Infinity);
}

export function lastFinishUs(requests: readonly TimedRequest[]): number {
  return requests.reduce((max, request) => Math.max(max, finishUs(request)), 0);
}

/** GenAI-Perf and AIPerf tokenize prompt and reply. Without a tokenizer, use the server's counts. */
export function countTokens(request: TimedRequest, tokenizer: Tokenizer | null): CountedRequest {
  const { inputTokens, outputTokens, outputSource, promptTokens, text } = request.record;
  if (tokenizer === null) return { ...request, inputTokens, outputTokens };
  const isCounted = outputSource === 'tokenizer' || !text;
  return {
    ...request,
    inputTokens: promptTokens ?? inputTokens,
    outputTokens: isCounted ? outputTokens : tokenizer.count(text),
  };
}
