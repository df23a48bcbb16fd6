/** A bare number is seconds, or a share of 1. Read so, some limits are too loose to be meant. */
import type { Finding } from '../core/finding.js';
import { listOf } from '../core/json.js';
import { formatShare, printable } from '../io/text.js';
import type { RunOptions } from './parse.js';

const BARE_LIMIT = /^(.*[=<])?([\d.]+(?:e[+-]?\d+)?)$/i;
const SUSPICIOUS_SHARE = 0.1;

/** From this many seconds, a limit on the metric was more likely meant in milliseconds. */
function suspiciousSeconds(metric: string): number {
  if (/^(e2e|ttfa)/.test(metric)) return 100;
  return metric.startsWith('ttft') ? 10 : 1;
}

/** A warning for one limit as typed: `ttft.p99=500`, `errors=1`, or a share alone. */
export function suspiciousLimit(flag: string, typed: unknown): Finding[] {
  const text = String(typed).replaceAll(' ', '').toLowerCase();
  const [, metric = '', digits] = BARE_LIMIT.exec(text) ?? [];
  if (/^(goodput|throughput|\w+_per_s)/.test(metric)) return [];

  const number = Number(digits);
  const isShare = metric === '' || metric.startsWith('errors');
  if (!(number >= (isShare ? SUSPICIOUS_SHARE : suspiciousSeconds(metric)))) return [];

  const given = `${flag} ${printable(text)}`;
  const [meaning, likely] = isShare ? [formatShare(number), '%'] : [`${number} seconds`, 'ms'];
  const message = `${given} has no unit, so it means ${meaning}. Did you mean ${given}${likely}?`;
  return [{ code: 'suspicious-limit', message }];
}

export function suspiciousLimits({ slo, goodput, maxErrorRate }: RunOptions): Finding[] {
  const goodputLimits = listOf(goodput).flatMap((limits) => String(limits).split(','));
  return [
    ...listOf(slo).flatMap((limit) => suspiciousLimit('--slo', limit)),
    ...goodputLimits.flatMap((limit) => suspiciousLimit('--goodput', limit)),
    ...suspiciousLimit('--max-error-rate', maxErrorRate),
  ];
}
