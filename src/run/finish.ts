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
import { recountShards } from './recount.js';
import {
  needsAnalysis,
  saveSummary,
  withAnalysis,
  withFindings,
  withServerMetrics,
} from './results.js';

/** To exit promptly, a larger interrupted run leaves its analysis to `loadgen report`. */
const MAX_ANALYZED_AFTER_SIGNAL = 500_000;

interface FinishOptions {
  /** True when all the shards are expected, so that a missing one makes the result partial. */
  readonly isJoined?: boolean;
  /** Further findings for the verdict. */
  readonly findings?: readonly Finding[];
}

/** Builds and saves the summary. A failure here becomes a finding, so the result is never lost. */
export async function finishRun(
  folder: string,
  plan: Plan,
  measured: readonly ShardResult[],
  { isJoined, findings: given = [] }: FinishOptions = {},
): Promise<Summary> {
  const findings = [...given];
  const results = await recountShards(folder, plan, measured).catch((error: unknown) => {
    const message = `The tokenizer could not count the replies: ${printable(errorMessage(error))}`;
    findings.push({ code: 'recount-failed', message });
    return measured;
  });

  findings.push(...(await calibrationFindings(plan, results)));
  const summary = withFindings(summarize(plan, results, isJoined), findings);
  // The analysis reads every record again, so the summary is saved first.
  const saved = await saveSummary(folder, summary);
  const skipsAnalysis =
    summary.stop_cause === 'interrupted' && summary.requests.due > MAX_ANALYZED_AFTER_SIGNAL;
  return skipsAnalysis ? saved : saveSummary(folder, await withAnalysis(folder, summary));
}

/** Rebuilds the summary from the folder's shard files, after a crash or a merge. */
export async function rebuildRun(folder: string, options: FinishOptions = {}): Promise<Summary> {
  const plan = await readPlan(folder);
  const findings = [...(options.findings ?? [])];
  const results: ShardResult[] = [];
  for (const stored of await listShards(folder)) {
    const result = await loadShard(plan, stored, (path, damage) => {
      const how = damage === 'torn' ? 'ends in the middle of a block' : 'has a damaged block';
      findings.push({
        code: 'records-damaged',
        message: `${path} ${how}. What came before it is kept.`,
      });
    });
    results.push(result);
  }
  const summary = await finishRun(folder, plan, results, { ...options, findings });
  return plan.scraping ? saveSummary(folder, await withServerMetrics(folder, summary)) : summary;
}

/** A run's summary. It is rebuilt if missing, or if marked crashed: the run may have continued. */
export async function openSummary(folder: string): Promise<Summary> {
  await readPlan(folder);
  const saved = await readSummary(folder);
  if (saved !== null) checkSummaryShape(folder, saved);
  const isFinal = saved !== null && (saved.stop_cause !== 'crashed' || saved.client.hosts > 1);
  if (!isFinal) return rebuildRun(folder);
  return needsAnalysis(saved) ? saveSummary(folder, await withAnalysis(folder, saved)) : saved;
}
