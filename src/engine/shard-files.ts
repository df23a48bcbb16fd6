/** Saves a shard's histograms, and loads a shard's results, including after a crash. */

import { existsSync } from 'node:fs';
import { type Finding, findingsIn } from '../core/finding.js';
import type { Plan } from '../core/plan.js';
import { writeJson } from '../io/write-file.js';
import type { ShardResult } from '../results/metrics/run-metrics.js';
import { RunMetrics, type RunMetricsData } from '../results/metrics/run-metrics.js';
import { describeFaults, ShardReader } from '../results/store/damage.js';
import { ignoreDamage } from '../results/store/json-file.js';
import { histogramsFile, SHARD_FORMAT } from '../results/store/layout.js';
import { readChecked, type StoredShard } from '../results/store/run-folder.js';
import { STORED_HISTOGRAMS } from '../results/store/schemas.js';

export function saveHistograms(shardPath: string, metrics: RunMetrics): Promise<void> {
  return writeJson(histogramsFile(shardPath), { format: SHARD_FORMAT, ...metrics.toData() }, 0);
}

function damageFindings(
  { faults, hasLostRecords }: ShardReader,
  hasHistograms: boolean,
): Finding[] {
  const kept = hasHistograms
    ? 'The saved histograms count every request, but the records cannot be analysed.'
    : 'The figures cover only the records that could be read.';
  return findingsIn({
    'records-lost': hasLostRecords && `${describeFaults(faults)} ${kept}`,
    'records-damaged':
      !hasLostRecords && faults.length > 0 && `${describeFaults(faults)} The rest is kept.`,
  });
}

/** Histograms that are absent or damaged are rebuilt from the blocks, with identical results. */
export async function loadShard(
  plan: Plan,
  stored: StoredShard,
): Promise<{ result: ShardResult; findings: Finding[] }> {
  const path = histogramsFile(stored.path);
  const saved = await readChecked<RunMetricsData>(path, SHARD_FORMAT, STORED_HISTOGRAMS).catch(
    ignoreDamage,
  );
  const metrics = new RunMetrics(plan);
  if (saved !== null) metrics.merge(saved);

  const reader = new ShardReader(stored);
  for await (const block of reader.blocks()) if (saved === null) metrics.addBlock(block);
  if (reader.records < metrics.all.recorded) reader.noteShortfall();

  const rebuilt = `parts/${stored.host.shard.index}/histograms.json is damaged, and the records were used in its place.`;
  const findings = [
    ...findingsIn({ 'summary-rebuilt': saved === null && existsSync(path) && rebuilt }),
    ...damageFindings(reader, saved !== null),
  ];
  const uncounted = Math.max(0, reader.expectedRecords - metrics.all.recorded);
  const lost = reader.hasLostRecords ? uncounted : undefined;
  return { result: { host: stored.host, last: reader.last, metrics, lost }, findings };
}
