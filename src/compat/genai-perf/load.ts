/** The load levels of GenAI-Perf and perf_analyzer, and the stop condition of each run. */

import { conflict } from '../../core/errors.js';
import type { Parser } from '../../io/flags.js';
import { badValue, readInteger, readNonNegative, readPositive } from '../../io/values.js';
import type { RunOptions } from '../../options/parse.js';
import { WINDOWS } from './analyzer-windows.js';
import { type GenaiArgs, readEither } from './args.js';
import { hasPayload, hasSessions } from './body.js';
import type { LoadLevel } from './config.js';

export type StopCondition =
  /** A null count is GenAI-Perf's default, which depends on the concurrency. */
  | { readonly kind: 'requests'; readonly count: number | null }
  | { readonly kind: 'time-windows'; readonly windowMs: number }
  | { readonly kind: 'count-windows'; readonly count: number }
  /** Set by a trace, by sessions or by native flags. */
  | { readonly kind: 'given' };

export interface Levels {
  readonly mode: LoadLevel['mode'];
  readonly start: number;
  /** Infinity raises the load until the latency threshold is exceeded. */
  readonly end: number;
  readonly step: number;
}

function single(mode: LoadLevel['mode'], value: number): Levels {
  return { mode, start: value, end: value, step: 1 };
}

function rangeReader(mode: LoadLevel['mode'], read: Parser<number>): Parser<Levels> {
  return (flag, value) => {
    const [first, last = first, step = '1', ...rest] = String(value).split(':');
    const start = read(flag, first);
    const end = readNonNegative(flag, last) || Number.POSITIVE_INFINITY;
    if (end >= start && rest.length === 0) return { mode, start, end, step: read(flag, step) };
    throw badValue(flag, value, 'a rising range, such as 8:64:8');
  };
}

function onlyOne(flags: string, ...given: (Levels | undefined)[]): Levels | undefined {
  if (given.includes(undefined)) return given[0] ?? given[1];
  throw conflict(`${flags} each set the load.`, 'Keep one of them.');
}

export function readLevels(args: GenaiArgs): Levels {
  const { main, analyzer, native, notifier } = args;
  if (hasPayload(args)) return single('fixed_schedule', 0);
  if (hasSessions(args)) {
    return single('session_concurrency', main.integerOrDefault('--session-concurrency'));
  }

  const before = onlyOne(
    '--concurrency and --request-rate',
    main.read('--concurrency', (flag, value) => single('concurrency', readInteger(flag, value))),
    main.read('--request-rate', (flag, value) => single('request_rate', readPositive(flag, value))),
  );
  const after = onlyOne(
    '--concurrency-range and --request-rate-range',
    analyzer.read('--concurrency-range', rangeReader('concurrency', readInteger)),
    analyzer.read('--request-rate-range', rangeReader('request_rate', readPositive)),
  );
  if (before && after) notifier.note('The range after -- wins over the load before it.');
  const fallback =
    native.rate === undefined
      ? single('concurrency', readInteger('--max-concurrency', native.maxConcurrency ?? 1))
      : single('request_rate', readPositive('--rate', native.rate));
  return after ?? before ?? fallback;
}

export function readStopCondition(args: GenaiArgs, isOld: boolean): StopCondition {
  const { analyzer, native } = args;
  const isGiven = (native.requests ?? native.duration ?? native.stage) !== undefined;
  if (isGiven || hasPayload(args) || hasSessions(args)) return { kind: 'given' };
  const count = readEither(args, readInteger, '--request-count');
  if (count !== undefined) return { kind: 'requests', count };

  const mode = analyzer.choice('--measurement-mode', ['time_windows', 'count_windows']);
  if (mode === 'count_windows') {
    const count = analyzer.integerOrDefault('--measurement-request-count');
    return { kind: 'count-windows', count };
  }
  const windowMs = readEither(args, readInteger, '--measurement-interval');
  if (windowMs === undefined && mode === undefined && !isOld) {
    return { kind: 'requests', count: null };
  }
  return { kind: 'time-windows', windowMs: windowMs ?? 10_000 };
}

/** Rounds up to a multiple of the concurrency, so that a window does not split a batch. */
export function requestsPerWindow(count: number, concurrency: number): number {
  return Math.ceil(count / concurrency) * concurrency;
}

/** `concurrency` is 1 for a load that is given as a rate. */
export function stopOptions(stop: StopCondition, concurrency: number): RunOptions {
  switch (stop.kind) {
    case 'requests':
      return { requests: stop.count ?? Math.max(10, 2 * concurrency) };
    case 'time-windows':
      return { duration: `${WINDOWS * stop.windowMs}ms` };
    case 'count-windows':
      // One extra batch keeps the server under full load until the last window ends.
      return { requests: WINDOWS * requestsPerWindow(stop.count, concurrency) + concurrency };
    case 'given':
      return {};
  }
}

export function levelOptions({ mode, value }: LoadLevel, { analyzer }: GenaiArgs): RunOptions {
  if (mode === 'fixed_schedule') return {};
  if (mode === 'concurrency') return { maxConcurrency: value };
  if (mode === 'session_concurrency') return { maxConcurrency: value, maxConversations: value };
  const arrival = analyzer.choice('--request-distribution', ['constant', 'poisson']) ?? 'constant';
  return { rate: value, arrival };
}

export function concurrencyOf({ mode, value }: LoadLevel): number {
  return mode === 'concurrency' ? value : 1;
}
