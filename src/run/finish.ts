/** Builds and saves a summary, with its analysis and server metrics. A failure adds a finding. */

import * as v from 'valibot';
import type { FindingCode } from '../core/codes.js';
import { errorMessage } from '../core/errors.js';
import type { Finding } from '../core/finding.js';
import type { Plan } from '../core/plan.js';
import type { Summary } from '../core/summary.js';
import { loadShard } from '../engine/shard-files.js';
import { printable } from '../io/text.js';
import { MAPPING, mappingOf, validate } from '../io/validate.js';
import { writeJson } from '../io/write-file.js';
import type { ShardResult } from '../results/metrics/run-metrics.js';
import { summarize } from '../results/metrics/summarize.js';
import { withSeverities, withVerdict } from '../results/metrics/verdict.js';
import { readRounds } from '../results/store/blocks.js';
import { invalidField } from '../results/store/json-file.js';
import { summaryFile } from '../results/store/layout.js';
import { listShards, readPlan, readSummary } from '../results/store/run-folder.js';
import { calibrationFindings } from './calibration.js';
import { recountShards } from './recount.js';

/** To exit promptly, a larger interrupted run leaves its analysis to `loadgen report`. */
const MAX_ANALYZED_AFTER_SIGNAL = 500_000;

const FIGURE = v.nullable(v.number());
const FIGURES: v.GenericSchema = v.lazy(() => mappingOf(v.string(), v.union([FIGURE, FIGURES])));
const MESSAGES = v.array(v.object({ message: v.string() }));

/** Checked so that a damaged summary gives a clear error, and not a crash in a report. */
const STORED_SUMMARY = v.object({
  duration_s: FIGURE,
  verdict: v.object({ findings: MESSAGES }),
  requests: FIGURES,
  load: FIGURES,
  tokens: v.object({ input: FIGURE, output: FIGURE }),
  throughput: FIGURES,
  latency_ms: FIGURES,
  not_measured: MAPPING,
  slo: v.array(v.object({ metric: v.string() })),
  errors: MESSAGES,
  client: MAPPING,
});

interface FinishOptions {
  /** True when all the shards are expected, so that a missing one makes the result partial. */
  readonly isJoined?: boolean;
  /** Further findings for the verdict. */
  readonly findings?: readonly Finding[];
}

const SERVER_CODES = ['scrape-failed', 'counter-reset', 'server-count-differs'] as const;

export function withFindings(summary: Summary, more: readonly Finding[]): Summary {
  const findings = [...summary.verdict.findings, ...more];
  return withVerdict({ ...summary, verdict: { ...summary.verdict, findings } });
}

function withoutFindings(summary: Summary, codes: readonly FindingCode[]): Summary {
  const findings = summary.verdict.findings.filter(({ code }) => !codes.includes(code));
  return { ...summary, verdict: { ...summary.verdict, findings } };
}

function withFailure(summary: Summary, code: FindingCode, what: string, error: unknown): Summary {
  return withFindings(summary, [{ code, message: `${what}: ${printable(errorMessage(error))}` }]);
}

export async function saveSummary(folder: string, given: Summary): Promise<Summary> {
  const summary = withVerdict(withoutFindings(given, ['summary-not-saved']));
  try {
    await writeJson(summaryFile(folder), summary);
    return summary;
  } catch (error) {
    return withFailure(summary, 'summary-not-saved', 'This summary could not be saved', error);
  }
}

/** True for a summary whose run was stopped before the analysis. */
function needsAnalysis({ steady_state, verdict }: Summary): boolean {
  const reasons = ['analysis-failed', 'records-dropped'];
  return steady_state === undefined && !verdict.findings.some(({ code }) => reasons.includes(code));
}

export async function withAnalysis(folder: string, summary: Summary): Promise<Summary> {
  try {
    const { analyze } = await import('../results/analysis/analyze.js');
    const { openRun } = await import('../results/analysis/stored-run.js');
    return await analyze(await openRun(folder), summary);
  } catch (error) {
    return withFailure(summary, 'analysis-failed', 'The records could not be analysed', error);
  }
}

/** Replaces the summary's server metrics, since the scrapes file may have grown. */
export async function withServerMetrics(folder: string, earlier: Summary): Promise<Summary> {
  const summary = withoutFindings(earlier, SERVER_CODES);
  try {
    const { serverFindings, summarizeServer } = await import(
      '../results/analysis/server-metrics.js'
    );
    const { openRun } = await import('../results/analysis/stored-run.js');
    const server = await summarizeServer(
      readRounds(folder),
      summary,
      (await openRun(folder)).endUs,
    );
    if (server === null) return summary;
    return withFindings({ ...summary, server_metrics: server }, serverFindings(server, summary));
  } catch (error) {
    return withFailure(summary, 'scrape-failed', "The server's metrics could not be read", error);
  }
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
      const message = `${path} ${how}. What came before it is kept.`;
      findings.push({ code: 'records-damaged', message });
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
  if (saved === null) return rebuildRun(folder);
  validate(STORED_SUMMARY, saved, (field) => invalidField(summaryFile(folder), field));
  const isFinal = saved.stop_cause !== 'crashed' || saved.client.hosts > 1;
  if (!isFinal) return rebuildRun(folder);
  return needsAnalysis(saved)
    ? saveSummary(folder, await withAnalysis(folder, saved))
    : withSeverities(saved);
}
