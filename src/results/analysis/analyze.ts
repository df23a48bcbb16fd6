/** Adds to a summary the parts that are computed after the load: steady state, goodput and cost. */

import { findingsIn, hasFinding } from '../../core/finding.js';
import type { Hardware, RequestLimit } from '../../core/plan.js';
import type {
  Bounds95,
  CostSummary,
  NoSteadyState,
  PercentileIntervals,
  SteadySummary,
  Summary,
} from '../../core/summary.js';
import { counted } from '../../io/text.js';
import { durationsOf } from '../metrics/durations.js';
import { withFloors } from '../metrics/floors.js';
import { summarizeGroup } from '../metrics/group.js';
import { tokensPerSPerUser } from '../metrics/interactivity.js';
import { rounded } from '../stats/histogram.js';
import { withHistory } from './history.js';
import { measureRun } from './run-figures.js';
import { floorDoubt, sloDoubt } from './slo-noise.js';
import { findSteadyState } from './steady-state.js';
import { type StoredRun, wholeRun } from './stored-run.js';
import { stragglerFindings } from './stragglers.js';
import {
  type Flow,
  INTERVAL_METRICS,
  type IntervalMetric,
  isGood,
  readWindow,
  type WindowMetrics,
} from './window.js';

const GOODPUT_PATH = 'throughput.goodput_rps';
const RECORDS_LOST = 'Some records are not on disk';

function intervalsOf(window: WindowMetrics, metric: IntervalMetric): PercentileIntervals {
  const at = (percent: number): Bounds95 => {
    const { low = 0, high = Number.POSITIVE_INFINITY } = window.percentile(metric, percent) ?? {};
    return [low, Number.isFinite(high) ? high : null];
  };
  return { p50: at(50), p90: at(90), p95: at(95), p99: at(99) };
}

async function summarizeSteadyState(
  run: StoredRun,
  whole: Summary,
): Promise<SteadySummary | NoSteadyState> {
  const state = await findSteadyState(run);
  if (state.window === null) return { found: false, reason: state.reason, message: state.message };

  const window = await readWindow(run, state.window);
  const rate = (flow: Flow): number => rounded(window.rate(flow)?.value ?? 0);
  const measured = INTERVAL_METRICS.filter((metric) => window.group.series[metric].count > 0);
  const group = summarizeGroup(window.group, { lost: 0, unsent: window.unrecorded });
  return withCost(run, {
    found: true,
    from_s: state.window.fromUs / 1e6,
    to_s: state.window.toUs / 1e6,
    ...group,
    throughput: {
      requests_per_s: rate('requests'),
      output_tokens_per_s: whole.tokens.output === null ? null : rate('outputTokens'),
      output_tokens_per_s_per_user: tokensPerSPerUser(group.latency_ms.tpot?.p50),
      goodput_rps: whole.goodput === undefined ? null : rate('goodRequests'),
      items_per_s: whole.throughput.items_per_s ? rate('items') : null,
      input_tokens_per_s: whole.tokens.input === null ? null : rate('inputTokens'),
    },
    interval_ms: Object.fromEntries(
      measured.map((metric) => [metric, intervalsOf(window, metric)]),
    ),
  } satisfies SteadySummary);
}

function withoutGoodput(summary: Summary, reason: string): Summary {
  return { ...summary, not_measured: { ...summary.not_measured, [GOODPUT_PATH]: reason } };
}

async function withGoodput(
  run: StoredRun,
  limits: readonly RequestLimit[],
  summary: Summary,
): Promise<Summary> {
  let good = 0;
  let unjudged = 0;
  let successes = 0;
  for await (const block of run.blocks()) {
    for (const record of block.records) {
      const verdict = isGood(limits, record, durationsOf(record));
      if (record.outcome === 'succeeded') successes++;
      if (verdict === null) unjudged++;
      else if (verdict) good++;
    }
  }

  const { duration_s, requests } = summary;
  if (!duration_s) return withoutGoodput(summary, 'No request was sent');
  if (successes < requests.succeeded) return withoutGoodput(summary, RECORDS_LOST);
  if (unjudged > 0 && unjudged === requests.succeeded) {
    return withoutGoodput(summary, 'A --goodput limit is on a metric that was not measured');
  }
  const { [GOODPUT_PATH]: _, ...not_measured } = summary.not_measured;
  const message = `Goodput counts as misses ${counted(unjudged, 'successful request')} for which a limited metric was not measured.`;
  const caveats = findingsIn({ 'goodput-unjudged': unjudged > 0 && message });
  return {
    ...summary,
    verdict: { ...summary.verdict, findings: [...summary.verdict.findings, ...caveats] },
    throughput: { ...summary.throughput, goodput_rps: rounded(good / duration_s) },
    not_measured,
    goodput: {
      limits_ms: Object.fromEntries(limits.map(({ metric, limitMs }) => [metric, limitMs])),
      good,
      attainment: rounded(good / requests.due),
    },
  };
}

/** Failed requests add to the time but not to the tokens or requests. */
function summarizeCost(
  { gpus, gpuPrice }: Hardware,
  { tokens, requests, throughput }: Summary | SteadySummary,
): CostSummary {
  const { requests_per_s: requestsPerS, output_tokens_per_s: tokensPerS } = throughput;
  const priceOf = (unit: number, perS: number | null): number | null =>
    gpuPrice === null || !perS
      ? null
      : Number(((gpuPrice * gpus * unit) / 3600 / perS).toPrecision(6));
  const inputTokensPerS = throughput.input_tokens_per_s ?? null;
  const allTokensPerS =
    tokens.input === null || tokensPerS === null || requestsPerS === null
      ? null
      : tokensPerS + (tokens.input / requests.succeeded) * requestsPerS;
  return {
    gpus,
    gpu_price_per_hour: gpuPrice,
    output_tokens_per_s_per_gpu: tokensPerS === null ? null : tokensPerS / gpus,
    ...(throughput.items_per_s && { items_per_s_per_gpu: throughput.items_per_s / gpus }),
    per_million_output_tokens: priceOf(1e6, tokensPerS),
    per_million_tokens: priceOf(1e6, throughput.items_per_s ? inputTokensPerS : allTokensPerS),
    per_thousand_requests: priceOf(1000, requestsPerS),
  };
}

function withCost<Figures extends Summary | SteadySummary>(
  { plan }: StoredRun,
  figures: Figures,
): Figures {
  return plan.hardware ? { ...figures, cost: summarizeCost(plan.hardware, figures) } : figures;
}

async function slosWithDoubts(run: StoredRun, summary: Summary): Promise<Summary['slo']> {
  const { slo } = summary;
  if (!slo.some(({ met }) => met)) return slo;
  const window = await readWindow(run, wholeRun(run), { groupsPerBatch: true });
  const whole = slo.some(({ at_least }) => at_least) ? await measureRun(run, summary, null) : null;
  return slo.map((result, index) => {
    if (!result.met) return result;
    const asked = run.plan.slos[index];
    const doubt = result.at_least
      ? whole && floorDoubt(result, whole)
      : asked && sloDoubt(asked, window);
    return doubt ? { ...result, doubt } : result;
  });
}

/** The summary with its steady state, and with goodput and cost if the plan asks for them. */
export async function analyze(run: StoredRun, measured: Summary): Promise<Summary> {
  const { goodput } = run.plan;
  const summary = withCost(run, measured);
  if (hasFinding(summary, 'records-dropped') || hasFinding(summary, 'records-lost')) {
    return goodput ? withFloors(run.plan, withoutGoodput(summary, RECORDS_LOST)) : summary;
  }
  const whole = goodput ? withFloors(run.plan, await withGoodput(run, goodput, summary)) : summary;
  const findings = [...whole.verdict.findings, ...(await stragglerFindings(run, whole))];
  return withHistory(run, {
    ...whole,
    verdict: { ...whole.verdict, findings },
    slo: await slosWithDoubts(run, whole),
    steady_state: await summarizeSteadyState(run, whole),
  });
}
