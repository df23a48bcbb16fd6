/** A tuning's objective and constraints. */
import { listOf } from '../../core/json.js';
import { badValue, readChoice, readPositive, readText } from '../../io/values.js';
import { readSlo } from '../../options/parsers/results.js';
import type { Figures } from '../figures.js';

export interface Quantity {
  /** The name used in a tune file. */
  readonly name: string;
  readonly figure: string;
  readonly unit: string;
  readonly maximize: boolean;
}

interface Bound {
  readonly quantity: Quantity;
  readonly limit: number;
}

/** A missed constraint, and the factor by which it was missed. */
export interface MissedConstraint {
  readonly name: string;
  readonly ratio: number;
}

export interface Goal {
  readonly objective: Quantity;
  /** In the syntax of `--slo`. */
  readonly slos: readonly string[];
  readonly bounds: readonly Bound[];
  /** The axes of the Pareto front. */
  readonly axes: readonly [work: Quantity, latency: Quantity, cost: Quantity];
}

function rate(name: string, figure: string, unit: string): Quantity {
  return { name, figure, unit, maximize: true };
}

const COST: Quantity = {
  name: 'cost',
  figure: 'cost_per_million_output_tokens',
  unit: 'per million output tokens',
  maximize: false,
};
const THROUGHPUT = rate('throughput', 'output_tokens_per_s', 'output tokens/s');
const ITEMS = rate('throughput', 'items_per_s', 'items/s');
const QUANTITIES: readonly Quantity[] = [
  rate('capacity', 'capacity_rps', 'requests/s'),
  THROUGHPUT,
  rate('requests', 'requests_per_s', 'requests/s'),
  COST,
];
const LATENCY = /^(ttft|e2e|tpot|itl)(?:_from_due)?\.(mean|p50|p90|p99)$/;
/** Without an error limit, a setting could win by failing its hardest requests. */
const DEFAULT_ERRORS = 'errors=1%';

function latencyNamed(name: string): Quantity | null {
  const [, metric, statistic] = LATENCY.exec(name) ?? [];
  if (metric === undefined) return null;
  const base = metric === 'ttft' || metric === 'e2e' ? `${metric}_from_due` : metric;
  const figure = `${base}_${statistic}_ms`;
  return { name: `${metric}.${statistic}`, figure, unit: 'ms', maximize: false };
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
  const wanted = bounded.maximize ? '>' : '<';
  if (sign === wanted) return { quantity: bounded, limit: readPositive(bounded.name, limit) };
  throw badValue('A constraint', text, `a limit such as ${name}${wanted}=10`);
}

export function readGoal(objectiveGiven: unknown, constraints: unknown): Goal {
  const objective = readObjective(objectiveGiven);
  const texts = listOf(constraints).map((given) => {
    if (typeof given === 'string') return given;
    throw badValue('A constraint', given, 'text such as ttft.p99=500ms or throughput>=100');
  });
  const slos = texts.filter((text) => readBound(text) === null);
  const limits = slos.map((slo) => readSlo('--slo', slo));
  const sloNames = limits.map((slo) => `${slo.metric}.${slo.statistic}`);
  const named = [objective.name, ...sloNames, 'e2e.p99'];
  const latency = named.map(latencyNamed).find((found) => found !== null) as Quantity;
  return {
    objective,
    slos: limits.some((slo) => slo.metric === 'errors') ? slos : [...slos, DEFAULT_ERRORS],
    bounds: texts.flatMap((text) => readBound(text) ?? []),
    axes: [objective.maximize ? objective : THROUGHPUT, latency, COST],
  };
}

/** Embeddings and rerank have no output tokens, so their throughput is in items. */
export function inItems(goal: Goal): Goal {
  const swap = (quantity: Quantity): Quantity => (quantity === THROUGHPUT ? ITEMS : quantity);
  const [work, latency, cost] = goal.axes;
  return {
    ...goal,
    objective: swap(goal.objective),
    bounds: goal.bounds.map(({ quantity, limit }) => ({ quantity: swap(quantity), limit })),
    axes: [swap(work), latency, cost],
  };
}

export function violatedBounds({ bounds }: Goal, figures: Figures): MissedConstraint[] {
  return bounds.flatMap(({ quantity: { name, figure, maximize }, limit }) => {
    const value = figures[figure];
    const ratio = value ? (maximize ? limit / value : value / limit) : Number.POSITIVE_INFINITY;
    return ratio > 1 ? [{ name, ratio }] : [];
  });
}
