/** What a tuning seeks, and what it must keep to. */

import { listOf } from '../../core/json.js';
import type { Slo } from '../../core/plan.js';
import { badValue, readChoice, readPositive, readText } from '../../io/values.js';
import { readSlo } from '../../options/parsers/results.js';
import type { Figures } from '../figures.js';

export interface Quantity {
  /** As the file names it. */
  readonly name: string;
  readonly figure: string;
  readonly unit: string;
  readonly isGain: boolean;
}

interface Bound {
  readonly quantity: Quantity;
  readonly limit: number;
}

export interface Goal {
  readonly objective: Quantity;
  /** As `--slo` takes them. */
  readonly slos: readonly string[];
  readonly bounds: readonly Bound[];
  /** What the Pareto front is drawn over: an amount of work, a latency, and the cost. */
  readonly axes: readonly [work: Quantity, latency: Quantity, cost: Quantity];
}

const quantity = (name: string, figure: string, unit: string, isGain: boolean): Quantity => ({
  name,
  figure,
  unit,
  isGain,
});

const COST = quantity('cost', 'cost_per_million_output_tokens', 'per million output tokens', false);
const THROUGHPUT = quantity('throughput', 'output_tokens_per_s', 'output tokens/s', true);
const QUANTITIES: readonly Quantity[] = [
  quantity('capacity', 'capacity_rps', 'requests/s', true),
  THROUGHPUT,
  quantity('requests', 'requests_per_s', 'requests/s', true),
  COST,
];
const LATENCY = /^(ttft|e2e|tpot|itl)(?:_from_due)?\.(mean|p50|p90|p99)$/;
/** Or a setting could win by failing its hardest requests. */
const DEFAULT_ERRORS = 'errors=1%';

function latencyNamed(name: string): Quantity | null {
  const [, metric, statistic] = LATENCY.exec(name) ?? [];
  if (metric === undefined) return null;
  const figure = `${metric}${metric === 'ttft' || metric === 'e2e' ? '_from_due' : ''}_${statistic}_ms`;
  return quantity(`${metric}.${statistic}`, figure, 'ms', false);
}

function readObjective(given: unknown): Quantity {
  const name = readText('objective', given).toLowerCase();
  const names = QUANTITIES.map((known) => known.name);
  const latency = latencyNamed(name);
  if (latency !== null) return latency;
  if (/^(ttft|e2e|tpot|itl|latency)/.test(name)) {
    throw badValue('objective', name, 'ttft, e2e, tpot or itl with .mean, .p50, .p90 or .p99');
  }
  return QUANTITIES[names.indexOf(readChoice('objective', name, names))] as Quantity;
}

function readBound(text: string): Bound | null {
  const [, name, sign, limit] = /^(\w+)([<>]?)=?(.*)$/.exec(text.replaceAll(' ', '')) ?? [];
  const bounded = QUANTITIES.find((known) => known.name === name);
  if (bounded === undefined) return null;
  if (sign === (bounded.isGain ? '>' : '<'))
    return { quantity: bounded, limit: readPositive(name as string, limit) };
  throw badValue('A constraint', text, `a limit such as ${name}${bounded.isGain ? '>=' : '<='}10`);
}

export function readGoal(objectiveGiven: unknown, constraints: unknown): Goal {
  const objective = readObjective(objectiveGiven);
  const texts = listOf(constraints).map((given) => {
    if (typeof given === 'string') return given;
    throw badValue('A constraint', given, 'text such as ttft.p99=500ms or throughput>=100');
  });
  const slos = texts.filter((text) => readBound(text) === null);
  const limits: readonly Slo[] = slos.map((slo) => readSlo('--slo', slo));
  const named = [
    objective.name,
    ...limits.map((slo) => `${slo.metric}.${slo.statistic}`),
    'e2e.p99',
  ];
  const latency = named.map(latencyNamed).find((found) => found !== null) as Quantity;
  return {
    objective,
    slos: limits.some((slo) => slo.metric === 'errors') ? slos : [...slos, DEFAULT_ERRORS],
    bounds: texts.flatMap((text) => readBound(text) ?? []),
    axes: [objective.isGain ? objective : THROUGHPUT, latency, COST],
  };
}

/** The bounds that are broken, each with the factor by which it is. */
export function brokenBounds(
  { bounds }: Goal,
  figures: Figures,
): { name: string; ratio: number }[] {
  return bounds.flatMap(({ quantity: { name, figure, isGain }, limit }) => {
    const value = figures[figure];
    const ratio = value ? (isGain ? limit / value : value / limit) : Number.POSITIVE_INFINITY;
    return ratio > 1 ? [{ name, ratio }] : [];
  });
}
