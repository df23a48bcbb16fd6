/** An SLO's limit and value, in their units. */
import type { Slo } from '../core/plan.js';
import type { SloResult } from '../core/summary.js';
import { formatFigure, formatMs, formatShare } from '../io/text.js';
import { isFloor } from '../results/metrics/floors.js';
import { isShareMetric, sloLabel, sloName } from '../results/metrics/slo.js';

type Limit = Pick<SloResult, 'metric' | 'limit' | 'at_least' | 'workload'>;

export function inSloUnits({ metric, at_least }: Limit, amount: number): string {
  if (isShareMetric(metric)) return formatShare(amount);
  return at_least ? formatFigure(amount) : formatMs(amount);
}

/** Such as `tpot.p99 <= 50.0 ms`. */
export function describeLimit(slo: Limit): string {
  return `${sloLabel(slo)} ${slo.at_least ? '>=' : '<='} ${inSloUnits(slo, slo.limit)}`;
}

export function describePlannedSlo(slo: Slo): string {
  const limit = { metric: sloName(slo), limit: slo.limit };
  return describeLimit(isFloor(slo) ? { ...limit, at_least: true } : limit);
}

export function describeValue(slo: SloResult): string {
  return slo.value === null ? `${slo.reason}` : `It was ${inSloUnits(slo, slo.value)}`;
}
