/** The figures by which runs are compared, each with its confidence interval. */

import type { RequestRecord } from '../../core/record.js';
import type { Summary } from '../../core/summary.js';
import { durationsOf } from '../metrics/durations.js';
import { BatchedHistogram, batchAt } from '../stats/batched-histogram.js';
import {
  type Difference,
  differenceOf,
  type FailureCount,
  type Measure,
  pooledShare,
  shareDifference,
  shareRise,
  valueOver,
} from '../stats/difference.js';
import type { Estimate } from '../stats/statistics.js';
import { type StoredRun, type Window, wholeRun } from './stored-run.js';
import {
  CONFIDENCE,
  FLOWS,
  type Flow,
  type IntervalMetric,
  readWindow,
  type WindowMetrics,
} from './window.js';

const PERCENTS = [50, 90, 99] as const;
type Percent = (typeof PERCENTS)[number];

export interface MeasuredRun {
  readonly metrics: WindowMetrics;
  /** Over the whole run, as in an SLO: an outage would otherwise be cut off as a ramp. */
  readonly failures: FailureCount;
  rate(flow: Flow): Measure;
  clientErrorMs(metric: IntervalMetric, percent: Percent): number;
}

type Runs = readonly MeasuredRun[];

/** A change on a scale where more is worse, and the most that a gate allows on that scale. */
interface Worsening extends Estimate {
  readonly allowed: number;
}

export interface FigureSpec {
  /** Such as `ttft.p99`. */
  readonly name: string;
  readonly unit: 'ms' | 'per_s' | 'share';
  /** Null if no run measured it. */
  valueOver(runs: Runs): number | null;
  compare(baseline: Runs, other: Runs, confidence: number): Difference;
  /** `limit` is the allowed regression, as a share of the baseline. */
  worsening(baseline: Runs, other: Runs, confidence: number, limit: number): Worsening;
}

/** Without a window it is the whole run, and the values are those of its summary. */
export async function measureRun(
  run: StoredRun,
  { throughput, client, requests }: Pick<Summary, 'throughput' | 'client' | 'requests'>,
  window: Window | null,
): Promise<MeasuredRun> {
  const metrics = await readWindow(run, window ?? wholeRun(run));
  const completions = window ? metrics : await readWindow(run, { fromUs: 0, toUs: run.endUs + 1 });
  const known = requests.due - (requests.lost ?? 0);
  return {
    metrics,
    failures: { hits: known - requests.succeeded, trials: known },
    clientErrorMs(metric, percent) {
      const { outputTokens, succeeded } = metrics.group.counts;
      const gaps = metric === 'tpot' ? Math.max(1, outputTokens / succeeded - 1) || 1 : 1;
      return (client.ttft_error_bound_ms?.[`p${percent}`] ?? 0) / gaps;
    },
    rate: (flow) => (confidence) => {
      const whole = throughput[FLOWS[flow]] ?? null;
      const found = completions.rate(flow, confidence);
      if (whole === null || found === null) return null;
      if (window !== null || found.value === 0) return found;
      const scale = whole / found.value;
      return { value: whole, low: found.low * scale, high: found.high * scale };
    },
  };
}

/** A latency or a rate, whose changes are ratios. */
function ratioFigure(
  name: string,
  unit: 'ms' | 'per_s',
  measure: (run: MeasuredRun) => Measure,
  clientErrorOf: (run: MeasuredRun) => number = () => 0,
): FigureSpec {
  const isHigherBetter = unit === 'per_s';
  const compare: FigureSpec['compare'] = (baseline, other, confidence) => {
    const clientError = Math.max(...[...baseline, ...other].map(clientErrorOf));
    const rule = { confidence, isHigherBetter, clientError };
    return differenceOf(baseline.map(measure), other.map(measure), rule);
  };
  return {
    name,
    unit,
    valueOver: (runs) => valueOver(runs.map(measure)),
    compare,
    worsening(baseline, other, confidence, limit) {
      const { change, interval } = compare(baseline, other, confidence);
      // From a baseline of 0 a rate cannot fall, and a latency has either stayed or regressed.
      if (change === null && (isHigherBetter || valueOver(other.map(measure)) === 0)) {
        return { value: 0, low: 0, high: 0, allowed: 0 };
      }

      const value = Math.log1p(change ?? 0);
      const low = Math.log1p(interval[0] ?? -1);
      const high = Math.log1p(interval[1] ?? Number.POSITIVE_INFINITY);
      return isHigherBetter
        ? { value: -value, low: -high, high: -low, allowed: -Math.log1p(-limit) }
        : { value, low, high, allowed: Math.log1p(limit) };
    },
  };
}

/** No run could rule out a rise of a few percent in an error rate near 0, so this is enough. */
const ERROR_RISE_TO_RULE_OUT = 0.01;
const UNBOUNDED: Estimate = { value: 0, low: -1, high: 1 };

const failuresOf = (runs: Runs): FailureCount[] => runs.map(({ failures }) => failures);

const ERRORS: FigureSpec = {
  name: 'errors',
  unit: 'share',
  valueOver: (runs) => pooledShare(failuresOf(runs), CONFIDENCE)?.value ?? null,
  compare: (baseline, other, confidence) =>
    shareDifference(failuresOf(baseline), failuresOf(other), confidence),
  worsening: (baseline, other, confidence, limit) => ({
    ...(shareRise(failuresOf(baseline), failuresOf(other), confidence) ?? UNBOUNDED),
    allowed: Math.max(ERROR_RISE_TO_RULE_OUT, (ERRORS.valueOver(baseline) ?? 0) * limit),
  }),
};

export function figuresToCompare(
  hasWaits: boolean,
  hasGoodput: boolean,
  hasItems = true,
): FigureSpec[] {
  const metrics: IntervalMetric[] = ['ttft', 'tpot', 'e2e'];
  if (hasWaits) metrics.push('ttft_from_due', 'e2e_from_due');
  const flows: Flow[] = ['requests', 'outputTokens'];
  if (hasItems) flows.push('items', 'inputTokens');
  if (hasGoodput) flows.push('goodRequests');

  const latencies = metrics.flatMap((metric) =>
    PERCENTS.map((percent) =>
      ratioFigure(
        `${metric}.p${percent}`,
        'ms',
        (run) => (confidence) => run.metrics.percentile(metric, percent, { confidence }),
        (run) => run.clientErrorMs(metric, percent),
      ),
    ),
  );
  const rates = flows.map((flow) => ratioFigure(FLOWS[flow], 'per_s', (run) => run.rate(flow)));
  return [...latencies, ...rates, ERRORS];
}

/** A record's group in each breakdown, named as in the summary. */
const GROUP_OF = {
  turn: ({ turn }: RequestRecord) => String(turn + 1),
  model: ({ model }: RequestRecord) => model,
  stage: ({ stage }: RequestRecord) => stage ?? '',
  workload: ({ workload }: RequestRecord) => workload ?? '',
};

export type Breakdown = keyof typeof GROUP_OF;
export const BREAKDOWNS = Object.keys(GROUP_OF) as Breakdown[];

async function eachSuccess(run: StoredRun, visit: (record: RequestRecord) => void): Promise<void> {
  for await (const { records } of run.blocks()) {
    for (const record of records) if (record.outcome === 'succeeded') visit(record);
  }
}

/** Each group is batched over its own time span, as a stage or turn may cover little of a run. */
export async function readMedianTtfts(
  run: StoredRun,
  breakdown: Breakdown,
  names: readonly string[],
): Promise<(group: string) => Measure> {
  const empty = () => ({ fromUs: Number.POSITIVE_INFINITY, toUs: 0, ttft: new BatchedHistogram() });
  const groups = new Map(names.map((name) => [name, empty()]));
  await eachSuccess(run, (record) => {
    const group = groups.get(GROUP_OF[breakdown](record));
    if (group === undefined) return;
    group.fromUs = Math.min(group.fromUs, record.dueUs);
    group.toUs = Math.max(group.toUs, record.dueUs + 1);
  });
  await eachSuccess(run, (record) => {
    const group = groups.get(GROUP_OF[breakdown](record));
    group?.ttft.record(batchAt(group, record.dueUs), durationsOf(record).ttft);
  });
  return (name) => (confidence) => groups.get(name)?.ttft.percentile(50, confidence) ?? null;
}
