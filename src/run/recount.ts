import type { Plan } from '../core/plan.js';
import type { RequestRecord } from '../core/record.js';
import { saveHistograms } from '../engine/shard-files.js';
import { writeAtomically } from '../io/write-file.js';
import { RunMetrics } from '../results/metrics/run-metrics.js';
import type { ShardResult } from '../results/metrics/shard-result.js';
import { readBlockFile, storedBlock } from '../results/store/blocks.js';
import { encodeEntry } from '../results/store/log-file.js';
import type { StoredShard } from '../results/store/run-folder.js';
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
 * Counts the replies that the server did not, from the text that was kept for it. The files of a
 * part that ended in order are replaced, which drops that text; a crashed one's are only read.
 */
export async function recountShard(
  plan: Plan,
  part: ShardResult,
  stored: StoredShard,
  tokenizer: Tokenizer,
): Promise<ShardResult> {
  const isClosed = part.last?.end !== undefined;
  const tally = new RunMetrics(plan);
  async function* recounted(path: string): AsyncGenerator<Uint8Array> {
    for await (const block of readBlockFile(path)) {
      const records = block.records.map((record) =>
        countedRecord(record, tokenizer, plan.recordEvents),
      );
      tally.addBlock({ ...block, records });
      yield encodeEntry(storedBlock({ ...block, records }));
    }
  }
  for (const path of stored.workerFiles) {
    if (isClosed) await writeAtomically(path, recounted(path));
    else for await (const _ of recounted(path));
  }
  if (isClosed) await saveHistograms(stored.path, tally);
  return { ...part, tally };
}
