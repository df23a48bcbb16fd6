/** Sets the server's own account of a run beside ours. */

import type { Finding } from '../../core/finding.js';
import { findingsIn } from '../../core/finding.js';
import type { Counter, Gauge, Reading, ScrapeRound } from '../../core/scrape.js';
import type { Level, ServerMetricsSummary, Summary } from '../../core/summary.js';
import { counted, formatNumber } from '../../io/text.js';
import { rounded } from '../stats/histogram.js';
import { meanOf, sumOf } from '../stats/statistics.js';
import { GAUGE_NAMES, SHARES } from './metric-names.js';

const GPU_QUANTITIES: readonly (Gauge | Counter)[] = ['gpuUse', 'powerW', 'energyJ'];

/** The readings that have a quantity. Triton and DCGM describe the same GPUs, so DCGM wins. */
function holders(readings: readonly Reading[], quantity: Gauge | Counter): Reading[] {
  const all = readings.filter(({ values }) => values[quantity] !== undefined);
  const dcgm = all.filter(({ isDcgm }) => isDcgm);
  return GPU_QUANTITIES.includes(quantity) && dcgm.length > 0 ? dcgm : all;
}

/** Joins the pages of each round. A sum that lacks a page would pass for a dip, so it is null. */
export class RoundJoiner {
  /** Each page's latest good reading. */
  private readonly latest: Reading[] = [];
  private round: ScrapeRound = [];

  take(round: ScrapeRound): void {
    this.round = round;
    for (const [page, reading] of round.entries()) {
      if (reading.error === null) this.latest[page] = reading;
    }
  }

  value(quantity: Gauge | Counter): number | null {
    const readings = holders(this.latest, quantity);
    if (readings.length === 0 || readings.some((one) => !this.round.includes(one))) return null;
    const values = readings.map((reading) => reading.values[quantity] ?? 0);
    return SHARES.includes(quantity as Gauge) ? meanOf(values) : sumOf(values);
  }
}

/** One page's good readings on both sides of an instant. */
interface Bracket {
  before?: Reading;
  after?: Reading;
}

interface Page {
  readonly source: { -readonly [Key in keyof Source]: Source[Key] };
  readonly start: Bracket;
  readonly end: Bracket;
  last?: Reading;
}

type Source = ServerMetricsSummary['sources'][number];

interface Span {
  readonly fromMs: number;
  readonly toMs: number;
}

function addReading(page: Page, reading: Reading, { fromMs, toMs }: Span): void {
  const { source } = page;
  source.scrapes++;
  if (reading.wasReset) source.counter_resets++;
  if (reading.error !== null) {
    source.failures++;
    source.last_error = reading.error;
    return;
  }
  for (const [bracket, atMs] of [
    [page.start, fromMs],
    [page.end, toMs],
  ] as const) {
    if (reading.atMs <= atMs) bracket.before = reading;
    else bracket.after ??= reading;
  }
  page.last = reading;
}

/** Energy is spent whether or not load is on, so it is read off at the run's very ends. */
function energyAt({ before, after }: Bracket, atMs: number): number {
  const [from, to] = [before?.values.energyJ, after?.values.energyJ];
  if (!before || !after || from === undefined || to === undefined) return Number.NaN;
  return from + ((to - from) * (atMs - before.atMs)) / (after.atMs - before.atMs);
}

/** Null unless each page that has the counter was read both before the run and after it. */
function increaseOf(pages: readonly Page[], counter: Counter, span: Span): number | null {
  const lasts = holders(
    pages.flatMap((page) => page.last ?? []),
    counter,
  );
  const increases = pages.flatMap(({ start, end, last }) => {
    if (last === undefined || !lasts.includes(last)) return [];
    if (counter === 'energyJ') return energyAt(end, span.toMs) - energyAt(start, span.fromMs);
    if (start.before === undefined || end.after === undefined) return Number.NaN;
    return (last.values[counter] ?? 0) - (start.before.values[counter] ?? 0);
  });
  return increases.length === 0 || increases.some(Number.isNaN) ? null : sumOf(increases);
}

type Totals = Map<Gauge, { sum: number; count: number; max: number }>;

async function follow(
  rounds: AsyncIterable<ScrapeRound> | Iterable<ScrapeRound>,
  span: Span,
): Promise<{ pages: Page[]; totals: Totals }> {
  const pages: Page[] = [];
  const totals: Totals = new Map();
  const joiner = new RoundJoiner();
  for await (const round of rounds) {
    for (const [index, reading] of round.entries()) {
      const source = {
        url: reading.url,
        scrapes: 0,
        failures: 0,
        counter_resets: 0,
        last_error: null,
      };
      pages[index] ??= { source, start: {}, end: {} };
      addReading(pages[index], reading, span);
    }
    joiner.take(round);
    if (!round.some(({ atMs, error }) => !error && atMs > span.fromMs && atMs <= span.toMs))
      continue;
    for (const gauge of Object.keys(GAUGE_NAMES) as Gauge[]) {
      const value = joiner.value(gauge);
      if (value === null) continue;
      const { sum, count, max } = totals.get(gauge) ?? { sum: 0, count: 0, max: 0 };
      totals.set(gauge, { sum: sum + value, count: count + 1, max: Math.max(max, value) });
    }
  }
  return { pages, totals };
}

function ratio(part: number | null, whole: number | null, scale = 1): number | null {
  return part === null || !whole ? null : rounded((part / whole) * scale);
}

/** Null when nothing was scraped, or no load was sent. */
export async function summarizeServer(
  rounds: AsyncIterable<ScrapeRound> | Iterable<ScrapeRound>,
  summary: Summary,
  endUs: number,
): Promise<ServerMetricsSummary | null> {
  const fromMs = Date.parse(summary.started_at ?? '');
  const span = { fromMs, toMs: fromMs + endUs / 1000 };
  const { pages, totals } = await follow(rounds, span);
  if (pages.length === 0 || Number.isNaN(fromMs)) return null;

  const increase = (counter: Counter): number | null => increaseOf(pages, counter, span);
  const level = (gauge: Gauge): Level | null => {
    const total = totals.get(gauge);
    return total ? { mean: rounded(total.sum / total.count), max: rounded(total.max) } : null;
  };
  const ttftMs = ratio(increase('ttftSumS'), increase('ttftCount'), 1000);
  const ourTtftMs = summary.latency_ms.ttft?.mean;
  // No GPU spends nothing: a counter that stood still was not sampled in so short a run.
  const energyJ = increase('energyJ') || null;
  return {
    sources: pages.map((page) => page.source),
    waiting_requests: level('waiting'),
    running_requests: level('running'),
    kv_cache_usage: level('kvUsage'),
    gpu_utilization: level('gpuUse'),
    power_w: level('powerW'),
    prefix_hit_share:
      ratio(increase('prefixHits'), increase('prefixQueries')) ??
      level('prefixHitShare')?.mean ??
      null,
    preemptions: increase('preemptions'),
    input_tokens: increase('inputTokens'),
    output_tokens: increase('outputTokens'),
    ttft_mean_ms: ttftMs,
    ttft_outside_server_ms:
      ttftMs === null || ourTtftMs === undefined ? null : rounded(ourTtftMs - ttftMs),
    queue_time_mean_ms: ratio(increase('queueSumS'), increase('queueCount'), 1000),
    energy_j: energyJ && rounded(energyJ),
    joules_per_output_token: ratio(energyJ, summary.tokens.output),
  };
}

/** The server's averages describe our requests only if it served those and no others. */
function otherTraffic(
  { output_tokens: theirs }: ServerMetricsSummary,
  summary: Summary,
): Finding[] {
  const { output: ours, output_source } = summary.tokens;
  const isComparable =
    output_source === 'server' && summary.requests.succeeded === summary.requests.due;
  if (!isComparable || !ours || theirs === null || Math.abs(theirs / ours - 1) < 0.1) return [];
  const message =
    `The scraped pages count ${formatNumber(theirs)} output tokens, and this run ${formatNumber(ours)}. ` +
    (theirs > ours
      ? 'They also hold other traffic, or a warm-up.'
      : 'They may cover only some replicas.');
  return [{ code: 'server-count-differs', message }];
}

export function serverFindings(server: ServerMetricsSummary, summary: Summary): Finding[] {
  const troubles = server.sources.flatMap(
    ({ url, scrapes, failures, counter_resets, last_error }) => {
      const failed = `${formatNumber(failures)} of ${counted(scrapes, 'scrape')} of ${url} failed: ${last_error}`;
      const reset =
        `The counters of ${url} fell ${counted(counter_resets, 'time')}, so its totals are not exact. ` +
        'The server restarted, or several servers answer at that address.';
      return findingsIn({
        'scrape-failed': failures > 0 && failed,
        'counter-reset': counter_resets > 0 && reset,
      });
    },
  );
  return [...troubles, ...otherTraffic(server, summary)];
}
