/** The requests that were due in one stretch of a run, with confidence intervals. */
import type { RequestLimit } from '../../core/plan.js';
import type { RequestRecord } from '../../core/record.js';
import type { Block } from '../../core/run-data.js';
import { durationsOf } from '../metrics/durations.js';
import { Group } from '../metrics/group.js';
import { BATCHES, BatchedHistogram, batchAt } from '../stats/batched-histogram.js';
import { type Estimate, meanOf, ratioEstimate, sumOf } from '../stats/statistics.js';
import { isGood } from './goodput.js';
import { type StoredRun, unsentBefore, type Window } from './stored-run.js';

export const CONFIDENCE = 0.95;
export const INTERVAL_METRICS = ['ttft', 'e2e', 'ttft_from_due', 'e2e_from_due', 'tpot'] as const;
export type IntervalMetric = (typeof INTERVAL_METRICS)[number];

/** What ended well, by the time of its ending. */
export type Flow = 'requests' | 'outputTokens' | 'goodRequests';

const perBatch = (): number[] => new Array<number>(BATCHES).fill(0);

function addTo(counts: number[], batch: number, amount: number): void {
  if (batch >= 0) counts[batch] = (counts[batch] ?? 0) + amount;
}

export class WindowMetrics {
  /** `judgeSlo(slo, group, unrecorded)` judges the window. */
  readonly group = new Group();
  /** Requests that were due in the window and never sent. */
  readonly unrecorded: number;
  readonly window: Window;
  /** How many records were read, inside the window or not. */
  recordsRead = 0;
  private readonly limits: readonly RequestLimit[];
  private readonly series = new Map(INTERVAL_METRICS.map((name) => [name, new BatchedHistogram()]));
  private readonly successes = perBatch();
  private readonly misses: number[];
  private readonly good = perBatch();
  private readonly flows = {
    requests: perBatch(),
    outputTokens: perBatch(),
    goodRequests: perBatch(),
  };

  constructor(run: StoredRun, window: Window) {
    const { fromUs, toUs } = window;
    const unsentBy = (edge: number): number =>
      Math.round(unsentBefore(run, fromUs + ((toUs - fromUs) * edge) / BATCHES));
    this.window = window;
    this.limits = run.plan.goodput ?? [];
    this.misses = perBatch().map((_, batch) => Math.max(0, unsentBy(batch + 1) - unsentBy(batch)));
    this.unrecorded = sumOf(this.misses);
  }

  addBlock({ records, gaps }: Block): void {
    this.recordsRead += records.length;
    for (const record of records) this.addRecord(record);
    // Gaps are stored by block, not by request, so they go where the block's requests mostly do.
    if (gaps.length === 0) return;
    if (batchAt(this.window, meanOf(records.map((record) => record.dueUs))) < 0) return;
    for (const { series } of gaps) this.group.series.itl.merge(series);
  }

  /** Milliseconds. With `countMisses`, what did not succeed is infinitely slow, as for an SLO. */
  percentile(
    metric: IntervalMetric,
    percent: number,
    { confidence = CONFIDENCE, countMisses = false } = {},
  ): Estimate | null {
    const misses = countMisses ? this.misses : [];
    return this.series.get(metric)?.percentile(percent, confidence, misses) ?? null;
  }

  /** Milliseconds, of the successes. */
  mean(metric: IntervalMetric, confidence = CONFIDENCE): Estimate | null {
    return this.series.get(metric)?.mean(confidence) ?? null;
  }

  /** The share of the requests due that did not succeed. */
  errorShare(confidence = CONFIDENCE): Estimate | null {
    return this.shareOfDue(this.misses, confidence);
  }

  /** The share of the requests due that met every `--goodput` limit. */
  attainment(confidence = CONFIDENCE): Estimate | null {
    return this.limits.length === 0 ? null : this.shareOfDue(this.good, confidence);
  }

  /** Per second, of the successes that ended in the window after its lag, whenever they were due. */
  rate(flow: Flow, confidence = CONFIDENCE): Estimate | null {
    const weight = (this.window.toUs - this.window.fromUs) / 1e6 / BATCHES;
    const batches = this.flows[flow].map((sum) => ({ sum, weight }));
    return ratioEstimate(batches, confidence);
  }

  private shareOfDue(counts: readonly number[], confidence: number): Estimate | null {
    const batches = counts.map((sum, batch) => ({
      sum,
      weight: (this.successes[batch] ?? 0) + (this.misses[batch] ?? 0),
    }));
    const share = ratioEstimate(batches, confidence);
    return share && { ...share, high: Math.min(1, share.high) };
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
    addTo(this.flows.goodRequests, endedIn, good);
    if (dueIn < 0) return;

    this.group.add(record, durations);
    addTo(this.good, dueIn, good);
    addTo(record.outcome === 'succeeded' ? this.successes : this.misses, dueIn, 1);
    if (record.outcome !== 'succeeded') return;
    for (const metric of INTERVAL_METRICS)
      this.series.get(metric)?.record(dueIn, durations[metric]);
  }
}

/** One pass over the records, in memory that does not grow with the run. */
export async function readWindow(run: StoredRun, window: Window): Promise<WindowMetrics> {
  const tally = new WindowMetrics(run, window);
  for await (const block of run.blocks()) tally.addBlock(block);
  return tally;
}
