/** The load levels that GenAI-Perf and perf_analyzer are given, and how a run at one ends. */

import { conflict } from '../../core/errors.js';
import { badValue, readInteger, readNonNegative, readPositive } from '../../io/values.js';
import type { RunOptions } from '../../options/parse.js';
import type { Reader } from '../typed-line.js';
import { WINDOWS } from './analyzer-windows.js';
import type { LoadLevel } from './config.js';
import { type Lines, readEither } from './lines.js';
import { hasPayload, hasSessions } from './prompts.js';

export type StopCondition =
  /** A null count is GenAI-Perf's default, which follows the concurrency. */
  | { readonly kind: 'requests'; readonly count: number | null }
  | { readonly kind: 'time-windows'; readonly windowMs: number }
  | { readonly kind: 'count-windows'; readonly count: number }
  /** By a trace, by sessions or by loadgen's own flags. */
  | { readonly kind: 'given' };

export interface Levels {
  readonly mode: LoadLevel['mode'];
  readonly start: number;
  /** Infinity climbs until the latency threshold. */
  readonly end: number;
  readonly step: number;
}

function single(mode: LoadLevel['mode'], value: number): Levels {
  return { mode, start: value, end: value, step: 1 };
}

function rangeReader(mode: LoadLevel['mode'], read: Reader<number>): Reader<Levels> {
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

export function readLevels(lines: Lines): Levels {
  const { main, analyzer, own, notifier } = lines;
  if (hasPayload(lines)) return single('fixed_schedule', 0);
  if (hasSessions(lines)) {
    return single('session_concurrency', main.integer('--session-concurrency') ?? 1);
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
  const unlessGiven =
    own.rate === undefined
      ? single('concurrency', readInteger('--max-concurrency', own.maxConcurrency ?? 1))
      : single('request_rate', readPositive('--rate', own.rate));
  return after ?? before ?? unlessGiven;
}

export function readStopCondition(lines: Lines, isOld: boolean): StopCondition {
  const { analyzer, own } = lines;
  const isGiven = (own.requests ?? own.duration ?? own.stage) !== undefined;
  if (isGiven || hasPayload(lines) || hasSessions(lines)) return { kind: 'given' };
  const count = readEither(lines, readInteger, '--request-count');
  if (count !== undefined) return { kind: 'requests', count };

  const mode = analyzer.choice('--measurement-mode', ['time_windows', 'count_windows']);
  if (mode === 'count_windows') {
    return { kind: 'count-windows', count: analyzer.integer('--measurement-request-count') ?? 50 };
  }
  const windowMs = readEither(lines, readInteger, '--measurement-interval');
  if (windowMs === undefined && mode === undefined && !isOld) {
    return { kind: 'requests', count: null };
  }
  return { kind: 'time-windows', windowMs: windowMs ?? 10_000 };
}

/** A whole number of rounds, so that a window does not end in the middle of one. */
export function requestsPerWindow(count: number, concurrency: number): number {
  return Math.ceil(count / concurrency) * concurrency;
}

/** `concurrency` is 1 at a rate. */
export function stopOptions(ending: StopCondition, concurrency: number): RunOptions {
  switch (ending.kind) {
    case 'requests':
      return { requests: ending.count ?? Math.max(10, 2 * concurrency) };
    case 'time-windows':
      return { duration: `${WINDOWS * ending.windowMs}ms` };
    case 'count-windows':
      // One round more keeps the load full until the last window has ended.
      return { requests: WINDOWS * requestsPerWindow(ending.count, concurrency) + concurrency };
    case 'given':
      return {};
  }
}

export function levelOptions({ mode, value }: LoadLevel, { analyzer }: Lines): RunOptions {
  if (mode === 'fixed_schedule') return {};
  if (mode === 'concurrency') return { maxConcurrency: value };
  if (mode === 'session_concurrency') return { maxConcurrency: value, maxConversations: value };
  const arrival = analyzer.choice('--request-distribution', ['constant', 'poisson']) ?? 'constant';
  return { rate: value, arrival };
}

export function concurrencyOf({ mode, value }: LoadLevel): number {
  return mode === 'concurrency' ? value : 1;
}
