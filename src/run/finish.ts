/** Builds and saves a summary, with its analysis and server metrics. A failure adds a finding. */

import { existsSync } from 'node:fs';
import { copyFile } from 'node:fs/promises';
import type { FindingCode } from '../core/codes.js';
import { errorMessage } from '../core/errors.js';
import { type Finding, findingsIn } from '../core/finding.js';
import type { Plan } from '../core/plan.js';
import type { Summary } from '../core/summary.js';
import { loadShard } from '../engine/shard-files.js';
import { printable } from '../io/text.js';
import { writeJson } from '../io/write-file.js';
import type { ShardResult } from '../results/metrics/run-metrics.js';
import { summarize } from '../results/metrics/summarize.js';
import { withSeverities, withVerdict } from '../results/metrics/verdict.js';
import { readRounds, scrapesFile } from '../results/store/blocks.js';
import { describeFaults, unreadableShards } from '../results/store/damage.js';
import { damagedFile, ignoreDamage } from '../results/store/json-file.js';
import { summaryFile } from '../results/store/layout.js';
import { listShards, readPlan, readSummary } from '../results/store/run-folder.js';
import { calibrationFindings } from './calibration.js';
import { recountShards } from './recount.js';

/** To exit promptly, a larger interrupted run leaves its analysis to `loadgen report`. */
const MAX_ANALYZED_AFTER_SIGNAL = 500_000;

/** A share of the run's duration. A wider spread of start times makes the result untrustworthy. */
const TOLERATED_SPREAD = 0.05;

interface FinishOptions {
  /** True when all the shards are expected, so that a missing one makes the result partial. */
  readonly isJoined?: boolean;
  /** Further findings for the verdict. */
  readonly findings?: readonly Finding[];
}

const SERVER_CODES = [
  'scrape-failed',
  'counter-reset',
  'server-count-differs',
  'queue-not-visible',
] as const;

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
  const reasons = ['analysis-failed', 'records-dropped', 'records-lost'];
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
      readRounds(folder, (damage) => {
        if (damage === 'corrupt') throw damagedFile(scrapesFile(folder), 'it has a damaged block');
      }),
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

/** How far apart the shards started, by their own clocks. */
export function startSpreadMs(shards: readonly Pick<ShardResult, 'host'>[]): number {
  const starts = shards.map(({ host }) => Date.parse(host.startedAt));
  return Math.max(...starts) - Math.min(...starts);
}

/** Whether `merge` found that the shards started apart, and by enough to distort the sum. */
function startedApart(plan: Plan, results: readonly ShardResult[], summary: Summary): boolean {
  const toleratedMs = (summary.duration_s ?? 0) * 1000 * TOLERATED_SPREAD;
  const isNoted = plan.findings.some(({ code }) => code === 'shards-not-together');
  return isNoted && startSpreadMs(results) > toleratedMs;
}

/** Rebuilds the summary from the folder's shard files, after a crash or a merge. */
export async function rebuildRun(folder: string, options: FinishOptions = {}): Promise<Summary> {
  const plan = await readPlan(folder);
  const unreadable = await unreadableShards(folder);
  const message = `${describeFaults(unreadable)} Such a shard is left out.`;
  const findings = [
    ...(options.findings ?? []),
    ...findingsIn({ 'records-lost': unreadable.length > 0 && message }),
  ];
  const results: ShardResult[] = [];
  for (const stored of await listShards(folder)) {
    const loaded = await loadShard(plan, stored);
    results.push(loaded.result);
    findings.push(...loaded.findings);
  }

  let summary = await finishRun(folder, plan, results, { ...options, findings });
  if (plan.scraping) summary = await withServerMetrics(folder, summary);
  if (startedApart(plan, results, summary)) {
    summary = { ...summary, verdict: { ...summary.verdict, trustworthy: false } };
  }
  return saveSummary(folder, summary);
}

/** The damaged file is kept, as it may hold figures that the other files no longer give. */
async function replaceDamagedSummary(folder: string): Promise<Summary> {
  const path = summaryFile(folder);
  if ((await listShards(folder)).length === 0) {
    throw damagedFile(path, 'it cannot be read, and there are no records to rebuild it from');
  }
  const kept = await copyFile(path, `${path}.damaged`).then(
    () => ' The old file is kept as summary.json.damaged.',
    () => '',
  );
  const message = `summary.json was damaged, and is rebuilt from the run's other files.${kept}`;
  return rebuildRun(folder, { findings: [{ code: 'summary-rebuilt', message }] });
}

/** False once record files were deleted, when the saved summary knows more than a new one would. */
async function hasRecordFiles(folder: string): Promise<boolean> {
  const shards = await listShards(folder);
  return (
    shards.length > 0 &&
    shards.every(({ host, workerFiles }) => workerFiles.length === host.workers)
  );
}

/** A run's summary. It is rebuilt if missing or damaged, or if the run crashed or is still going. */
export async function openSummary(folder: string): Promise<Summary> {
  await readPlan(folder);
  if (!existsSync(summaryFile(folder))) return rebuildRun(folder);
  const saved = await readSummary(folder).catch(ignoreDamage);
  if (saved === null) return replaceDamagedSummary(folder);

  const mayHaveGrown = saved.stop_cause === 'crashed' && saved.client.hosts <= 1;
  const mayBeRestored = saved.stop_cause === 'records-lost';
  if ((mayHaveGrown || mayBeRestored) && (await hasRecordFiles(folder))) return rebuildRun(folder);
  return needsAnalysis(saved) && (await hasRecordFiles(folder))
    ? saveSummary(folder, await withAnalysis(folder, saved))
    : withSeverities(saved);
}
