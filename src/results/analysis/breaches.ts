/** When an SLO was broken. It is judged in short intervals, on the requests that were due in each. */
import type { Slo, Stage } from '../../core/plan.js';
import { stageSpans } from '../../core/rate-curve.js';
import type { RequestRecord } from '../../core/record.js';
import type { Block } from '../../core/run-data.js';
import type { Breach, GroupSummary } from '../../core/summary.js';
import { durationsOf } from '../metrics/durations.js';
import { allowedShare, sloMetric } from '../metrics/slo.js';
import { countUpTo } from '../stats/batched-histogram.js';
import { meanOf, sumBy } from '../stats/statistics.js';

const INTERVAL = { usualUs: 1_000_000, fewest: 60, most: 2000, leastRequests: 5 };
/** This many intervals in a row must hold, so that one good moment does not count as recovery. */
const HOLDING_INTERVALS = 3;
/** The most that a run which just meets a percentile throughout is likely to be shown a breach. */
const FALSE_ALARM = 0.05;

/** Counts take the place of histograms, so that thousands of intervals take little memory. */
class Interval {
  samples = 0;
  over = 0;
  /** Infinite once a request did not succeed. */
  sumUs = 0;
  firstOverUs = Number.POSITIVE_INFINITY;
  lastOverUs = Number.NEGATIVE_INFINITY;

  add(dueUs: number, samples: number, over: number, sumUs: number): void {
    this.samples += samples;
    this.over += over;
    this.sumUs += sumUs;
    if (over === 0) return;
    this.firstOverUs = Math.min(this.firstOverUs, dueUs);
    this.lastOverUs = Math.max(this.lastOverUs, dueUs);
  }
}

/** The negative logarithm of Chernoff's bound on the chance of `over` or more in `samples` trials. */
function surprise(over: number, samples: number, chance: number): number {
  if (over <= samples * chance) return 0;
  const term = (count: number, share: number): number =>
    count === 0 ? 0 : count * Math.log(count / (samples * share));
  return term(over, chance) + term(samples - over, 1 - chance);
}

function toSeconds(us: number): number {
  return Math.round(us / 1000) / 1000;
}

export class BreachFinder {
  private readonly intervalUs: number;
  private readonly intervals: readonly Interval[];
  /** As in the whole run, a request that did not succeed counts as the gaps of a mean success. */
  private readonly missWeight: number;

  /** `whole` summarises the requests that will be added, which were due before `spanUs`. */
  constructor(
    private readonly slo: Slo,
    { requests, latency_ms: { itl } }: Pick<GroupSummary, 'requests' | 'latency_ms'>,
    spanUs: number,
  ) {
    const wanted = Math.max(INTERVAL.fewest, spanUs / INTERVAL.usualUs);
    const count = Math.ceil(Math.min(wanted, INTERVAL.most, requests.due / INTERVAL.leastRequests));
    this.intervals = Array.from({ length: Math.max(1, count) }, () => new Interval());
    this.intervalUs = spanUs / this.intervals.length;
    this.missWeight = slo.metric === 'itl' && itl ? Math.max(1, itl.count / requests.succeeded) : 1;
  }

  addBlock({ records, gaps }: Pick<Block, 'records' | 'gaps'>): void {
    for (const record of records) this.addRecord(record);
    if (this.slo.metric !== 'itl' || records.length === 0) return;

    // Token gaps are stored per block, so they are placed at the block's mean due time.
    const dueUs = meanOf(records.map((record) => record.dueUs));
    for (const { series } of gaps) {
      const over = series.count - countUpTo(series, this.slo.limit * 1000);
      this.at(dueUs).add(dueUs, series.count, over, series.sum);
    }
  }

  /** `unsentBefore` counts the requests that were due before an instant, and have no record. */
  addUnsent(unsentBefore: (atUs: number) => number): void {
    let counted = 0;
    for (const index of this.intervals.keys()) {
      const unsent = Math.round(unsentBefore((index + 1) * this.intervalUs));
      if (unsent > counted) this.addMisses((index + 0.5) * this.intervalUs, unsent - counted);
      counted = Math.max(counted, unsent);
    }
  }

  breaches(stages: readonly Stage[]): Breach[] {
    const judged = this.intervals.filter(({ samples }) => samples > 0);
    const periods: { first: number; last: number }[] = [];
    for (const [index, interval] of judged.entries()) {
      if (this.holds(interval)) continue;
      const open = periods.at(-1);
      if (open !== undefined && index - open.last <= HOLDING_INTERVALS) open.last = index;
      else periods.push({ first: index, last: index });
    }

    return periods.flatMap(({ first, last }) => {
      const period = judged.slice(first, last + 1);
      if (!this.isBeyondChance(period)) return [];
      const fromUs = Math.min(...period.map(({ firstOverUs }) => firstOverUs));
      const toUs = Math.max(...period.map(({ lastOverUs }) => lastOverUs));
      const span = stageSpans(stages).findLast(({ fromMs }) => fromMs * 1000 <= toUs);
      return {
        from_s: toSeconds(fromUs),
        to_s: toSeconds(toUs),
        duration_s: toSeconds(toUs - fromUs),
        recovered: last + HOLDING_INTERVALS < judged.length,
        end_stage: span?.stage.name ?? null,
        end_into_stage_s: span ? toSeconds(toUs - span.fromMs * 1000) : null,
      };
    });
  }

  private holds({ samples, over, sumUs }: Interval): boolean {
    const allowed = allowedShare(this.slo);
    if (allowed === null) return over === 0 || sumUs / samples <= this.slo.limit * 1000;
    return over <= allowed * samples + 1e-9;
  }

  /** A p99 allows one slow request in a hundred, and each would break its own short interval. */
  private isBeyondChance(period: readonly Interval[]): boolean {
    const allowed = allowedShare(this.slo);
    if (!allowed) return true;
    const over = sumBy(period, (interval) => interval.over) / this.missWeight;
    const samples = sumBy(period, (interval) => interval.samples) / this.missWeight;
    return surprise(over, samples, allowed) > Math.log(this.intervals.length / FALSE_ALARM);
  }

  private addRecord(record: RequestRecord): void {
    const { dueUs, outcome } = record;
    const metric = sloMetric(this.slo);
    if (outcome !== 'succeeded') {
      this.addMisses(dueUs, 1);
    } else if (this.slo.statistic === null) {
      this.at(dueUs).add(dueUs, 1, 0, 0);
    } else if (metric !== 'itl') {
      const { [metric]: us, ttft } = durationsOf(record);
      if (us !== null) this.at(dueUs).add(dueUs, 1, Number(us > this.slo.limit * 1000), us);
      else if (metric.startsWith('ttfa') && ttft !== null) this.addMisses(dueUs, 1);
    }
  }

  private addMisses(dueUs: number, requests: number): void {
    const samples = requests * this.missWeight;
    this.at(dueUs).add(dueUs, samples, samples, Number.POSITIVE_INFINITY);
  }

  private at(dueUs: number): Interval {
    const index = Math.min(this.intervals.length - 1, Math.floor(dueUs / this.intervalUs));
    return this.intervals[Math.max(0, index)] as Interval;
  }
}
