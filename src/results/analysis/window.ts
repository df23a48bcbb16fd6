/** The figures of one time window of a run, for the summary, `compare` and `capacity`. */
import type { RequestLimit } from '../../core/plan.js';
import type { RequestRecord } from '../../core/record.js';
import type { Block } from '../../core/run-data.js';
import { durationsOf, isSingleToken, type RequestMetric } from '../metrics/durations.js';
import { Group } from '../metrics/group.js';
import { BATCHES, BatchedHistogram, batchAt } from '../stats/batched-histogram.js';
import {
  type Estimate,
  meanOf,
  ratioEstimate,
  sumOf,
  wilsonEstimate,
} from '../stats/statistics.js';
import { type StoredRun, unsentBefore, type Window } from './stored-run.js';

export const CONFIDENCE = 0.95;
export const INTERVAL_METRICS = ['ttft', 'e2e', 'ttft_from_due', 'e2e_from_due', 'tpot'] as const;
export type IntervalMetric = (typeof INTERVAL_METRICS)[number];

/** What a throughput counts, with its name in a summary. */
export const FLOWS = {
  requests: 'requests_per_s',
  outputTokens: 'output_tokens_per_s',
  goodRequests: 'goodput_rps',
  items: 'items_per_s',
  inputTokens: 'input_tokens_per_s',
} as const;
export type Flow = keyof typeof FLOWS;

const perBatch = (): number[] => new Array<number>(BATCHES).fill(0);

function addTo(counts: number[], batch: number, amount: number): void {
  if (batch >= 0) counts[batch] = (counts[batch] ?? 0) + amount;
}

/**
 * Whether a request succeeded within every limit; null when a limited metric was not measured for
 * it.
 */
export function isGood(
  limits: readonly RequestLimit[],
  record: RequestRecord,
  durations: Readonly<Record<RequestMetric, number | null>>,
): boolean | null {
  if (record.outcome !== 'succeeded') return false;
  let isJudged = true;
  for (const { metric, limitMs } of limits) {
    const us = durations[metric];
    if (us !== null && us > limitMs * 1000) return false;
    // A stream that ended within its reasoning gave no answer in time.
    if (us === null && metric.startsWith('ttfa') && durations.ttft !== null) return false;
    if (us === null && !(metric === 'tpot' && isSingleToken(record))) isJudged = false;
  }
  return isJudged ? true : null;
}

export class WindowMetrics {
  /** The requests that were due in the window. */
  readonly group = new Group();
  /** Empty without `groupsPerBatch`, as each group allocates a full set of histograms. */
  readonly batchGroups: readonly Group[];
  /** Requests that were due and never sent, per batch and in all. */
  readonly batchUnsent: readonly number[];
  readonly unrecorded: number;
  readonly batchS: number;
  /** How many records were read, inside the window or not. */
  recordsRead = 0;
  private readonly window: Window;
  private readonly limits: readonly RequestLimit[];
  private readonly series = new Map(INTERVAL_METRICS.map((name) => [name, new BatchedHistogram()]));
  private readonly successes = perBatch();
  private readonly misses: number[];
  private readonly good = perBatch();
  private readonly flows = {
    requests: perBatch(),
    outputTokens: perBatch(),
    goodRequests: perBatch(),
    items: perBatch(),
    inputTokens: perBatch(),
  };

  constructor(run: StoredRun, window: Window, groupsPerBatch: boolean) {
    const { fromUs, toUs } = window;
    const unsentBy = (edge: number): number =>
      Math.round(unsentBefore(run, fromUs + ((toUs - fromUs) * edge) / BATCHES));
    this.window = window;
    this.batchS = (toUs - fromUs) / 1e6 / BATCHES;
    this.limits = run.plan.goodput ?? [];
    this.batchGroups = groupsPerBatch ? perBatch().map(() => new Group()) : [];
    this.batchUnsent = perBatch().map((_, at) => Math.max(0, unsentBy(at + 1) - unsentBy(at)));
    this.unrecorded = sumOf(this.batchUnsent);
    this.misses = [...this.batchUnsent];
  }

  addBlock({ records, gaps }: Block): void {
    this.recordsRead += records.length;
    for (const record of records) this.addRecord(record);
    if (gaps.length === 0) return;

    // Token gaps are stored per block, so they are placed at the block's mean due time.
    const batch = batchAt(this.window, meanOf(records.map((record) => record.dueUs)));
    if (batch < 0) return;
    for (const { series } of gaps) {
      this.group.series.itl.merge(series);
      this.batchGroups[batch]?.series.itl.merge(series);
    }
  }

  /** Milliseconds. With `countMisses`, unsuccessful requests rank as infinitely slow. */
  percentile(
    metric: IntervalMetric,
    percent: number,
    { confidence = CONFIDENCE, countMisses = false } = {},
  ): Estimate | null {
    const misses = countMisses ? this.misses : [];
    return this.series.get(metric)?.percentile(percent, confidence, misses) ?? null;
  }

  /**
   * The share of the requests due that did not succeed. Each request counts as an independent
   * trial: by batch means, an outage that failed a third of a run would look like noise.
   */
  errorShare(confidence = CONFIDENCE): Estimate | null {
    const misses = sumOf(this.misses);
    return wilsonEstimate(misses, misses + this.group.counts.succeeded, confidence);
  }

  /** The share of the requests due that met every `--goodput` limit. */
  attainment(confidence = CONFIDENCE): Estimate | null {
    if (this.limits.length === 0) return null;
    const batches = this.good.map((sum, batch) => ({
      sum,
      weight: (this.successes[batch] ?? 0) + (this.misses[batch] ?? 0),
    }));
    const share = ratioEstimate(batches, confidence);
    return share && { ...share, high: Math.min(1, share.high) };
  }

  /** Per second, of the successes that ended in the window shifted by its lag, whenever due. */
  rate(flow: Flow, confidence = CONFIDENCE): Estimate | null {
    const batches = this.flows[flow].map((sum) => ({ sum, weight: this.batchS }));
    return ratioEstimate(batches, confidence);
  }

  private addRecord(record: RequestRecord): void {
    const dueIn = batchAt(this.window, record.dueUs);
    const endUs = record.endUs - (this.window.lagUs ?? 0);
    const endedIn = record.outcome === 'succeeded' ? batchAt(this.window, endUs) : -1;
    if (dueIn < 0 && endedIn < 0) return;

    const durations = durationsOf(record);
    const good = isGood(this.limits, record, durations) ? 1 : 0;
    addTo(this.flows.requests, endedIn, 1);
    addTo(this.flows.outputTokens, endedIn, record.outputTokens ?? 0);
    addTo(this.flows.items, endedIn, record.items ?? 0);
    addTo(this.flows.inputTokens, endedIn, record.inputTokens ?? 0);
    addTo(this.flows.goodRequests, endedIn, good);
    if (dueIn < 0) return;

    this.group.add(record, durations);
    this.batchGroups[dueIn]?.add(record, durations);
    addTo(this.good, dueIn, good);
    addTo(record.outcome === 'succeeded' ? this.successes : this.misses, dueIn, 1);
    if (record.outcome !== 'succeeded') return;
    for (const metric of INTERVAL_METRICS)
      this.series.get(metric)?.record(dueIn, durations[metric]);
  }
}

/** One pass over the records, in memory that does not grow with the run. */
export async function readWindow(
  run: StoredRun,
  window: Window,
  { groupsPerBatch = false } = {},
): Promise<WindowMetrics> {
  const metrics = new WindowMetrics(run, window, groupsPerBatch);
  for await (const block of run.blocks()) metrics.addBlock(block);
  return metrics;
}
