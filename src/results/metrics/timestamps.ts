/** Where a run's receive times came from, and which events had none. */
import type { Finding } from '../../core/finding.js';
import type { Plan } from '../../core/plan.js';
import type { ClientSummary } from '../../core/summary.js';
import { counted, formatShare } from '../../io/text.js';
import { rounded } from '../stats/histogram.js';
import type { RunMetrics } from './run-metrics.js';
import type { ShardResult } from './shard-result.js';

type Timing = Pick<ClientSummary, 'timestamps' | 'itl_sampled_share' | 'itl_untimed_share'>;

/** Below this share, untimed events cannot move a percentile that is reported. */
const NOTABLE_UNTIMED_SHARE = 0.01;

function sourceOf({ host, tally }: ShardResult): ClientSummary['timestamps'] {
  if (host.timestamps !== 'kernel') return 'user';
  return tally.evidence.userStamped > 0 ? 'mixed' : 'kernel';
}

export function summarizeTiming(
  parts: readonly ShardResult[],
  { all, evidence }: RunMetrics,
): Timing {
  const [source = 'user', ...others] = new Set(parts.map(sourceOf));
  const streams = all.counts.succeeded - evidence.unstreamed;
  const sampledEvents = evidence.events - evidence.unsampledEvents;
  return {
    timestamps: others.length > 0 ? 'mixed' : source,
    itl_sampled_share: rounded(1 - evidence.unsampled / Math.max(1, streams)),
    itl_untimed_share: rounded(evidence.untimedEvents / Math.max(1, sampledEvents)),
  };
}

function fallbackFindings(parts: readonly ShardResult[]): Finding[] {
  const reasons = new Set(parts.flatMap(({ host }) => host.timestampsFallback ?? []));
  return [...reasons].map((reason) => ({
    code: 'user-timestamps',
    message:
      `Replies were timed in user space, because ${reason}. Any pause of the client is then part ` +
      'of the latencies, within the bound that is reported.',
  }));
}

function gapFindings(plan: Plan, timing: Timing, { evidence }: RunMetrics): Finding[] {
  const { itl_sampled_share: sampled, itl_untimed_share: untimed } = timing;
  const isNotable = plan.recordEvents ? untimed > 0 : untimed >= NOTABLE_UNTIMED_SHARE;
  if (sampled === 1 && !isNotable) return [];

  const sentences = [
    sampled < 1 &&
      `The client was near saturation, so itl comes from a sample of ${formatShare(sampled)} of the streams.`,
    isNotable &&
      `${counted(evidence.untimedEvents, 'token event')} (${formatShare(untimed)}) shared a late read with the next, and itl leaves out their gaps.`,
    plan.recordEvents && 'Outputs that list the time of each event lack these times.',
    'To time every gap, add --workers or cores.',
  ];
  return [{ code: 'gaps-sampled', message: sentences.filter(Boolean).join(' ') }];
}

export function timingFindings(
  plan: Plan,
  parts: readonly ShardResult[],
  tally: RunMetrics,
): Finding[] {
  return [...fallbackFindings(parts), ...gapFindings(plan, summarizeTiming(parts, tally), tally)];
}
