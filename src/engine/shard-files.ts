/** Saves a shard's histograms, and loads a shard's results, including after a crash. */

import type { Plan } from '../core/plan.js';
import type { JournalEntry } from '../core/run-data.js';
import { writeJson } from '../io/write-file.js';
import type { ShardResult } from '../results/metrics/run-metrics.js';
import { RunMetrics, type RunMetricsData } from '../results/metrics/run-metrics.js';
import { readJournal } from '../results/store/blocks.js';
import { readVersioned } from '../results/store/json-file.js';
import { histogramsFile, SHARD_FORMAT } from '../results/store/layout.js';
import { type OnDamage, readBlocks, type StoredShard } from '../results/store/run-folder.js';

export function saveHistograms(shardPath: string, metrics: RunMetrics): Promise<void> {
  return writeJson(histogramsFile(shardPath), { format: SHARD_FORMAT, ...metrics.toData() }, 0);
}

/** Histograms that were not saved are rebuilt from the blocks, with identical results. */
export async function loadShard(
  plan: Plan,
  stored: StoredShard,
  onDamage?: OnDamage,
): Promise<ShardResult> {
  let last: JournalEntry | null = null;
  for await (const entry of readJournal(stored)) last = entry;

  const metrics = new RunMetrics(plan);
  const fields = ['all', 'groups', 'evidence', 'errors'] as const;
  const saved = await readVersioned<RunMetricsData>(
    histogramsFile(stored.path),
    SHARD_FORMAT,
    fields,
  );
  if (saved !== null) metrics.merge(saved);
  else for await (const block of readBlocks([stored], onDamage)) metrics.addBlock(block);
  return { host: stored.host, last, metrics };
}
