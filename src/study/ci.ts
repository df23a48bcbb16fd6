/** The exit codes of a capacity search and a sweep, and their results as CI shows them. */
import { EXIT } from '../core/errors.js';
import { decideGate, type Gate } from '../core/gate.js';
import type { RunOptions } from '../options/parse.js';
import { RUN_OPTIONS } from '../options/table.js';
import type { CiReport, CiSource } from '../report/ci/files.js';
import { type GateCheck, gateCheck, suiteName } from '../report/ci/junit.js';
import { escaped, findingList, markdownList, markdownTable } from '../report/ci/markdown.js';
import { describeLimit, describeValue } from '../report/slo-text.js';
import { capacityRows, describeCapacity, renderCapacity } from './capacity/report.js';
import type { CapacityResult } from './capacity/result.js';
import type { FinishedStudy, StudyResult } from './study.js';
import { describeKnees, renderSweep, sweepRows } from './sweep/report.js';
import type { SweepResult } from './sweep/result.js';

type GatedResult = StudyResult & { readonly gate: Gate };

/** With `--strict`, an inconclusive study exits with 4 in place of its usual code. */
export function withStrictness<Result extends { readonly gate: Gate }>(
  options: Pick<RunOptions, 'strict'>,
  exitCodeOf: (result: Result) => number,
): (result: Result) => number {
  const isStrict = RUN_OPTIONS.strict.parse('--strict', options.strict ?? false);
  return (result) =>
    isStrict && result.gate.outcome === 'inconclusive' ? EXIT.inconclusive : exitCodeOf(result);
}

export function capacityExitCode(result: CapacityResult): number {
  const { capacity_rps, limited_by, status, findings, trials } = result;
  if (capacity_rps !== null) return EXIT.done;
  const isBroken =
    trials.length === 0 && findings.some(({ code }) => code === 'lone-request-failed');
  const isMissed = limited_by === 'server' && status === 'complete' && !isBroken;
  return isMissed ? EXIT.sloMissed : EXIT.failed;
}

export function sweepExitCode({ status, points }: SweepResult): number {
  const runs = points.flatMap((point) => point.runs);
  if (status === 'partial' || !runs.some((run) => run.figures.requests_per_s)) return EXIT.failed;
  const isMissed = points.every((point) => point.runs.some((run) => run.slo_met === false));
  return isMissed ? EXIT.sloMissed : EXIT.done;
}

interface StudyText {
  readonly label: string | undefined;
  readonly sentences: readonly string[];
  readonly rows: readonly (readonly string[])[];
  readonly output: string;
  readonly checks: readonly GateCheck[];
}

function studyReport(result: GatedResult, exitCode: number, text: StudyText): CiReport {
  const { label, sentences, rows, output, checks } = text;
  const name = suiteName(`loadgen ${result.study}`, label);
  const mark = result.simulated ? 'SIMULATED ' : '';
  // The command can fail where its gate has no objection, as when no request succeeded.
  const isUnexplained = exitCode !== EXIT.done && result.gate.outcome === 'pass';
  const gate = isUnexplained ? decideGate([], ['No load was shown to be served.']) : result.gate;
  const overall = gateCheck(gate, sentences.join(' ') || 'The study ended.');

  const blocks = [
    `## ${mark}${escaped(name)}`,
    `**${gate.outcome.toUpperCase()}.** ${escaped(gate.reasons.join(' '))}`.trimEnd(),
    markdownList(sentences.filter((sentence) => !sentence.startsWith('INCONCLUSIVE'))),
    rows.length > 1 ? markdownTable(rows) : '',
    findingList(result.findings),
  ];
  return {
    suite: {
      name,
      exitCode,
      checks: [overall, ...checks],
      durationS: result.load_s,
      output: mark + output,
    },
    markdown: blocks.filter(Boolean).join('\n\n'),
  };
}

function capacityReport(result: CapacityResult, options: RunOptions): CiReport {
  const { slo: slos, gate, capacity_rps } = result;
  const load = capacity_rps === null ? 'the lightest load' : 'the highest load that passed';
  const metOutcome = gate.outcome === 'pass' ? 'pass' : 'inconclusive';
  const missedOutcome = gate.outcome === 'fail' ? 'fail' : 'inconclusive';
  return studyReport(result, withStrictness(options, capacityExitCode)(result), {
    label: options.label,
    sentences: describeCapacity(result),
    rows: capacityRows(result),
    output: renderCapacity(result),
    checks: slos.map((slo) => ({
      name: describeLimit(slo),
      outcome: slo.met ? metOutcome : missedOutcome,
      detail: `${describeValue(slo)}, at ${load}.`,
    })),
  });
}

function sweepReport(result: SweepResult, options: RunOptions): CiReport {
  return studyReport(result, withStrictness(options, sweepExitCode)(result), {
    label: options.label,
    sentences: describeKnees(result),
    rows: sweepRows(result),
    output: renderSweep(result),
    checks: [],
  });
}

export function capacitySource(options: RunOptions): CiSource<FinishedStudy<CapacityResult>> {
  return {
    name: 'loadgen capacity',
    out: options.out,
    reportsOf: ({ result }) => [capacityReport(result, options)],
  };
}

export function sweepSource(options: RunOptions): CiSource<FinishedStudy<SweepResult>> {
  return {
    name: 'loadgen sweep',
    out: options.out,
    reportsOf: ({ result }) => [sweepReport(result, options)],
  };
}
