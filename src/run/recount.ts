import type { Plan } from '../core/plan.js';
import type { RequestRecord } from '../core/record.js';
import { saveHistograms } from '../engine/shard-files.js';
import { writeAtomically } from '../io/write-file.js';
import type { ShardResult } from '../results/metrics/run-metrics.js';
import { RunMetrics } from '../results/metrics/run-metrics.js';
import { readBlockFile, storedBlock } from '../results/store/blocks.js';
import { encodeEntry } from '../results/store/log-file.js';
import { listShards, type StoredShard } from '../results/store/run-folder.js';
import type { Tokenizer } from '../workload/tokenizer/tokenizer.js';

function countedRecord(
  record: RequestRecord,
  tokenizer: Tokenizer,
  keepsText: boolean,
): RequestRecord {
  if (!record.text || record.outcome !== 'succeeded' || record.outputSource === 'server')
    return record;
  const outputTokens = tokenizer.count(record.text);
  return {
    ...record,
    outputTokens,
    outputSource: 'tokenizer',
    text: keepsText ? record.text : null,
  };
}

/**
 * Tokenizes the stored text of replies that had no server count. A shard that ended cleanly has
 * its files rewritten without that text; a crashed shard's files are only read.
 */
async function recountShard(
  plan: Plan,
  result: ShardResult,
  stored: StoredShard,
  tokenizer: Tokenizer,
): Promise<ShardResult> {
  const isClosed = result.last?.end !== undefined;
  const metrics = new RunMetrics(plan);
  async function* recounted(path: string): AsyncGenerator<Uint8Array> {
    for await (const block of readBlockFile(path)) {
      const records = block.records.map((record) =>
        countedRecord(record, tokenizer, plan.recordEvents),
      );
      metrics.addBlock({ ...block, records });
      yield encodeEntry(storedBlock({ ...block, records }));
    }
  }
  for (const path of stored.workerFiles) {
    if (isClosed) await writeAtomically(path, recounted(path));
    else for await (const _ of recounted(path));
  }
  if (isClosed) await saveHistograms(stored.path, metrics);
  return { ...result, metrics };
}

function needsCount(result: ShardResult): boolean {
  const hasAllRecords = result.lost === undefined && !result.last?.end?.diskTrouble;
  return result.metrics.evidence.awaitingCount > 0 && hasAllRecords;
}

/** Runs after the load, when tokenizing can no longer delay a timestamp. */
export async function recountShards(
  folder: string,
  plan: Plan,
  results: readonly ShardResult[],
): Promise<readonly ShardResult[]> {
  const reference = plan.workload.tokenizerFile?.path ?? plan.workload.tokenizer;
  if (reference === null || !results.some(needsCount)) return results;

  const { loadTokenizer } = await import('../workload/tokenizer/tokenizer.js');
  const tokenizer = await loadTokenizer(reference);
  const stored = await listShards(folder);
  const counted: ShardResult[] = [];
  for (const result of results) {
    const files = stored.find(({ host }) => host.shard.index === result.host.shard.index);
    const isCountable = files !== undefined && needsCount(result);
    counted.push(isCountable ? await recountShard(plan, result, files, tokenizer) : result);
  }
  return counted;
}
