/** Saves a part's histograms, and reads a part back, whether or not its run ended in order. */

import type { Plan } from '../core/plan.js';
import type { JournalEntry } from '../core/run-data.js';
import { writeJson } from '../io/write-file.js';
import { RunMetrics, type RunMetricsData } from '../results/metrics/run-metrics.js';
import type { ShardResult } from '../results/metrics/shard-result.js';
import { readVersioned } from '../results/store/json-file.js';
import { histogramsFile, PART_FORMAT } from '../results/store/layout.js';
import {
  type OnDamage,
  readBlocks,
  readJournal,
  type StoredShard,
} from '../results/store/run-folder.js';

export function saveHistograms(partPath: string, tally: RunMetrics): Promise<void> {
  return writeJson(histogramsFile(partPath), { format: PART_FORMAT, ...tally.toData() }, 0);
}

/** Without saved histograms they are rebuilt from the blocks, which gives the same ones. */
export async function loadShard(
  plan: Plan,
  stored: StoredShard,
  onDamage?: OnDamage,
): Promise<ShardResult> {
  let last: JournalEntry | null = null;
  for await (const entry of readJournal(stored)) last = entry;

  const tally = new RunMetrics(plan);
  const fields = ['all', 'groups', 'evidence', 'errors'] as const;
  const saved = await readVersioned<RunMetricsData>(
    histogramsFile(stored.path),
    PART_FORMAT,
    fields,
  );
  if (saved !== null) tally.merge(saved);
  else for await (const block of readBlocks([stored], onDamage)) tally.addBlock(block);
  return { host: stored.host, last, tally };
}
