/** The gate of `compare --max-regression`: a regression is shown, ruled out, or neither. */
import { decideGate, type Gate } from '../../core/gate.js';
import { formatNumber, formatShare } from '../../io/text.js';
import type { FigureSpec, MeasuredRun } from '../../results/analysis/run-figures.js';
import { dataFactorFor } from '../../results/stats/difference.js';
import { hasGrowingQueue, letterOf, type Side, sideDoubts } from './sides.js';

/**
 * One end of this interval is used, so it is 95% on one side. A pass needs every figure to be
 * within the limit, which is only harder with more figures, so the level is not divided among them.
 */
const PASS_CONFIDENCE = 0.9;
/** With fewer, a p99 is only the slowest request, however well repeats agree on it. */
const MIN_SUCCESSES = 100;

export interface ComparisonGate extends Gate {
  readonly max_regression: number;
  /** The figures of `--gate-on`. Null when all are judged. */
  readonly gated_on: readonly string[] | null;
  /** The answer for each figure that was judged, by a name such as `H100: ttft.p99`. */
  readonly outcomes: Readonly<Record<string, Gate['outcome']>>;
  /** Such as `B: ttft.p50`: here a side is a letter, and the baseline is A. */
  readonly regressions: readonly string[];
  /** Figures whose interval reaches past the limit, and how many times the data would decide. */
  readonly undecided: readonly { readonly name: string; readonly data_factor: number | null }[];
}

export interface GateInputs {
  readonly sides: readonly Side[];
  /** A list of runs for each side. */
  readonly measured: readonly (readonly MeasuredRun[])[];
  readonly figures: readonly FigureSpec[];
  /** The names of the figures to judge. Absent or empty for all. */
  readonly gateOn?: readonly string[];
  /** That of the table's verdicts. */
  readonly confidence: number;
  readonly limit: number;
}

type FigureOutcome =
  | { readonly kind: 'within-limit' | 'regression' | 'partly-measured' | 'unmeasured' }
  | { readonly kind: 'undecided'; readonly dataFactor: number | null };

function judgeFigure(figure: FigureSpec, side: number, inputs: GateInputs): FigureOutcome {
  const { limit, confidence, measured } = inputs;
  const [baseline = [], other = []] = [measured[0], measured[side]];
  const shown = figure.compare(baseline, other, confidence);
  if (shown.verdict === 'worse' && (shown.change === null || Math.abs(shown.change) > limit)) {
    return { kind: 'regression' };
  }

  const missing = [...baseline, ...other].filter((run) => figure.valueOver([run]) === null);
  if (missing.length === baseline.length + other.length) return { kind: 'unmeasured' };
  if (missing.length > 0) return { kind: 'partly-measured' };

  const { value, high, allowed } = figure.worsening(baseline, other, PASS_CONFIDENCE, limit);
  if (high <= allowed) return { kind: 'within-limit' };

  // More data would either rule the regression out or, if it looks to be over the limit, show it.
  const { low } = figure.worsening(baseline, other, confidence, limit);
  const [margin, room] = value < allowed ? [high - value, allowed - value] : [value - low, value];
  const factor = dataFactorFor((times) => margin / Math.sqrt(times) <= room);
  return { kind: 'undecided', dataFactor: factor && Math.max(2, Math.ceil(factor)) };
}

/** Failures that need no statistics. */
function plainRegressions([baseline]: readonly Side[], { runs }: Side): string[] {
  const hasNoSuccess = runs.some(({ summary }) => summary.requests.succeeded === 0);
  const isBaselineSteady = baseline?.runs.every(({ summary }) => summary.steady_state?.found);
  return [
    ...(hasNoSuccess ? ['errors'] : []),
    ...(isBaselineSteady && runs.every(hasGrowingQueue) ? ['queue-grew'] : []),
  ];
}

function sampleDoubts({ sides, measured }: GateInputs): string[] {
  return measured.flatMap((runs, side) => {
    const fewest = Math.min(...runs.map(({ metrics }) => metrics.group.counts.succeeded));
    const doubt = `${sides[side]?.label}: a p99 needs ${MIN_SUCCESSES} successful requests in each run, not ${fewest}.`;
    return fewest < MIN_SUCCESSES ? [doubt] : [];
  });
}

function undecidedDoubts(undecided: ComparisonGate['undecided'], limit: number): string[] {
  const sized = undecided.flatMap(({ name, data_factor: factor }) =>
    factor === null ? [] : `${name} (${formatNumber(factor)}×)`,
  );
  const unsized = undecided.flatMap(({ name, data_factor: factor }) =>
    factor === null ? name : [],
  );
  return [
    sized.length > 0 &&
      `The interval reaches past ${formatShare(limit)}, and about this many times the data would decide: ${sized.join(', ')}.`,
    unsized.length > 0 &&
      `Too few samples to bound, or too near the limit: ${unsized.join(', ')}. A p99 needs about 1,000 requests in a lone run, or --repeat.`,
  ].filter((doubt) => doubt !== false);
}

/** A figure that no run has is left out, unless it was chosen by name. */
function judgeSide(side: number, inputs: GateInputs): (readonly [string, FigureOutcome])[] {
  const { figures, gateOn = [] } = inputs;
  const isChosen = gateOn.length > 0;
  return figures
    .filter(({ name }) => !isChosen || gateOn.includes(name))
    .map((figure) => [figure.name, judgeFigure(figure, side, inputs)] as const)
    .filter(([, { kind }]) => isChosen || kind !== 'unmeasured');
}

/** Latencies cover only successes, so a side that sheds load must not pass on them alone. */
function sheddingDoubts(side: number, inputs: GateInputs): string[] {
  const errors = inputs.figures.find(({ name }) => name === 'errors');
  const hasRisen = errors && judgeFigure(errors, side, inputs).kind === 'regression';
  return hasRisen
    ? [`${inputs.sides[side]?.label}: errors rose, and latencies cover only the successes.`]
    : [];
}

export function comparisonGate(inputs: GateInputs): ComparisonGate {
  const { sides, limit, gateOn = [] } = inputs;
  const isJudged = (name: RegExp): boolean =>
    gateOn.length === 0 || gateOn.some((one) => name.test(one));
  const regressions = new Set<string>();
  const failures: string[] = [];
  const undecided: ComparisonGate['undecided'][number][] = [];
  const outcomes: Record<string, Gate['outcome']> = {};
  const doubts = [
    ...sideDoubts(sides, isJudged(/^tpot/)),
    ...(isJudged(/p99$/) ? sampleDoubts(inputs) : []),
  ];
  const withinLimit = doubts.length === 0 ? 'pass' : 'inconclusive';

  for (const [index, side] of [...sides.entries()].slice(1)) {
    const regressed = new Set<string>();
    for (const [figure, outcome] of judgeSide(index, inputs)) {
      const name = `${side.label}: ${figure}`;
      const { kind } = outcome;
      if (kind === 'regression') regressed.add(figure);
      if (kind === 'undecided') undecided.push({ name, data_factor: outcome.dataFactor });
      if (kind === 'partly-measured' || kind === 'unmeasured') {
        doubts.push(`${name} was not measured in every run.`);
      }
      if (kind === 'within-limit') outcomes[name] = withinLimit;
      else outcomes[name] = kind === 'regression' ? 'fail' : 'inconclusive';
    }
    for (const figure of new Set([...regressed, ...plainRegressions(sides, side)])) {
      regressions.add(`${letterOf(index)}: ${figure}`);
      failures.push(`${side.label}: ${figure} regressed.`);
    }
    doubts.push(...sheddingDoubts(index, inputs));
  }

  return {
    ...decideGate(failures, [...doubts, ...undecidedDoubts(undecided, limit)]),
    max_regression: limit,
    gated_on: gateOn.length === 0 ? null : [...new Set(gateOn)],
    outcomes,
    regressions: [...regressions],
    undecided,
  };
}
