/**
 * AIPerf's metrics of the load at each instant, weighted by time. A reply's tokens are taken to be
 * evenly spaced from its first event to its last.
 */

import { sumBy } from '../../results/stats/statistics.js';
import { finishUs } from '../requests.js';
import type { MeasuredRequest } from './request-metrics.js';
import type { MetricResult, RunPeriod } from './statistics.js';

/** The steps in which a reply's tokens are added to those in flight. */
const GROWTH_STEPS = 8;
const PERCENTS = [50, 90, 95, 99];

/** What is in progress. Rates are in tokens per second. */
interface State {
  open: number;
  prefilling: number;
  decoding: number;
  prefillRate: number;
  decodeRate: number;
  tokens: number;
}

/** A state that holds from this instant to the next step's. */
export interface Step extends Readonly<State> {
  readonly atUs: number;
}

type Change = readonly [atUs: number, quantity: keyof State, amount: number];

function during(fromUs: number, toUs: number, quantity: keyof State, amount: number): Change[] {
  if (toUs <= fromUs) return [];
  return [
    [fromUs, quantity, amount],
    [toUs, quantity, -amount],
  ];
}

function changesOf(request: MeasuredRequest): Change[] {
  const { startUs, ttftMs } = request;
  const endUs = finishUs(request);
  const [input, output] = [request.inputTokens ?? 0, request.outputTokens ?? 0];
  const whole = [...during(startUs, endUs, 'open', 1), ...during(startUs, endUs, 'tokens', input)];
  if (ttftMs === null) return whole;

  const firstUs = startUs + ttftMs * 1000;
  const decodeUs = endUs - firstUs;
  const growth = Array.from({ length: GROWTH_STEPS }, (_, step) => {
    const atUs = firstUs + (decodeUs * (step + 0.5)) / GROWTH_STEPS;
    return during(atUs, endUs, 'tokens', output / GROWTH_STEPS);
  });
  return [
    ...whole,
    ...growth.flat(),
    ...during(startUs, firstUs, 'prefilling', 1),
    ...during(startUs, firstUs, 'prefillRate', (input * 1000) / ttftMs),
    ...during(firstUs, endUs, 'decoding', 1),
    ...during(firstUs, endUs, 'decodeRate', (Math.max(0, output - 1) * 1e6) / decodeUs),
  ];
}

/** The states of a run's successful requests, in time order. */
export function stepsOf(requests: readonly MeasuredRequest[]): Step[] {
  const changes = requests.flatMap(changesOf).sort(([one], [other]) => one - other);
  const state: State = {
    open: 0,
    prefilling: 0,
    decoding: 0,
    prefillRate: 0,
    decodeRate: 0,
    tokens: 0,
  };
  const steps: Step[] = [{ atUs: Number.NEGATIVE_INFINITY, ...state }];
  for (const [index, [atUs, quantity, amount]] of changes.entries()) {
    state[quantity] += amount;
    if (changes[index + 1]?.[0] === atUs) continue;
    // Sums of fractions leave a residue, which must not count as load.
    if (state.prefilling === 0) state.prefillRate = 0;
    if (state.decoding === 0) state.decodeRate = 0;
    if (state.open === 0) state.tokens = 0;
    steps.push({ atUs, ...state });
  }
  return steps;
}

interface Curve {
  readonly name: string;
  readonly unit: string;
  readonly value: (state: State) => number;
  /** The `Active` form of the metric counts only the time in which this is above 0. */
  readonly activeWhile?: keyof State;
}

const RATE = 'tokens/sec';
const CONCURRENCY: Curve = { name: 'Concurrency', unit: 'requests', value: (it) => it.open };
const TOKEN_CURVES: readonly Curve[] = [
  { name: 'Prefill Concurrency', unit: 'requests', value: (it) => it.prefilling },
  { name: 'Decode Concurrency', unit: 'requests', value: (it) => it.decoding },
  {
    name: 'Prefill Throughput',
    unit: RATE,
    value: (it) => it.prefillRate,
    activeWhile: 'prefilling',
  },
  { name: 'Decode Throughput', unit: RATE, value: (it) => it.decodeRate, activeWhile: 'decoding' },
  {
    name: 'Total Throughput',
    unit: RATE,
    value: (it) => it.prefillRate + it.decodeRate,
    activeWhile: 'open',
  },
  {
    name: 'Prefill Throughput Per User',
    unit: `${RATE}/user`,
    value: (it) => it.prefillRate / (it.prefilling || 1),
    activeWhile: 'prefilling',
  },
  {
    name: 'Decode Throughput Per User',
    unit: `${RATE}/user`,
    value: (it) => it.decodeRate / (it.decoding || 1),
    activeWhile: 'decoding',
  },
];

interface Span {
  readonly state: State;
  readonly us: number;
}

/** The index of the step that holds at an instant. */
function stepAt(steps: readonly Step[], atUs: number): number {
  let [low, high] = [0, steps.length - 1];
  while (low < high) {
    const middle = Math.ceil((low + high) / 2);
    if ((steps[middle] as Step).atUs <= atUs) low = middle;
    else high = middle - 1;
  }
  return low;
}

function spansIn(steps: readonly Step[], { fromUs, toUs }: RunPeriod): Span[] {
  const within = steps.slice(stepAt(steps, fromUs), stepAt(steps, toUs) + 1);
  const spans = within.map((state, index) => ({
    state,
    us: (within[index + 1]?.atUs ?? toUs) - Math.max(state.atUs, fromUs),
  }));
  return spans.filter(({ us }) => us > 0);
}

function weighted(
  header: string,
  { unit, value: read }: Curve,
  spans: readonly Span[],
): MetricResult[] {
  if (spans.length === 0) return [];
  const samples = spans.map(({ state, us }) => ({ value: read(state), us }));
  samples.sort((one, other) => one.value - other.value);
  const totalUs = sumBy(samples, ({ us }) => us);
  const avg = sumBy(samples, ({ value, us }) => value * us) / totalUs;
  const variance = sumBy(samples, ({ value, us }) => (value - avg) ** 2 * us) / totalUs;
  const percentile = (percent: number): number => {
    let leftUs = (percent / 100) * totalUs;
    for (const { value, us } of samples) {
      leftUs -= us;
      if (leftUs <= 0) return value;
    }
    return samples.at(-1)?.value ?? avg;
  };

  const percentiles = Object.fromEntries(PERCENTS.map((it) => [`p${it}`, percentile(it)]));
  const figures = {
    avg,
    ...percentiles,
    min: percentile(0),
    max: percentile(100),
    std: Math.sqrt(variance),
  };
  return [{ tag: header.toLowerCase().replaceAll(' ', '_'), header, unit, figures }];
}

/** `hasTokens` says whether every request was streamed and has both of its counts. */
export function timeWeightedMetrics(
  steps: readonly Step[],
  window: RunPeriod,
  hasTokens: boolean,
): MetricResult[] {
  const spans = spansIn(steps, window);
  const concurrency = weighted('Effective Concurrency', CONCURRENCY, spans);
  if (!hasTokens) return concurrency;

  const rates = TOKEN_CURVES.flatMap((curve) => {
    const { name, activeWhile } = curve;
    const active = activeWhile ? spans.filter(({ state }) => state[activeWhile] > 0) : [];
    return [
      ...weighted(`Effective ${name}`, curve, spans),
      ...weighted(`Active ${name}`, curve, active),
    ];
  });
  const inFlight: Curve = { name: 'Tokens In Flight', unit: 'tokens', value: (it) => it.tokens };
  return [...concurrency, ...rates, ...weighted(inFlight.name, inFlight, spans)];
}
