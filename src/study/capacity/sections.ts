/** Cuts the steady part of a trial into stretches of time, whose spread shows how far to trust it. */

import type { Block } from '../../core/run-data.js';
import { CONFIDENCE } from '../../results/analysis/window.js';
import { durationsOf } from '../../results/metrics/durations.js';
import { Group } from '../../results/metrics/group.js';
import { studentT } from '../../results/stats/statistics.js';

const SECTION_COUNT = 8;
/** The share of a trial in which the server is taken to be filling up. */
export const LEAD_IN = 0.2;
const LONGEST_TAIL = 0.15;

export interface Sections {
  readonly whole: Group;
  /** By due time. */
  readonly parts: readonly Group[];
  readonly partS: number;
  /** The successes that ended within the window, for each second of it. */
  readonly servedRps: number;
}

/**
 * `spanS` is how long arrivals went on. Their last `tailS` are left out, since those requests end
 * on a server that is emptying.
 */
export async function cutSections(
  blocks: AsyncIterable<Block> | Iterable<Block>,
  spanS: number,
  tailS: number,
): Promise<Sections> {
  const fromUs = spanS * LEAD_IN * 1e6;
  const lengthUs = (spanS - Math.min(tailS, spanS * LONGEST_TAIL)) * 1e6 - fromUs;
  const whole = new Group();
  const parts = Array.from({ length: SECTION_COUNT }, () => new Group());
  const groupsAt = (atUs: number): Group[] => {
    const part = parts[Math.floor(((atUs - fromUs) / lengthUs) * SECTION_COUNT)];
    return part === undefined ? [] : [whole, part];
  };

  let served = 0;
  for await (const block of blocks) {
    for (const record of block.records) {
      for (const group of groupsAt(record.dueUs)) group.add(record, durationsOf(record));
      if (record.outcome === 'succeeded' && groupsAt(record.endUs).length > 0) served++;
    }
    // Gaps are stored by block, and so can only be placed by when their requests ended.
    for (const { series } of block.gaps) {
      for (const group of groupsAt(block.atUs)) group.series.itl.merge(series);
    }
  }
  return {
    whole,
    parts,
    partS: lengthUs / SECTION_COUNT / 1e6,
    servedRps: (served * 1e6) / lengthUs,
  };
}

/** Half the 95% interval of a figure, from how far the sections' own figures lie from it. */
export function marginAround(centre: number, values: readonly number[]): number {
  if (values.length < SECTION_COUNT / 2) return Number.POSITIVE_INFINITY;
  const squares = values.reduce((sum, value) => sum + (value - centre) ** 2, 0);
  return (
    studentT(CONFIDENCE, values.length - 1) *
    Math.sqrt(squares / (values.length * (values.length - 1)))
  );
}
