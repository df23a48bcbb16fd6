/** How the backlog and the latency moved while requests arrived, in equal slices of time. */
import type { RequestRecord } from '../../core/record.js';
import { type StoredRun, strandedBefore, wholeRun } from './stored-run.js';

const SLICES = 200;

export interface TimeSlice {
  /** Requests that were due and had not ended, at the slice's end. */
  backlog: number;
  /** Of the requests due in the slice: the successes, and their latencies from due, added up. */
  successes: number;
  firstOutputUs: number;
  endUs: number;
}

export interface LoadProfile {
  readonly sliceUs: number;
  readonly slices: readonly TimeSlice[];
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
  due.firstOutputUs += (firstUs ?? endUs) - dueUs;
  due.endUs += endUs - dueUs;
}

export async function readLoadProfile(run: StoredRun): Promise<LoadProfile> {
  const empty = (): TimeSlice => ({ backlog: 0, successes: 0, firstOutputUs: 0, endUs: 0 });
  const profile = {
    sliceUs: wholeRun(run).toUs / SLICES,
    slices: Array.from({ length: SLICES }, empty),
  };
  for await (const block of run.blocks()) {
    for (const record of block.records) addRecord(profile, record);
  }

  // So far each slice holds its change of the backlog.
  let recorded = 0;
  for (const [index, slice] of profile.slices.entries()) {
    recorded += slice.backlog;
    slice.backlog = recorded + strandedBefore(run, (index + 1) * profile.sliceUs);
  }
  return profile;
}
