import { errorMessage } from '../core/errors.js';
import type { Finding } from '../core/finding.js';
import type { Plan } from '../core/plan.js';
import type { Summary } from '../core/summary.js';
import { loadShard } from '../engine/shard-files.js';
import { printable } from '../io/text.js';
import type { ShardResult } from '../results/metrics/shard-result.js';
import { summarize } from '../results/metrics/summarize.js';
import { listShards, readPlan, readSummary } from '../results/store/run-folder.js';
import { checkSummaryShape } from '../results/store/summary-shape.js';
import { calibrationFindings } from './calibration.js';
import {
  awaitsAnalysis,
  saveSummary,
  withAnalysis,
  withFindings,
  withServerMetrics,
} from './results.js';

/** After a signal, a longer run leaves its analysis to `loadgen report`. */
const MOST_WHEN_URGENT = 500_000;

function needsCount(part: ShardResult): boolean {
  return part.tally.evidence.awaitingCount > 0 && !part.last?.end?.diskTrouble;
}

/** Gives the tokenizer its turn, now that it can disturb no timestamp. */
async function recounted(
  folder: string,
  plan: Plan,
  parts: readonly ShardResult[],
): Promise<readonly ShardResult[]> {
  const reference = plan.workload.tokenizerFile?.path ?? plan.workload.tokenizer;
  if (reference === null || !parts.some(needsCount)) return parts;

  const { recountShard: recountPart } = await import('./recount.js');
  const tokenizer = await (await import('../workload/tokenizer/tokenizer.js')).loadTokenizer(
    reference,
  );
  const stored = await listShards(folder);
  const counted: ShardResult[] = [];
  for (const part of parts) {
    const files = stored.find(({ host }) => host.shard.index === part.host.shard.index);
    counted.push(
      files && needsCount(part) ? await recountPart(plan, part, files, tokenizer) : part,
    );
  }
  return counted;
}

export interface Finishing {
  /** True when the parts are meant to be all the shards, so that a missing one makes it partial. */
  readonly isJoined?: boolean;
  /** Further findings for the verdict. */
  readonly findings?: readonly Finding[];
}

/** Makes the summary and saves it. Nothing that fails here loses the result: it becomes a finding. */
export async function finishRun(
  folder: string,
  plan: Plan,
  measured: readonly ShardResult[],
  { isJoined, findings: given = [] }: Finishing = {},
): Promise<Summary> {
  const findings = [...given];
  const parts = await recounted(folder, plan, measured).catch((error: unknown) => {
    const message = `The tokenizer could not count the replies: ${printable(errorMessage(error))}`;
    findings.push({ code: 'recount-failed', message });
    return measured;
  });

  findings.push(...(await calibrationFindings(plan, parts)));
  const summary = withFindings(summarize(plan, parts, isJoined), findings);
  // The analysis reads every record again, so what is known is saved before it begins.
  const saved = await saveSummary(folder, summary);
  const isUrgent = summary.stop_cause === 'interrupted' && summary.requests.due > MOST_WHEN_URGENT;
  return isUrgent ? saved : saveSummary(folder, await withAnalysis(folder, summary));
}

/** Makes the summary again from what the folder's parts hold: after a crash, or after a merge. */
export async function rebuildRun(folder: string, finishing: Finishing = {}): Promise<Summary> {
  const plan = await readPlan(folder);
  const findings = [...(finishing.findings ?? [])];
  const parts: ShardResult[] = [];
  for (const stored of await listShards(folder)) {
    const part = await loadShard(plan, stored, (path, damage) => {
      const how = damage === 'torn' ? 'ends in the middle of a block' : 'has a damaged block';
      findings.push({
        code: 'records-damaged',
        message: `${path} ${how}. What came before it is kept.`,
      });
    });
    parts.push(part);
  }
  const summary = await finishRun(folder, plan, parts, { ...finishing, findings });
  return plan.scraping ? saveSummary(folder, await withServerMetrics(folder, summary)) : summary;
}

/** A run's summary, rebuilt if it has none. One that seemed to have crashed may since have gone on. */
export async function openSummary(folder: string): Promise<Summary> {
  await readPlan(folder);
  const saved = await readSummary(folder);
  if (saved !== null) checkSummaryShape(folder, saved);
  const isFinal = saved !== null && (saved.stop_cause !== 'crashed' || saved.client.hosts > 1);
  if (!isFinal) return rebuildRun(folder);
  return awaitsAnalysis(saved) ? saveSummary(folder, await withAnalysis(folder, saved)) : saved;
}
