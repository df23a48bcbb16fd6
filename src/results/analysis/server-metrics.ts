/** Summarizes the server's scraped metrics, and checks them against the client's figures. */

import { type Finding, findingsIn } from '../../core/finding.js';
import type { Counter, Gauge, Reading, ScrapeRound } from '../../core/scrape.js';
import type { Level, ServerMetricsSummary, Summary } from '../../core/summary.js';
import { counted, formatNumber } from '../../io/text.js';
import { rounded } from '../stats/histogram.js';
import { sumBy, sumOf } from '../stats/statistics.js';
import { GAUGE_NAMES, SHARES } from './metric-names.js';
import { gpusOf, meansByModel, readingsWith } from './overlapping-pages.js';

/** Combines the pages of a scrape round. A sum that lacks a page would look like a dip, so is null. */
export class RoundCombiner {
  /** Each page's latest successful reading. */
  private readonly latest: Reading[] = [];
  private round: ScrapeRound = [];

  add(round: ScrapeRound): void {
    this.round = round;
    for (const [page, reading] of round.entries()) {
      if (reading.error === null) this.latest[page] = reading;
    }
  }

  value(quantity: Gauge | Counter): number | null {
    const readings = readingsWith(this.latest, quantity);
    if (readings.length === 0 || readings.some((one) => !this.round.includes(one))) return null;
    if (quantity === 'waiting' && readings.some(({ hidesQueue }) => hidesQueue)) return null;
    const amountOf = ({ values }: Reading): number => values[quantity] ?? 0;
    if (!SHARES.includes(quantity as Gauge)) return sumBy(readings, amountOf);

    const weightOf = (reading: Reading): number =>
      (quantity === 'gpuUse' && gpusOf(reading).length) || 1;
    return sumBy(readings, (one) => amountOf(one) * weightOf(one)) / sumBy(readings, weightOf);
  }
}

/** One page's nearest successful readings before and after an instant. */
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

/** GPUs draw power without load too, so energy is interpolated at the run's exact start and end. */
function energyAt({ before, after }: Bracket, atMs: number): number {
  const [from, to] = [before?.values.energyJ, after?.values.energyJ];
  if (!before || !after || from === undefined || to === undefined) return Number.NaN;
  return from + ((to - from) * (atMs - before.atMs)) / (after.atMs - before.atMs);
}

/** Null unless each page that has the counter was read both before the run and after it. */
function increaseOf(pages: readonly Page[], counter: Counter, span: Span): number | null {
  const latest = pages.flatMap((page) => page.last ?? []);
  const lasts = readingsWith(latest, counter);
  const increases = pages.flatMap(({ start, end, last }) => {
    if (last === undefined || !lasts.includes(last)) return [];
    if (counter === 'energyJ') return energyAt(end, span.toMs) - energyAt(start, span.fromMs);
    if (start.before === undefined || end.after === undefined) return Number.NaN;
    return (last.values[counter] ?? 0) - (start.before.values[counter] ?? 0);
  });
  return increases.length === 0 || increases.some(Number.isNaN) ? null : sumOf(increases);
}

type GaugeTotals = Map<Gauge, { sum: number; count: number; max: number }>;

async function aggregateRounds(
  rounds: AsyncIterable<ScrapeRound> | Iterable<ScrapeRound>,
  span: Span,
): Promise<{ pages: Page[]; totals: GaugeTotals }> {
  const pages: Page[] = [];
  const totals: GaugeTotals = new Map();
  const combiner = new RoundCombiner();
  for await (const round of rounds) {
    for (const [index, reading] of round.entries()) {
      const counts = { scrapes: 0, failures: 0, counter_resets: 0, last_error: null };
      pages[index] ??= { source: { url: reading.url, ...counts }, start: {}, end: {} };
      addReading(pages[index], reading, span);
    }
    combiner.add(round);
    if (!round.some(({ atMs, error }) => !error && atMs > span.fromMs && atMs <= span.toMs))
      continue;
    for (const gauge of Object.keys(GAUGE_NAMES) as Gauge[]) {
      const value = combiner.value(gauge);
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

type MeanTimes = Pick<
  ServerMetricsSummary,
  'ttft_mean_ms' | 'queue_time_mean_ms' | 'queue_time_mean_ms_by_model' | 'is_queue_hidden'
>;

/**
 * One request to an ensemble passes several models, some once for each token, so a mean over them
 * all describes nothing. The slowest model stands for it, unless the run itself asked for each.
 */
function meanTimes(pages: readonly Page[], span: Span, { by_model = {} }: Summary): MeanTimes {
  const lasts = pages.flatMap((page) => page.last ?? []);
  const meanMs = (sum: Counter, count: Counter): number | null => {
    const pooled = ratio(increaseOf(pages, sum, span), increaseOf(pages, count, span), 1000);
    const means = meansByModel(lasts, sum, count);
    const isMix = [...means.keys()].every((model) => Object.hasOwn(by_model, model));
    return pooled === null || isMix ? pooled : rounded(Math.max(...means.values()) * 1000);
  };

  const ttft_mean_ms = meanMs('ttftSumS', 'ttftCount');
  if (lasts.some(({ hidesQueue }) => hidesQueue)) {
    return { ttft_mean_ms, queue_time_mean_ms: null, is_queue_hidden: true };
  }
  const queue_time_mean_ms = meanMs('queueSumS', 'queueCount');
  const byModel = [...meansByModel(lasts, 'queueSumS', 'queueCount')].map(([model, meanS]) => [
    model,
    rounded(meanS * 1000),
  ]);
  if (queue_time_mean_ms === null || byModel.length === 0)
    return { ttft_mean_ms, queue_time_mean_ms };
  return {
    ttft_mean_ms,
    queue_time_mean_ms,
    queue_time_mean_ms_by_model: Object.fromEntries(byModel),
  };
}

/** Null when nothing was scraped, or no load was sent. */
export async function summarizeServer(
  rounds: AsyncIterable<ScrapeRound> | Iterable<ScrapeRound>,
  summary: Summary,
  endUs: number,
): Promise<ServerMetricsSummary | null> {
  const fromMs = Date.parse(summary.started_at ?? '');
  const span = { fromMs, toMs: fromMs + endUs / 1000 };
  const { pages, totals } = await aggregateRounds(rounds, span);
  if (pages.length === 0 || Number.isNaN(fromMs)) return null;

  const increase = (counter: Counter): number | null => increaseOf(pages, counter, span);
  const level = (gauge: Gauge): Level | null => {
    const total = totals.get(gauge);
    return total ? { mean: rounded(total.sum / total.count), max: rounded(total.max) } : null;
  };
  const { ttft_mean_ms: ttftMs, ...queueTimes } = meanTimes(pages, span, summary);
  const clientTtftMs = summary.latency_ms.ttft?.mean;
  const acceptedPerStep = ratio(increase('acceptedTokens'), increase('draftSteps'));
  // A GPU always uses energy, so 0 means that the counter was not updated in so short a run.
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
    // SGLang's gauge stays at 0 without speculative decoding.
    acceptance_length:
      acceptedPerStep === null
        ? level('acceptanceLength')?.mean || null
        : rounded(1 + acceptedPerStep),
    input_tokens: increase('inputTokens'),
    output_tokens: increase('outputTokens'),
    ttft_mean_ms: ttftMs,
    ttft_outside_server_ms:
      ttftMs === null || clientTtftMs === undefined ? null : rounded(clientTtftMs - ttftMs),
    ...queueTimes,
    energy_j: energyJ && rounded(energyJ),
    joules_per_output_token: ratio(energyJ, summary.tokens.output),
  };
}

/** The server's averages describe this run only if the server had no other traffic. */
function countMismatch(serverTokens: number | null, { tokens, requests }: Summary): string | null {
  const isComparable = tokens.output_source === 'server' && requests.succeeded === requests.due;
  if (!isComparable || !tokens.output || serverTokens === null) return null;
  if (Math.abs(serverTokens / tokens.output - 1) < 0.1) return null;
  const cause =
    serverTokens > tokens.output
      ? 'They include other traffic, or a warm-up.'
      : 'They may cover only some replicas.';
  return `The scraped pages count ${formatNumber(serverTokens)} output tokens, and this run ${formatNumber(tokens.output)}. ${cause}`;
}

function scrapeFindings({ url, scrapes, failures, counter_resets, last_error }: Source): Finding[] {
  const failed = `${formatNumber(failures)} of ${counted(scrapes, 'scrape')} of ${url} failed: ${last_error}`;
  const reset =
    `The counters of ${url} fell ${counted(counter_resets, 'time')}, so its totals are not exact. ` +
    'The server restarted, or several servers answer at that address.';
  return findingsIn({
    'scrape-failed': failures > 0 && failed,
    'counter-reset': counter_resets > 0 && reset,
  });
}

function queueCaveat(server: ServerMetricsSummary): string | null {
  const reason =
    "Triton's vLLM back end queues requests inside vLLM, where Triton does not see them";
  if (server.is_queue_hidden) return `${reason}, so no queue is reported.`;
  // Only TensorRT-LLM reports running requests, and its page has the engine's queue too.
  if (server.queue_time_mean_ms_by_model === undefined || server.running_requests !== null)
    return null;
  return `The queue figures are those of Triton's scheduler alone. ${reason}.`;
}

export function serverFindings(server: ServerMetricsSummary, summary: Summary): Finding[] {
  const mismatch = countMismatch(server.output_tokens, summary);
  return [
    ...server.sources.flatMap(scrapeFindings),
    ...findingsIn({ 'server-count-differs': mismatch, 'queue-not-visible': queueCaveat(server) }),
  ];
}
