/** perf_analyzer's measurement windows, laid over a finished run. */
import { finishUs, type TimedRequest } from '../requests.js';
import { statisticsOf } from '../sample-statistics.js';

/** perf_analyzer reports the last three. */
export const WINDOWS = 3;

/** The part of a run, from its start, in which the load was fully on. */
export interface MeasuredSpan {
  readonly endUs: number;
  /** The successes that ended in it, in that order. */
  readonly requests: readonly TimedRequest[];
}

function inEndingOrder(requests: readonly TimedRequest[]): TimedRequest[] {
  const successes = requests.filter((request) => request.succeeded);
  return successes.sort((one, other) => finishUs(one) - finishUs(other));
}

/** Up to the ending of the `count`th success. */
export function spanOfCount(requests: readonly TimedRequest[], count: number): MeasuredSpan {
  const taken = inEndingOrder(requests).slice(0, count);
  const last = taken.at(-1);
  return { endUs: last ? finishUs(last) : 0, requests: taken };
}

/** Up to the end of arrivals. All of the run, if it had no duration or nothing ended within it. */
export function spanOfRun(
  requests: readonly TimedRequest[],
  durationMs: number | null,
): MeasuredSpan {
  const endUs = (durationMs ?? 0) * 1000;
  const whole = spanOfCount(requests, requests.length);
  const taken = whole.requests.filter((request) => finishUs(request) <= endUs);
  return taken.length > 0 && whole.endUs > endUs ? { endUs, requests: taken } : whole;
}

/** Milliseconds: the mean, or the percentile that was asked for. */
export function latencyOf(
  requests: readonly TimedRequest[],
  percent: number | null,
): number | null {
  const statistics = statisticsOf(requests.map((request) => request.latencyMs));
  return (percent === null ? statistics?.mean : statistics?.percentile(percent)) ?? null;
}

/** How far the greatest window is above the least, in throughput or latency. */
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
    spread(windows.map((window) => latencyOf(window, percent) ?? 0)),
  );
}
