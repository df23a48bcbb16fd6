/** perf_analyzer's measurement windows, applied to a finished run. */

import { statisticsOf } from '../numpy-statistics.js';
import { finishUs, lastFinishUs, type TimedRequest } from '../requests.js';

/** perf_analyzer reports on the last three windows. */
export const WINDOWS = 3;

/** The part of a run, from its start, that was under full load. */
export interface MeasuredSpan {
  readonly endUs: number;
  /** The successful requests that finished within the span, in completion order. */
  readonly requests: readonly TimedRequest[];
}

/** Ends when the `count`th successful request finishes. */
export function spanOfCount(requests: readonly TimedRequest[], count: number): MeasuredSpan {
  const successes = requests.filter((request) => request.succeeded);
  const taken = successes.sort((one, other) => finishUs(one) - finishUs(other)).slice(0, count);
  return { endUs: lastFinishUs(taken), requests: taken };
}

/** Ends with the arrivals, or with the run if it had no duration or nothing finished by then. */
export function spanOfRun(
  requests: readonly TimedRequest[],
  durationMs: number | null,
): MeasuredSpan {
  const endUs = (durationMs ?? 0) * 1000;
  const whole = spanOfCount(requests, requests.length);
  const taken = whole.requests.filter((request) => finishUs(request) <= endUs);
  return taken.length > 0 && whole.endUs > endUs ? { endUs, requests: taken } : whole;
}

/** The given percentile, or the mean if `percent` is null. */
export function latencyMsOf(
  requests: readonly TimedRequest[],
  percent: number | null,
): number | null {
  const statistics = statisticsOf(requests.map((request) => request.latencyMs));
  return (percent === null ? statistics?.mean : statistics?.percentile(percent)) ?? null;
}

/** How far the highest window exceeds the lowest, in throughput or latency. */
export function spreadPercent({ endUs, requests }: MeasuredSpan, percent: number | null): number {
  const windowOf = (request: TimedRequest): number =>
    Math.min(WINDOWS - 1, Math.floor((finishUs(request) / endUs) * WINDOWS));
  const windows = Array.from({ length: WINDOWS }, (_, index) =>
    requests.filter((request) => windowOf(request) === index),
  );
  const spread = (values: readonly number[]): number =>
    (Math.max(...values) / Math.min(...values) - 1) * 100;
  return Math.max(
    spread(windows.map((window) => window.length)),
    spread(windows.map((window) => latencyMsOf(window, percent) ?? 0)),
  );
}
