/** Throughput against interactivity: what each load gives a GPU's owner, and what it gives a user. */
import type { Load, Plan } from '../../core/plan.js';
import { describeWorkload } from '../../report/plan-text.js';
import { tokensPerSPerUser } from '../../results/metrics/interactivity.js';
import { rounded } from '../../results/stats/histogram.js';
import { costPerMillion, type Figures, hourlyPrice } from '../figures.js';

const MAX_ERROR_SHARE = 0.01;

export interface OperatingPoint {
  /** The settings that it shares with the rest of its curve, such as `model=small`. May be empty. */
  readonly curve: string;
  /** Such as `20 requests/s` or `8 concurrent`. */
  readonly load: string;
  readonly workload: string;
  readonly output_tokens_per_s: number | null;
  readonly output_tokens_per_s_per_gpu: number | null;
  readonly output_tokens_per_s_per_user: number | null;
  readonly cost_per_million_output_tokens: number | null;
  readonly ttft_from_due_p99_ms: number | null;
  /** These two are present for embeddings and rerank. */
  readonly items_per_s?: number;
  readonly e2e_from_due_p99_ms?: number | null;
  /** Why nobody would run a server at this point, whatever its rates. Null if there is no reason. */
  readonly ruled_out: string | null;
  /** Whether no usable point of the same workload is as good on both axes, and better on one. */
  readonly pareto: boolean;
}

export interface LoadMeasurement extends Pick<OperatingPoint, 'curve' | 'load'> {
  readonly figures: Figures;
  /** Undefined if the trial's plan is lost. */
  readonly plan: Plan | undefined;
  readonly isClientLimited: boolean;
  readonly isOverloaded: boolean;
  readonly hasMissedSlo: boolean;
}

const LOAD_UNITS: Readonly<Record<string, string>> = {
  rate: ' requests/s',
  'conversation-rate': ' conversations/s',
  'trace-speed': '× the trace',
  sessions: ' sessions',
  'max-concurrency': ' concurrent',
  concurrency: ' concurrent',
};

/** `name` is the flag that set the load, or the kind of a capacity search. */
export function describeLoadLevel(name: string, value: unknown): string {
  return `${value}${LOAD_UNITS[name] ?? ` ${name}`}`;
}

/** The load of a sweep that varies something else. */
export function describeFixedLoad({
  kind,
  rate,
  rateCounts,
  maxConcurrency,
  stages,
  sessions,
}: Load): string {
  if (kind === 'trace') return "the trace's rate";
  if (stages.length > 0) return 'in stages';
  if (sessions !== undefined) return describeLoadLevel('sessions', sessions);
  if (rate !== null) return `${rate} ${rateCounts}/s`;
  return maxConcurrency === null ? 'closed loop' : describeLoadLevel('concurrency', maxConcurrency);
}

/** Neither axis shows a queue or a failure, so such a point could otherwise look like the best. */
function reasonToRuleOut(measurement: LoadMeasurement): string | null {
  if (measurement.isClientLimited) return 'client-limited';
  if (measurement.hasMissedSlo) return 'SLO missed';
  if ((measurement.figures.error_share ?? 0) > MAX_ERROR_SHARE) return 'over 1% errors';
  return measurement.isOverloaded ? 'overloaded' : null;
}

function operatingPoint(measurement: LoadMeasurement): OperatingPoint {
  const { curve, load, figures, plan } = measurement;
  const tokensPerS = figures.output_tokens_per_s ?? null;
  const gpus = plan?.hardware?.gpus;
  return {
    curve,
    load,
    workload: plan ? describeWorkload(plan) : 'unknown',
    output_tokens_per_s: tokensPerS,
    output_tokens_per_s_per_gpu: tokensPerS === null || !gpus ? null : rounded(tokensPerS / gpus),
    output_tokens_per_s_per_user: tokensPerSPerUser(figures.tpot_p50_ms),
    cost_per_million_output_tokens: costPerMillion(plan ? hourlyPrice(plan) : null, tokensPerS),
    ttft_from_due_p99_ms: figures.ttft_from_due_p99_ms ?? null,
    ...(typeof figures.items_per_s === 'number' && {
      items_per_s: figures.items_per_s,
      e2e_from_due_p99_ms: figures.e2e_from_due_p99_ms ?? null,
    }),
    ruled_out: reasonToRuleOut(measurement),
    pareto: false,
  };
}

export type ThroughputFigure = 'output_tokens_per_s' | 'output_tokens_per_s_per_gpu';

/** Per GPU only if every measured point has that figure, since one axis has one unit. */
export function throughputFigure(points: readonly OperatingPoint[]): ThroughputFigure {
  const measured = points.filter((point) => point.output_tokens_per_s !== null);
  const isPerGpu = measured.every((point) => point.output_tokens_per_s_per_gpu !== null);
  return isPerGpu && measured.length > 0 ? 'output_tokens_per_s_per_gpu' : 'output_tokens_per_s';
}

export function isUsable(point: OperatingPoint): boolean {
  const hasBothRates = point.output_tokens_per_s && point.output_tokens_per_s_per_user;
  return Boolean(hasBothRates) && point.ruled_out === null;
}

/** Each workload has a front of its own: shorter prompts are not a better configuration. */
export function withParetoFront<Point extends OperatingPoint>(points: readonly Point[]): Point[] {
  const axes = [throughputFigure(points), 'output_tokens_per_s_per_user'] as const;
  const usable = points.filter(isUsable);
  const dominates = (one: Point, other: Point): boolean => {
    const leads = axes.map((axis) => (one[axis] ?? 0) - (other[axis] ?? 0));
    const isBetter = leads.every((lead) => lead >= 0) && leads.some((lead) => lead > 0);
    return isBetter && one.workload === other.workload;
  };
  return points.map((point) => ({
    ...point,
    pareto: isUsable(point) && !usable.some((other) => dominates(other, point)),
  }));
}

export function operatingPoints(measurements: readonly LoadMeasurement[]): OperatingPoint[] {
  return withParetoFront(measurements.map(operatingPoint));
}
