import type { Plan, Secrets } from '../../core/plan.js';
import type { Turn } from '../../core/turn.js';
import { explainProbe } from '../diagnose/explain.js';
import { type Replica, withReplicas } from '../replica.js';
import type { PreflightSettings } from '../settings.js';
import { hasFailed, isTooLong, isTransient } from './failure.js';

const MAX_ATTEMPTS = 4;

/**
 * Synthetic prompts differ from the initial probes only in length, which is checked already if the
 * context limit is known.
 */
function needsWorkloadProbe({ server, workload }: Plan): boolean {
  const isPlain = workload.parts.every(
    (part) => part.dataset === null && part.sessionHeader === null,
  );
  return !isPlain || (server?.contextLimit ?? null) === null;
}

async function probeReplica(replica: Replica, turn: Turn): Promise<void> {
  const { plan } = replica;
  for (let attempt = 1; ; attempt++) {
    const result = await replica.probe(plan.target, turn, { stopAfterEvents: 1 });
    // One prompt may get an empty reply. The run counts how often that happens.
    if (!hasFailed(result) || result.failure.kind === 'empty') return;
    if (isTooLong(result) && plan.workload.parts.some((part) => part.tooLong === 'send')) return;
    if (!isTransient(result) || attempt === MAX_ATTEMPTS) {
      throw await explainProbe({ replica, listing: null, turn, result });
    }
  }
}

/** Sends one request of the real workload to each replica, and cancels it at its first token. */
export async function probeWorkload(
  plan: Plan,
  secrets: Secrets,
  turn: Turn,
  settings: PreflightSettings,
): Promise<void> {
  if (!needsWorkloadProbe(plan)) return;
  await withReplicas(plan, secrets, settings, (replicas) =>
    Promise.all(replicas.map((replica) => probeReplica(replica, turn))),
  );
}
