/** The figures by which runs are compared, each with its noise. */
import type { Summary } from '../../core/summary.js';
import type { Measure } from '../stats/difference.js';
import { type Estimate, MANY_DEGREES, studentT } from '../stats/statistics.js';
import { type StoredRun, type Window, wholeRun } from './stored-run.js';
import { type Flow, type IntervalMetric, readWindow, type WindowMetrics } from './window.js';

const PERCENTS = [50, 90, 99] as const;
type Percent = (typeof PERCENTS)[number];

export interface MeasuredRun {
  readonly tally: WindowMetrics;
  rate(flow: Flow): Measure;
  clientErrorMs(metric: IntervalMetric, percent: Percent): number;
}

export interface Figure {
  /** Such as `ttft.p99`. */
  readonly name: string;
  readonly unit: 'ms' | 'per_s' | 'share';
  readonly isHigherBetter: boolean;
  of(run: MeasuredRun): Measure;
  clientError?(run: MeasuredRun): number;
}

const FLOWS = {
  requests: 'requests_per_s',
  outputTokens: 'output_tokens_per_s',
  goodRequests: 'goodput_rps',
} as const;

/** Without a window it is the whole run, and the values are those of its summary. */
export async function measureRun(
  run: StoredRun,
  { throughput, client }: Pick<Summary, 'throughput' | 'client'>,
  window: Window | null,
): Promise<MeasuredRun> {
  const tally = await readWindow(run, window ?? wholeRun(run));
  const endings = window ? tally : await readWindow(run, { fromUs: 0, toUs: run.endUs + 1 });
  return {
    tally,
    clientErrorMs(metric, percent) {
      const { outputTokens, succeeded } = tally.group.counts;
      const gaps = metric === 'tpot' ? Math.max(1, outputTokens / succeeded - 1) || 1 : 1;
      return (client.ttft_error_bound_ms?.[`p${percent}`] ?? 0) / gaps;
    },
    rate: (flow) => (confidence) => {
      const whole = throughput[FLOWS[flow]];
      const found = endings.rate(flow, confidence);
      if (whole === null || found === null) return null;
      if (window !== null || found.value === 0) return found;
      const scale = whole / found.value;
      return { value: whole, low: found.low * scale, high: found.high * scale };
    },
  };
}

/**
 * Wilson's interval, with each request a trial of its own. Judged by batches, an outage that failed
 * a third of a run would pass for one unlucky moment.
 */
function errorShare(
  { group: { counts }, unrecorded }: WindowMetrics,
  confidence: number,
): Estimate | null {
  const misses = counts.failed + counts.cancelled + unrecorded;
  const due = counts.succeeded + misses;
  if (due === 0) return null;
  const square = studentT(confidence, MANY_DEGREES) ** 2;
  const middle = (misses + square / 2) / (due + square);
  const reach =
    Math.sqrt(square * ((misses * counts.succeeded) / due + square / 4)) / (due + square);
  return { value: misses / due, low: middle - reach, high: middle + reach };
}

export function figuresToCompare(hasWaits: boolean, hasGoodput: boolean): Figure[] {
  const metrics: IntervalMetric[] = ['ttft', 'tpot', 'e2e'];
  if (hasWaits) metrics.push('ttft_from_due', 'e2e_from_due');
  const flows: Flow[] = ['requests', 'outputTokens'];
  if (hasGoodput) flows.push('goodRequests');

  const latencies = metrics.flatMap((metric) =>
    PERCENTS.map(
      (percent): Figure => ({
        name: `${metric}.p${percent}`,
        unit: 'ms',
        isHigherBetter: false,
        of: (run) => (confidence) => run.tally.percentile(metric, percent, { confidence }),
        clientError: (run) => run.clientErrorMs(metric, percent),
      }),
    ),
  );
  const rates = flows.map(
    (flow): Figure => ({
      name: FLOWS[flow],
      unit: 'per_s',
      isHigherBetter: true,
      of: (run) => run.rate(flow),
    }),
  );
  const errors: Figure = {
    name: 'errors',
    unit: 'share',
    isHigherBetter: false,
    of:
      ({ tally }) =>
      (confidence) =>
        errorShare(tally, confidence),
  };
  return [...latencies, ...rates, errors];
}

/** Shares the chance of a false alarm among all the tests of a table (Bonferroni). */
export function confidenceOfEach(level: number, tests: number): number {
  return 1 - level / Math.max(1, tests);
}
