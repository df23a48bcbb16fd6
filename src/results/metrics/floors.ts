/** SLOs on throughput and goodput, which are judged on the whole run's figures. */
import type { Plan, Slo } from '../../core/plan.js';
import type { SloResult, Summary } from '../../core/summary.js';

/** `goodput` is the share of the requests due that were good. The others are rates. */
export const FLOOR_METRICS = [
  'requests_per_s',
  'output_tokens_per_s',
  'items_per_s',
  'input_tokens_per_s',
  'goodput_rps',
  'goodput',
] as const;

type FloorMetric = (typeof FLOOR_METRICS)[number];

export function isFloor({ metric }: Pick<Slo, 'metric'>): boolean {
  return FLOOR_METRICS.includes(metric as FloorMetric);
}

/** A figure that was not measured is a miss. */
export function judgeFloor({ metric, limit }: Slo, value: number | null, why?: string): SloResult {
  const result = { metric, limit, at_least: true, value } as const;
  if (value === null) return { ...result, met: false, reason: why ?? 'It was not measured' };
  return { ...result, met: value >= limit };
}

/** Judges the floors, again if need be: goodput is known only after the analysis. */
export function withFloors({ floors = [] }: Plan, summary: Summary): Summary {
  const { throughput, goodput, not_measured } = summary;
  const results = floors.map((floor) => {
    const metric = floor.metric as FloorMetric;
    const value = metric === 'goodput' ? (goodput?.attainment ?? null) : throughput[metric];
    const field = metric === 'goodput' ? 'goodput_rps' : metric;
    return judgeFloor(floor, value ?? null, not_measured[`throughput.${field}`]);
  });
  return { ...summary, slo: [...summary.slo.filter((slo) => !slo.at_least), ...results] };
}

/** What a floor on the share of good requests asks of each latency: a limit on a percentile. */
export function impliedSlos({ floors = [], goodput = [] }: Plan): Slo[] {
  return floors
    .filter(({ metric }) => metric === 'goodput')
    .flatMap(({ limit: share }) =>
      goodput.map(({ metric, limitMs }) => ({
        metric,
        statistic: `p${share * 100}`,
        limit: limitMs,
      })),
    );
}
