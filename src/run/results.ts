/** Saves a summary, and adds the analysis and server metrics. A failure only adds a finding. */

import type { FindingCode } from '../core/codes.js';
import { errorMessage } from '../core/errors.js';
import type { Finding } from '../core/finding.js';
import type { Summary } from '../core/summary.js';
import { printable } from '../io/text.js';
import { writeJson } from '../io/write-file.js';
import { summaryFile } from '../results/store/layout.js';
import { readRounds } from '../results/store/scrapes.js';

const SERVER_CODES = ['scrape-failed', 'counter-reset', 'server-count-differs'] as const;

export function withFindings(summary: Summary, more: readonly Finding[]): Summary {
  const findings = [...summary.verdict.findings, ...more];
  return { ...summary, verdict: { ...summary.verdict, findings } };
}

function withoutFindings(summary: Summary, codes: readonly FindingCode[]): Summary {
  const findings = summary.verdict.findings.filter(({ code }) => !codes.includes(code));
  return { ...summary, verdict: { ...summary.verdict, findings } };
}

function withFailure(summary: Summary, code: FindingCode, what: string, error: unknown): Summary {
  return withFindings(summary, [{ code, message: `${what}: ${printable(errorMessage(error))}` }]);
}

export async function saveSummary(folder: string, given: Summary): Promise<Summary> {
  const summary = withoutFindings(given, ['summary-not-saved']);
  try {
    await writeJson(summaryFile(folder), summary);
    return summary;
  } catch (error) {
    return withFailure(summary, 'summary-not-saved', 'This summary could not be saved', error);
  }
}

/** True for a summary whose run was stopped before the analysis. */
export function needsAnalysis({ steady_state, verdict }: Summary): boolean {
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
