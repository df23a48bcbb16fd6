/** A run as CI shows it. */

import { EXIT } from '../../core/errors.js';
import { decideGate, type Gate } from '../../core/gate.js';
import type { SloResult, Summary } from '../../core/summary.js';
import { exitCodeOf, runFailures } from '../../results/metrics/exit-code.js';
import { everySlo } from '../../results/metrics/slo.js';
import { gateOf, runDoubts, sloGate } from '../../results/metrics/verdict.js';
import type { FinishedRun } from '../../results/store/run-folder.js';
import { overviewRows } from '../overview.js';
import { describeBreaches, sloStageRows } from '../recovery.js';
import { describeLimit, describeValue } from '../slo-text.js';
import { breakdownsOf, groupRows, latencyRows } from '../tables.js';
import { describeSlowdowns, workloadStageTables } from '../tenants.js';
import { bySeverity, headline, isLatencyShown, renderSummary } from '../text.js';
import type { CiReport, CiSource } from './files.js';
import { type GateCheck, gateCheck, suiteName } from './junit.js';
import { checkTable, escaped, findingList, markdownList, markdownTable } from './markdown.js';

const NAME = 'loadgen run';
const MAX_ERRORS = 8;
const MAX_GROUPS = 40;

function sloCheck(slo: SloResult, summary: Summary): GateCheck {
  const { outcome, reasons } = sloGate(slo, summary);
  const doubts = outcome === 'fail' ? [] : [...runDoubts(summary), ...reasons];
  return {
    name: describeLimit(slo),
    outcome: doubts.length > 0 ? 'inconclusive' : outcome,
    detail: [`${describeValue(slo)}.`, ...describeBreaches(slo), ...doubts].join(' '),
  };
}

/** A run that failed outright fails in CI too, with or without SLOs. */
function overallGate(summary: Summary): Gate {
  const failures = runFailures(summary);
  return failures.length > 0 ? decideGate(failures, []) : gateOf(summary);
}

function figureBlocks({ summary, plan }: FinishedRun): string[] {
  const [header = [], ...latencies] = latencyRows(summary);
  const measured = latencies.filter(
    ([metric = '', ...cells]) => cells.length > 1 && isLatencyShown(metric, summary),
  );
  const errors = summary.errors
    .slice(0, MAX_ERRORS)
    .map(({ count, kind, message }) => `${count} × ${kind}: ${message}`);
  return [
    measured.length > 0 ? markdownTable([header, ...measured]) : '',
    markdownList(overviewRows(summary, plan).map(([label, text]) => `${label}: ${text}`)),
    markdownList(describeSlowdowns(summary)),
    ...[sloStageRows(summary), ...workloadStageTables(summary, 60)].map((rows) =>
      rows.length > 0 ? markdownTable(rows.slice(0, MAX_GROUPS + 1)) : '',
    ),
    ...breakdownsOf(summary).map(([title, groups]) =>
      markdownTable(groupRows(title, groups, 60).slice(0, MAX_GROUPS + 1)),
    ),
    errors.length > 0 ? `### Errors\n\n${markdownList(errors)}` : '',
  ];
}

function runReport(run: FinishedRun, command: string): CiReport {
  const { summary, plan } = run;
  const name = suiteName(command, plan.label);
  const gate = overallGate(summary);
  const slos = everySlo(summary).map((slo) => sloCheck(slo, summary));
  const hasSlos = slos.length > 0;
  const overall = gateCheck(gate, hasSlos ? 'Every SLO holds.' : 'The run ended, with no SLO set.');
  const exitCode = exitCodeOf(run);

  // Without an SLO nothing was tested, so "PASS" would claim too much.
  const isGated = hasSlos || gate.outcome !== 'pass' || exitCode !== EXIT.done;
  const blocks = [
    `## ${escaped(name)}`,
    isGated ? `**${gate.outcome.toUpperCase()}.** ${escaped(overall.detail)}` : '',
    escaped(headline(summary)),
    checkTable(slos),
    ...figureBlocks(run),
    findingList(bySeverity(summary.verdict.findings)),
  ];
  const output = renderSummary(summary, plan);
  return {
    suite: { name, exitCode, checks: [overall, ...slos], durationS: summary.duration_s, output },
    markdown: blocks.filter(Boolean).join('\n\n'),
  };
}

/** One report for a run, or one for each of its repeats. */
export function runSource(out?: string): CiSource<FinishedRun | readonly FinishedRun[]> {
  return {
    name: NAME,
    out,
    reportsOf: (runs) =>
      'plan' in runs
        ? [runReport(runs, NAME)]
        : runs.map((run, index) => runReport(run, `${NAME}, repeat ${index + 1}`)),
  };
}
