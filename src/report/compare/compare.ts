/** Compares each later side with the first. `Comparison` is what `compare --json` prints. */

import { conflict, EXIT, type UserError, userError } from '../../core/errors.js';
import { type Finding, hasFinding } from '../../core/finding.js';
import { withDoubts } from '../../core/gate.js';
import type { Summary } from '../../core/summary.js';
import {
  BREAKDOWNS,
  type Breakdown,
  type FigureSpec,
  figuresToCompare,
  type MeasuredRun,
  measureRun,
  readMedianTtfts,
} from '../../results/analysis/run-figures.js';
import { reportedWindow } from '../../results/analysis/steady-state.js';
import { missingRecords, openRun } from '../../results/analysis/stored-run.js';
import { everySlo, sloLabel } from '../../results/metrics/slo.js';
import { withSeverity } from '../../results/metrics/verdict.js';
import {
  type Difference,
  type DifferenceRule,
  differenceOf,
  type Measure,
  valueOver,
} from '../../results/stats/difference.js';
import { meanOf } from '../../results/stats/statistics.js';
import type { FinishedRun } from '../../results/store/run-folder.js';
import type { LabelledLine } from '../overview.js';
import { describeLoad } from '../plan-text.js';
import { setupOf } from '../setup.js';
import { cachedShare } from '../tables.js';
import { type ComparisonGate, comparisonGate, type GateInputs } from './gate.js';
import { type Side, warningsOf } from './sides.js';

const COMPARISON_FORMAT = 1;
/** The significance level of a whole table: how often identical runs may show any difference. */
const LEVEL = 0.05;
const MAX_GROUPS = 32;

export interface ComparedFigure {
  readonly name: string;
  readonly unit: FigureSpec['unit'];
  /** One for each side. */
  readonly values: readonly (number | null)[];
  /** One for each side after the first. */
  readonly differences: readonly Difference[];
}

/** A group's median TTFT over the whole run. */
export interface ComparedGroup extends ComparedFigure {
  readonly cached_share: readonly (number | null)[];
}

interface ComparedSide {
  /** Its folder, as given. */
  readonly name: string;
  readonly label: string;
  readonly runs: readonly string[];
  /** The server, model, workload, load and date, in words. */
  readonly setup: readonly LabelledLine[];
  /** The SLOs of its own that any of its runs missed. */
  readonly missed_slos: readonly string[];
}

export interface Comparison {
  readonly format: typeof COMPARISON_FORMAT;
  readonly simulated: boolean;
  readonly level: number;
  readonly basis: 'steady-state' | 'whole-run';
  readonly sides: readonly ComparedSide[];
  readonly warnings: readonly Finding[];
  readonly figures: readonly ComparedFigure[];
  readonly by: Readonly<Partial<Record<Breakdown, readonly ComparedGroup[]>>>;
  /** Null without `--max-regression`. */
  readonly gate: ComparisonGate | null;
}

/** A list of runs for each side. */
export type MeasuredSides = readonly (readonly MeasuredRun[])[];

/** Bonferroni's correction: divides the false-alarm level among the tests of a table. */
function confidenceOfEach(tests: number): number {
  return 1 - LEVEL / Math.max(1, tests);
}

/** Sequential, so that only one run is in memory at a time. */
async function forEachRun<Result>(
  sides: readonly Side[],
  read: (run: FinishedRun) => Promise<Result>,
): Promise<Result[][]> {
  const results: Result[][] = sides.map(() => []);
  for (const [index, side] of sides.entries()) {
    for (const run of side.runs) results[index]?.push(await read(run));
  }
  return results;
}

function compareMeasures(
  measures: readonly (readonly Measure[])[],
  rule: DifferenceRule,
): Pick<ComparedFigure, 'values' | 'differences'> {
  const [baseline = [], ...others] = measures;
  return {
    values: measures.map(valueOver),
    differences: others.map((other) => differenceOf(baseline, other, rule)),
  };
}

/** The table of overall figures and, with a limit, the gate on it. */
export function judgeFigures(
  inputs: Pick<GateInputs, 'sides' | 'measured' | 'figures' | 'gateOn'>,
  limit: number | null,
): Pick<Comparison, 'figures' | 'gate'> {
  const { figures, measured } = inputs;
  const [baseline = [], ...others] = measured;
  const confidence = confidenceOfEach(figures.length * others.length);
  return {
    figures: figures.map((figure) => ({
      name: figure.name,
      unit: figure.unit,
      values: measured.map(figure.valueOver),
      differences: others.map((other) => figure.compare(baseline, other, confidence)),
    })),
    gate: limit === null ? null : comparisonGate({ ...inputs, confidence, limit }),
  };
}

async function compareGroups(
  sides: readonly Side[],
  breakdown: Breakdown,
): Promise<ComparedGroup[]> {
  const groupsOf = ({ summary }: FinishedRun): Summary['by_model'] =>
    summary[`by_${breakdown}`] ?? {};
  const [first = [], ...others] = sides.map(({ runs }) =>
    runs.flatMap((run) => Object.keys(groupsOf(run))),
  );
  const names = [...new Set(first)]
    .filter((name) => others.every((other) => other.includes(name)))
    .slice(0, MAX_GROUPS);
  if (names.length < 2) return [];

  const read = await forEachRun(sides, async ({ folder }) =>
    readMedianTtfts(await openRun(folder), breakdown, names),
  );
  const confidence = confidenceOfEach(names.length * others.length);
  const rule = { confidence, isHigherBetter: false };
  return names.map((name) => {
    const medians = read.map((runs) => runs.map((medianOf) => medianOf(name)));
    const cached = sides.map(({ runs }) => {
      const shares = runs
        .flatMap((run) => groupsOf(run)[name] ?? [])
        .flatMap(({ tokens }) => cachedShare(tokens) ?? []);
      return shares.length === 0 ? null : meanOf(shares);
    });
    return { name, unit: 'ms', ...compareMeasures(medians, rule), cached_share: cached };
  });
}

function unjudgedWarning(figures: readonly ComparedFigure[]): Finding[] {
  const latencies = figures.filter(({ unit }) => unit === 'ms').flatMap((one) => one.differences);
  const isUnjudged = latencies.every(
    ({ verdict }) => verdict === 'too-few-samples' || verdict === 'not-measured',
  );
  const message =
    'No latency could be judged, so a regression would go unseen. Use longer runs, or --repeat.';
  return isUnjudged ? [{ code: 'few-samples', message }] : [];
}

/** Lost records lower a side's throughput, which would fail a good run or flatter a bad one. */
function cannotJudge(folder: string): UserError {
  const explanation = {
    problem: `Records of ${folder} are lost, so a regression cannot be judged.`,
    fix: 'Restore its files from a copy, or repeat the run. loadgen report shows what is left.',
  };
  return userError('records-lost', explanation, EXIT.failed);
}

function comparedSide({ name, label, runs }: Side): ComparedSide {
  const plans = runs.map(({ plan }) => plan);
  const loads = new Set(plans.map(({ load }) => describeLoad(load)));
  const missed = runs.flatMap(({ summary }) => everySlo(summary).filter(({ met }) => !met));
  return {
    name,
    label,
    runs: runs.map(({ folder }) => folder),
    setup: [
      ...setupOf(plans, runs[0]?.summary.started_at ?? null),
      ['Load', [...loads].join('; ')],
    ],
    missed_slos: [...new Set(missed.map(sloLabel))],
  };
}

export async function compareSides(
  sides: readonly Side[],
  maxRegression: number | null,
  gateOn: readonly string[] = [],
): Promise<{ comparison: Comparison; measured: MeasuredSides }> {
  const runs = sides.flatMap((side) => side.runs);
  const isSteady = runs.every(({ summary }) => summary.steady_state?.found);
  const damageWarnings: Finding[] = [];
  const measured = await forEachRun(sides, async ({ folder, summary }) => {
    const stored = await openRun(folder);
    const steady = summary.steady_state;
    const window = isSteady && steady?.found ? await reportedWindow(stored, steady) : null;
    const run = await measureRun(stored, summary, window);
    const missing = missingRecords(folder, run.metrics.recordsRead, summary);
    if (maxRegression !== null && (missing.length > 0 || summary.requests.lost)) {
      throw cannotJudge(folder);
    }
    damageWarnings.push(...missing);
    return run;
  });

  const hasWaits =
    runs.some(({ summary }) => hasFinding(summary, 'cap-limited')) ||
    gateOn.some((name) => name.includes('_from_due'));
  const limits = new Set(runs.map(({ plan }) => JSON.stringify(plan.goodput)));
  const hasGoodput = limits.size === 1 && runs[0]?.plan.goodput !== undefined;
  const hasItems = runs.every(({ summary }) => summary.throughput.items_per_s);
  if (!hasGoodput && gateOn.includes('goodput_rps')) {
    throw conflict(
      '--gate-on goodput_rps needs runs that all had the same --goodput limits.',
      'Repeat the runs with them, or gate on another figure.',
    );
  }
  const { figures, gate } = judgeFigures(
    { sides, measured, figures: figuresToCompare(hasWaits, hasGoodput, hasItems), gateOn },
    maxRegression,
  );
  const by: Partial<Record<Breakdown, ComparedGroup[]>> = {};
  for (const breakdown of BREAKDOWNS) {
    const groups = await compareGroups(sides, breakdown);
    if (groups.length > 0) by[breakdown] = groups;
  }

  const comparison: Comparison = {
    format: COMPARISON_FORMAT,
    simulated: runs.some(({ summary }) => summary.simulated),
    level: LEVEL,
    basis: isSteady ? 'steady-state' : 'whole-run',
    sides: sides.map(comparedSide),
    warnings: [...warningsOf(sides), ...damageWarnings, ...unjudgedWarning(figures)].map(
      withSeverity,
    ),
    figures,
    by,
    gate:
      gate &&
      withDoubts(
        gate,
        damageWarnings.map(({ message }) => message),
      ),
  };
  return { comparison, measured };
}
