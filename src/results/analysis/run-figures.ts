/** The figures by which runs are compared, each with its confidence interval. */

import type { RequestRecord } from '../../core/record.js';
import type { Summary } from '../../core/summary.js';
import { durationsOf } from '../metrics/durations.js';
import { BatchedHistogram, batchAt } from '../stats/batched-histogram.js';
import type { Measure } from '../stats/difference.js';
import { type StoredRun, type Window, wholeRun } from './stored-run.js';
import { FLOWS, type Flow, type IntervalMetric, readWindow, type WindowMetrics } from './window.js';

const PERCENTS = [50, 90, 99] as const;
type Percent = (typeof PERCENTS)[number];

export interface MeasuredRun {
  readonly metrics: WindowMetrics;
  rate(flow: Flow): Measure;
  clientErrorMs(metric: IntervalMetric, percent: Percent): number;
}

export interface FigureSpec {
  /** Such as `ttft.p99`. */
  readonly name: string;
  readonly unit: 'ms' | 'per_s' | 'share';
  readonly isHigherBetter: boolean;
  of(run: MeasuredRun): Measure;
  clientError?(run: MeasuredRun): number;
}

/** Without a window it is the whole run, and the values are those of its summary. */
export async function measureRun(
  run: StoredRun,
  { throughput, client }: Pick<Summary, 'throughput' | 'client'>,
  window: Window | null,
): Promise<MeasuredRun> {
  const metrics = await readWindow(run, window ?? wholeRun(run));
  const completions = window ? metrics : await readWindow(run, { fromUs: 0, toUs: run.endUs + 1 });
  return {
    metrics,
    clientErrorMs(metric, percent) {
      const { outputTokens, succeeded } = metrics.group.counts;
      const gaps = metric === 'tpot' ? Math.max(1, outputTokens / succeeded - 1) || 1 : 1;
      return (client.ttft_error_bound_ms?.[`p${percent}`] ?? 0) / gaps;
    },
    rate: (flow) => (confidence) => {
      const whole = throughput[FLOWS[flow]];
      const found = completions.rate(flow, confidence);
      if (whole === null || found === null) return null;
      if (window !== null || found.value === 0) return found;
      const scale = whole / found.value;
      return { value: whole, low: found.low * scale, high: found.high * scale };
    },
  };
}

export function figuresToCompare(hasWaits: boolean, hasGoodput: boolean): FigureSpec[] {
  const metrics: IntervalMetric[] = ['ttft', 'tpot', 'e2e'];
  if (hasWaits) metrics.push('ttft_from_due', 'e2e_from_due');
  const flows: Flow[] = ['requests', 'outputTokens'];
  if (hasGoodput) flows.push('goodRequests');

  const latencies = metrics.flatMap((metric) =>
    PERCENTS.map(
      (percent): FigureSpec => ({
        name: `${metric}.p${percent}`,
        unit: 'ms',
        isHigherBetter: false,
        of: (run) => (confidence) => run.metrics.percentile(metric, percent, { confidence }),
        clientError: (run) => run.clientErrorMs(metric, percent),
      }),
    ),
  );
  const rates = flows.map(
    (flow): FigureSpec => ({
      name: FLOWS[flow],
      unit: 'per_s',
      isHigherBetter: true,
      of: (run) => run.rate(flow),
    }),
  );
  const errors: FigureSpec = {
    name: 'errors',
    unit: 'share',
    isHigherBetter: false,
    of: (run) => (confidence) => run.metrics.errorShare(confidence),
  };
  return [...latencies, ...rates, errors];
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
