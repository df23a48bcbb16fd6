import type { Slo } from '../core/plan.js';
import { METRICS } from '../core/summary.js';
import { badValue, readChoice, readDurationMs, readShare, readText } from '../io/values.js';

const NAMES = [...METRICS, 'ttft_from_sent', 'e2e_from_sent', 'errors'];
const EXAMPLES = 'a limit such as ttft.p99=500ms or errors=1%';

/** Bare `ttft` and `e2e` are judged from due, so that the cap cannot hide a queue. */
export function readSlo(typed: unknown): Slo {
  const text = readText('--slo', typed).replaceAll(' ', '');
  const [, name, given, limit] = /^(\w+)(?:\.([\w.]+))?(?:<=|=|<)(.+)$/.exec(text) ?? [];
  if (name === undefined) throw badValue('--slo', text, EXAMPLES);

  const metric = readChoice('The metric in --slo', name, NAMES);
  if (metric === 'errors') {
    if (given !== undefined) throw badValue('--slo', text, EXAMPLES);
    return { metric, statistic: null, limit: readShare('--slo errors', limit) };
  }

  const statistic =
    given
      ?.toLowerCase()
      .replace(/^median$/, 'p50')
      .replace(/^avg$/, 'mean') ?? '';
  const percent = Number(/^p([\d.]+)$/.exec(statistic)?.[1]);
  if (statistic !== 'mean' && statistic !== 'max' && !(percent > 0 && percent <= 100)) {
    const fix = `Try --slo ${metric}.p99=${limit}`;
    throw badValue('--slo', text, 'a statistic: mean, max or a percentile', fix);
  }
  return {
    metric: metric === 'ttft' || metric === 'e2e' ? `${metric}_from_due` : metric,
    statistic,
    limit: readDurationMs(`--slo ${name}.${given}`, limit),
  };
}
