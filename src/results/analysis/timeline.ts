/** The data of a run's charts: time bins, latency distributions and a scatter sample. */

import { recordOf } from '../../core/json.js';
import { keyedRandom } from '../../core/random.js';
import type { RequestRecord } from '../../core/record.js';
import type { Summary } from '../../core/summary.js';
import { durationsOf } from '../metrics/durations.js';
import { LatencyHistogram } from '../stats/histogram.js';
import { nearestRank } from '../stats/statistics.js';
import { neverAdmittedBefore, type StoredRun, unsentBefore } from './stored-run.js';
import { INTERVAL_METRICS } from './window.js';

const MAX_BINS = 240;
const MIN_BINS = 12;
const REQUESTS_PER_BIN = 100;
const MAX_DOTS = 2000;
const MAX_WORKLOADS = 12;
/** A small tenant's few requests would otherwise blur the edges of another's burst. */
const WORKLOAD_DETAIL = 4;

const GROWTH = Math.log(1.01);

/** Percentiles accurate to 1%, for charts, in far less memory than an HDR histogram. */
class Sketch {
  private readonly counts = new Map<number, number>();
  private count = 0;

  record(us: number | null): void {
    if (us === null) return;
    const bucket = Math.round(Math.log(Math.max(1, us)) / GROWTH);
    this.counts.set(bucket, (this.counts.get(bucket) ?? 0) + 1);
    this.count++;
  }

  /** Nearest-rank; null without a sample. */
  percentileMs(percent: number): number | null {
    let left = nearestRank(this.count, percent);
    for (const bucket of Int32Array.from(this.counts.keys()).sort()) {
      left -= this.counts.get(bucket) ?? 0;
      if (left <= 0) return Math.exp(bucket * GROWTH) / 1000;
    }
    return null;
  }
}

export class Bin {
  due = 0;
  cleared = 0;
  sent = 0;
  succeeded = 0;
  failed = 0;
  cancelled = 0;
  /** At the bin's end. */
  open = 0;
  waiting = 0;
  /** Of the successes that were due in the bin. */
  readonly latency = recordOf(INTERVAL_METRICS, () => new Sketch());
}

/** More bins when the drain is long, so that an overloaded run's arrivals keep their resolution. */
function binCount(run: StoredRun, due: number): number {
  const drainFactor = Math.min(4, Math.max(1, run.endUs / Math.max(1, run.lastDueUs)));
  const wanted = Math.max(MIN_BINS, Math.sqrt(due), due / REQUESTS_PER_BIN) * drainFactor;
  return Math.ceil(Math.min(MAX_BINS, wanted));
}

export class Timeline {
  readonly binUs: number;
  /** The last one ends with the run. */
  readonly bins: readonly Bin[];
  readonly whole = recordOf(INTERVAL_METRICS, () => new LatencyHistogram());
  /** A uniform sample of the successes. */
  readonly dots: [inputTokens: number, ttftMs: number][] = [];
  /** Each workload's own, in a mix. */
  readonly workloads = new Map<string | null, Timeline>();
  /** How many records were read. */
  records = 0;
  private dotsSeen = 0;
  private readonly random = keyedRandom(0, 'dots');

  constructor(endUs: number, count: number) {
    this.binUs = Math.max(1, endUs) / count;
    this.bins = Array.from({ length: count }, () => new Bin());
  }

  add(record: RequestRecord): void {
    const due = this.binAt(record.dueUs);
    this.records++;
    due.due++;
    this.binAt(record.clearedUs).cleared++;
    if (record.sentUs !== null) this.binAt(record.sentUs).sent++;
    this.binAt(record.endUs)[record.outcome]++;
    if (record.outcome !== 'succeeded') return;

    const durations = durationsOf(record);
    for (const metric of INTERVAL_METRICS) {
      due.latency[metric].record(durations[metric]);
      this.whole[metric].record(durations[metric]);
    }
    this.sampleDot(record.inputTokens ?? record.promptTokens, durations.ttft);
  }

  /** Adds the requests that have no record, and computes the open and waiting counts. */
  finish(run: StoredRun): void {
    let [open, waiting, unsent] = [0, 0, 0];
    for (const [index, bin] of this.bins.entries()) {
      const endUs = (index + 1) * this.binUs;
      open += bin.cleared - bin.succeeded - bin.failed - bin.cancelled;
      waiting += bin.due - bin.cleared;
      bin.open = open;
      bin.waiting = waiting + Math.round(neverAdmittedBefore(run, endUs));
      bin.due += unsentBefore(run, endUs) - unsent;
      unsent = unsentBefore(run, endUs);
    }
  }

  private binAt(atUs: number): Bin {
    const index = Math.min(this.bins.length - 1, Math.max(0, Math.floor(atUs / this.binUs)));
    return this.bins[index] as Bin;
  }

  /** Reservoir sampling. */
  private sampleDot(inputTokens: number | null, ttftUs: number | null): void {
    if (inputTokens === null || ttftUs === null) return;
    const seen = this.dotsSeen++;
    const index = seen < MAX_DOTS ? seen : Math.floor(this.random() * (seen + 1));
    if (index < MAX_DOTS) this.dots[index] = [inputTokens, ttftUs / 1000];
  }
}

export async function readTimeline(run: StoredRun, summary: Summary): Promise<Timeline> {
  const endUs = Math.max(run.endUs, (summary.duration_s ?? 0) * 1e6);
  const timeline = new Timeline(endUs, binCount(run, summary.requests.due));
  const workloads = Object.entries(summary.by_workload ?? {});
  for (const [name, { requests }] of workloads.length > 1
    ? workloads.slice(0, MAX_WORKLOADS)
    : []) {
    timeline.workloads.set(
      name,
      new Timeline(endUs, binCount(run, requests.due * WORKLOAD_DETAIL)),
    );
  }
  for await (const block of run.blocks()) {
    for (const record of block.records) {
      timeline.add(record);
      timeline.workloads.get(record.workload)?.add(record);
    }
  }
  timeline.finish(run);
  return timeline;
}
