/** One trial's verdict as text, for the progress line and the result table. */
import type { SloResult } from '../../core/summary.js';
import { formatMs, formatShare } from '../../io/text.js';
import { QUEUE_GROWTH, type TrialVerdict } from './judge.js';

type Judged = Pick<
  TrialVerdict,
  'met' | 'sure' | 'binding' | 'slo' | 'queue_growth' | 'client_limited'
>;

function inUnits(metric: string, value: number): string {
  return metric === 'errors' ? formatShare(value) : formatMs(value);
}

export function describeSlo({ metric, value, limit, reason }: SloResult): string {
  const figure = value === null ? `(${reason?.toLowerCase()})` : inUnits(metric, value);
  return `${metric} ${figure} against ${inUnits(metric, limit)}`;
}

export function verdictWord({ met, sure, client_limited }: Judged): string {
  if (!met && client_limited) return 'client-limited';
  return `${sure ? '' : 'near '}${met ? 'pass' : 'miss'}`;
}

export function evidence({ binding, slo, queue_growth }: Judged): string {
  if (binding === QUEUE_GROWTH) {
    return `the queue grew${queue_growth === null ? '' : ` by ${formatMs(queue_growth * 1000)} a second`}`;
  }
  const bound = slo.find(({ metric }) => metric === binding);
  return bound === undefined ? binding : describeSlo(bound);
}

export function describePoint(point: Judged): string {
  return `${verdictWord(point)}, ${evidence(point)}`;
}
