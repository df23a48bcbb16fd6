import type { Replay, TimeUnit } from '../../core/workload.js';
import { formatMs, formatNumber } from '../../io/text.js';
import type { DatasetIndex } from './dataset-index.js';
import { badDataset, quoted } from './table.js';
import { type TimeFacts, UNIT_MS } from './times.js';

/** The rows of a trace that are replayed, and when. */
export interface TraceTimeline {
  readonly unit: TimeUnit;
  readonly firstRow: number;
  readonly rows: number;
  startUs(row: number): number;
}

function unitOf(path: string, replay: Replay, time: TimeFacts): TimeUnit {
  if (time.areDates && replay.unit !== null) {
    throw badDataset(path, {
      problem: `has dates in ${quoted(time.column)}, which have no unit`,
      fix: 'Leave out --trace-unit.',
    });
  }
  const unit = replay.unit ?? time.unit;
  if (unit !== null) return unit;
  throw badDataset(path, {
    problem: `does not show the unit of its times in ${quoted(time.column)}`,
    evidence: `It would last ${formatNumber(time.span, 1)} s if they are seconds, or ${formatMs(time.span)} if milliseconds.`,
    fix: 'Add --trace-unit s, ms, us or ns.',
  });
}

/** `durationMs` is the run's time limit; later rows are not needed. */
export function openTraceTimeline(
  index: DatasetIndex,
  path: string,
  replay: Replay,
  durationMs: number | null,
): TraceTimeline {
  const { time, rows } = index.facts;
  if (time === null) throw new Error('The index was made without times.');
  const unit = unitOf(path, replay, time);
  const timeMs = (row: number): number => index.time(row) * UNIT_MS[unit];
  const firstAt = (ms: number): number => {
    let [low, high] = [0, rows];
    while (low < high) {
      const middle = Math.floor((low + high) / 2);
      if (timeMs(middle) < ms) low = middle + 1;
      else high = middle;
    }
    return low;
  };

  const { window, speed } = replay;
  const endless = Number.POSITIVE_INFINITY;
  const endMs = Math.min(window.most ?? endless, window.least + (durationMs ?? endless) * speed);
  const firstRow = firstAt(window.least);
  const endRow = firstAt(endMs);
  if (endRow === firstRow) {
    throw badDataset(path, {
      problem: 'has no row in the time that would be replayed',
      evidence: `It lasts ${formatMs(time.span * UNIT_MS[unit])} from its first row.`,
      fix: 'Move or widen --trace-window.',
    });
  }
  const startUs = (row: number): number =>
    Math.round(((timeMs(row) - window.least) / speed) * 1000);
  return { unit, firstRow, rows: endRow - firstRow, startUs };
}
