import type { RequestRecord } from '../../core/record.js';
import { durationsOf } from '../metrics/durations.js';
import { BatchedHistogram, batchAt } from '../stats/batched-histogram.js';
import type { StoredRun } from './stored-run.js';

/** Each gives a record's group, under the name that the summary has for it. */
const GROUP_OF = {
  turn: ({ turn }: RequestRecord) => String(turn + 1),
  model: ({ model }: RequestRecord) => model,
  stage: ({ stage }: RequestRecord) => stage ?? '',
  workload: ({ workload }: RequestRecord) => workload ?? '',
};

export type Breakdown = keyof typeof GROUP_OF;
export const BREAKDOWNS = Object.keys(GROUP_OF) as Breakdown[];

async function eachSuccess(run: StoredRun, visit: (record: RequestRecord) => void): Promise<void> {
  for await (const { records } of run.blocks()) {
    for (const record of records) if (record.outcome === 'succeeded') visit(record);
  }
}

/** Each group is batched over its own span of time, as a stage or a turn may fill little of a run. */
export async function readTtftByGroup(
  run: StoredRun,
  breakdown: Breakdown,
  names: readonly string[],
): Promise<ReadonlyMap<string, { readonly ttft: BatchedHistogram }>> {
  const groups = new Map(
    names.map((name) => [
      name,
      { fromUs: Number.POSITIVE_INFINITY, toUs: 0, ttft: new BatchedHistogram() },
    ]),
  );
  await eachSuccess(run, (record) => {
    const group = groups.get(GROUP_OF[breakdown](record));
    if (group === undefined) return;
    group.fromUs = Math.min(group.fromUs, record.dueUs);
    group.toUs = Math.max(group.toUs, record.dueUs + 1);
  });
  await eachSuccess(run, (record) => {
    const group = groups.get(GROUP_OF[breakdown](record));
    group?.ttft.record(batchAt(group, record.dueUs), durationsOf(record).ttft);
  });
  return groups;
}
