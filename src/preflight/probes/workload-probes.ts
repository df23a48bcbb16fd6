/** Probes at the run's real sizes, since a listed limit is not always the one that is enforced. */

import type { Plan, Secrets } from '../../core/plan.js';
import type { Turn } from '../../core/turn.js';
import { formatNumber, printable } from '../../io/text.js';
import type { ExtremeTurns } from '../../workload/extremes.js';
import { sendsMedia } from '../../workload/media/carried.js';
import { explainProbe } from '../diagnose/explain.js';
import { type Replica, withReplicas } from '../replica.js';
import type { PreflightSettings } from '../settings.js';
import { type FailedProbe, hasFailed, isLimitTooLow, isTooLong, isTransient } from './failure.js';
import { SIMULATOR_KIND } from './model-list.js';
import { stoppable } from './probe-turn.js';

const MAX_ATTEMPTS = 4;

/** The simulator enforces the limit that it lists, and synthetic prompts differ only in length. */
export function needsWorkloadProbe({ server, workload }: Plan): boolean {
  const isPlain = workload.parts.every(
    (part) => part.dataset === null && part.sessionHeader === null,
  );
  return !isPlain || sendsMedia({ workload }) || server?.kind !== SIMULATOR_KIND;
}

/**
 * The typical request is not one of the run's, and where lengths vary it may be longer than any of
 * them. If it is too long, the run's `shortest` shows whether anything fits.
 */
async function probeTypical(replica: Replica, turn: Turn, shortest?: Turn): Promise<void> {
  const { plan } = replica;
  for (let attempt = 1; ; attempt++) {
    const result = await replica.probe(plan.target, turn, { stopAfterEvents: 1 });
    // One prompt may get an empty reply. The run counts how often that happens.
    if (!hasFailed(result) || result.failure.kind === 'empty') return;
    if (isTooLong(result) && plan.workload.parts.some((part) => part.tooLong === 'send')) return;
    if (isTooLong(result) && shortest) return probeTypical(replica, shortest);
    if (!isTransient(result) || attempt === MAX_ATTEMPTS) {
      throw await explainProbe({ replica, listing: null, turn, result });
    }
  }
}

function tooLongMessage({ inputTokens, outputTokens }: Turn, { failure }: FailedProbe): string {
  return (
    `The server refuses the run's longest requests, such as about ${formatNumber(inputTokens ?? 0)} input ` +
    `and ${formatNumber(outputTokens)} output tokens: ${printable(failure.message)} ` +
    'To fit them, give a lower --context-limit.'
  );
}

/**
 * Only a refusal for size stops the run, and not if `--too-long` allows for long prompts. Any other
 * failure of one request is the run's to count.
 */
async function probeExtremes(replica: Replica, turns: readonly Turn[]): Promise<string | null> {
  const { plan } = replica;
  const mustFit = plan.workload.parts.every((part) => part.tooLong === 'refuse');
  for (const turn of turns) {
    const result = await replica.probe(stoppable(plan.target), turn, { stopAfterEvents: 1 });
    if (!hasFailed(result)) continue;
    if (isTooLong(result) && !mustFit) return tooLongMessage(turn, result);
    if (isTooLong(result) || isLimitTooLow(result)) {
      throw await explainProbe({ replica, listing: null, turn, result });
    }
  }
  return null;
}

/** Sends each replica a typical request, then the extreme ones. Each ends at its first token. */
export async function probeWorkload(
  plan: Plan,
  secrets: Secrets,
  { typical, extremes }: { readonly typical: Turn; readonly extremes: ExtremeTurns | null },
  settings: PreflightSettings,
): Promise<void> {
  const probe = async (replica: Replica): Promise<string | null> => {
    await probeTypical(replica, typical, extremes?.shortest);
    return probeExtremes(replica, extremes?.atLimits ?? []);
  };
  const warnings = await withReplicas(plan, secrets, settings, (replicas) =>
    Promise.all(replicas.map(probe)),
  );
  const message = warnings.find((warning) => warning !== null);
  if (message) settings.notifier.warn({ code: 'prompts-too-long', message });
}
