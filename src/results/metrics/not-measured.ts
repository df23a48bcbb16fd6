import type { Plan } from '../../core/plan.js';
import type { Summary } from '../../core/summary.js';
import type { RunMetrics } from './run-metrics.js';

const SECTIONS = ['load', 'tokens', 'throughput', 'latency_ms', 'client'] as const;
const NO_USAGE = 'The server did not report it for every request; --tokenizer would count it';

function reasonFor(path: string, plan: Plan, metrics: RunMetrics): string {
  if (path === 'throughput.goodput_rps') return 'No --goodput limit was given';
  if (path === 'tokens.predicted_cached_share') return 'It cannot be predicted for this workload';
  if (path === 'client.throttled_s') return 'No cgroup CPU quota applies';
  if (path === 'load.offered_rps' && plan.load.kind === 'closed') {
    return 'A closed loop has no rate of its own';
  }
  if (/^client\.(cpu|loop)|^load\.peak/.test(path)) return 'The run ended before it was sampled';
  if (path.startsWith('load.')) return 'A rate needs two requests at different times';

  const { succeeded } = metrics.all.counts;
  if (succeeded === 0) return 'No request succeeded';
  if (path === 'tokens.cached') return 'The server did not report cached tokens';
  if (/^tokens\.|^throughput\.output/.test(path)) return NO_USAGE;
  if (metrics.evidence.unstreamed === succeeded) return 'The replies were not streamed';
  const { unsampled, untimedEvents } = metrics.evidence;
  if (path === 'latency_ms.itl' && unsampled + untimedEvents > 0) {
    return 'No two token events were read early enough to have individual timestamps';
  }
  return 'No reply had more than one token event';
}

/** A reason for each null figure, by its path. */
export function explainNulls(
  figures: Omit<Summary, 'not_measured'>,
  plan: Plan,
  metrics: RunMetrics,
): Record<string, string> {
  const paths = SECTIONS.flatMap((section) =>
    Object.entries(figures[section])
      .filter(([name, value]) => value === null && !name.endsWith('_source'))
      .map(([name]) => `${section}.${name}`),
  );
  if (figures.duration_s === null) paths.unshift('duration_s');
  return Object.fromEntries(paths.map((path) => [path, reasonFor(path, plan, metrics)]));
}
