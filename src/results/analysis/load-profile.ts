/** Backlog and latency during the arrivals, in equal time slices. */
import type { RequestRecord } from '../../core/record.js';
import { sumBy } from '../stats/statistics.js';
import { neverAdmittedBefore, type StoredRun, wholeRun } from './stored-run.js';

const SLICES = 200;

export interface TimeSlice {
  /** Requests that were due and had not ended, at the slice's end. */
  backlog: number;
  /** Of the requests due in the slice: the successes, and the sums of their latencies from due. */
  successes: number;
  firstOutputSumUs: number;
  endSumUs: number;
}

export interface LoadProfile {
  readonly sliceUs: number;
  readonly slices: readonly TimeSlice[];
}

export type SliceLatency = 'firstOutputSumUs' | 'endSumUs';

export function successesIn(slices: readonly TimeSlice[]): number {
  return sumBy(slices, (slice) => slice.successes);
}

/** NaN without a success. */
export function meanUs(slices: readonly TimeSlice[], latency: SliceLatency): number {
  return sumBy(slices, (slice) => slice[latency]) / successesIn(slices);
}

function addRecord({ slices, sliceUs }: LoadProfile, record: RequestRecord): void {
  const { dueUs, firstUs, endUs } = record;
  const due = slices[Math.min(SLICES - 1, Math.floor(dueUs / sliceUs))];
  const ended = slices[Math.floor(endUs / sliceUs)];
  if (due === undefined) return;
  due.backlog++;
  if (ended !== undefined) ended.backlog--;
  if (record.outcome !== 'succeeded') return;
  due.successes++;
  due.firstOutputSumUs += (firstUs ?? endUs) - dueUs;
  due.endSumUs += endUs - dueUs;
}

export async function readLoadProfile(run: StoredRun): Promise<LoadProfile> {
  const empty = (): TimeSlice => ({ backlog: 0, successes: 0, firstOutputSumUs: 0, endSumUs: 0 });
  const profile = {
    sliceUs: wholeRun(run).toUs / SLICES,
    slices: Array.from({ length: SLICES }, empty),
  };
  for await (const block of run.blocks()) {
    for (const record of block.records) addRecord(profile, record);
  }

  // Each slice holds its change in backlog, so take the running total.
  let recorded = 0;
  for (const [index, slice] of profile.slices.entries()) {
    recorded += slice.backlog;
    slice.backlog = recorded + neverAdmittedBefore(run, (index + 1) * profile.sliceUs);
  }
  return profile;
}
