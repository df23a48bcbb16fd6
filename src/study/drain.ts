import { setTimeout as delay } from 'node:timers/promises';
import { loadBackend } from '../backends/load.js';
import { nowUs } from '../core/clock.js';
import { probeLimit } from '../core/output-limit.js';
import type { Endpoint, Plan, Secrets } from '../core/plan.js';
import { tenantViews } from '../core/tenant.js';
import { openProber } from '../engine/exchange/prober.js';
import { probeTurn, uniquePrompt } from '../preflight/probes/probe-turn.js';

const MAX_PROBES = 30;
const PROBE_WORDS = 8;
/** The server is idle once a probe takes at least this share of the previous probe's time. */
const SETTLED_SHARE = 0.75;
const NOISE_US = 10_000;
const BUSY_PAUSE_MS = 1000;

async function drainReplica(
  plan: Plan,
  secrets: Secrets,
  endpoint: Endpoint,
  signal: AbortSignal,
): Promise<void> {
  const { target, load } = plan;
  const backend = await loadBackend(target, secrets);
  const prober = openProber(target, secrets, endpoint);
  const disconnect = (): void => void prober.close();
  signal.addEventListener('abort', disconnect);
  try {
    let previousUs = Number.POSITIVE_INFINITY;
    for (let probe = 0; probe < MAX_PROBES && !signal.aborted; probe++) {
      const prompt = uniquePrompt(plan, `drain ${probe}`, PROBE_WORDS);
      const turn = probeTurn(target.models[0]?.name ?? '', prompt, probeLimit(target, 1));
      const startUs = nowUs();
      const response = await prober.probe(backend, turn, { timeoutMs: load.timeoutMs });
      const tookUs = nowUs() - startUs;

      if (response.status === 429 || response.status === 503) {
        await delay(BUSY_PAUSE_MS);
        continue;
      }
      const hasSettled = tookUs + NOISE_US > previousUs * SETTLED_SHARE;
      if (hasSettled || response.failure?.kind === 'timeout') return;
      previousUs = tookUs;
    }
  } finally {
    signal.removeEventListener('abort', disconnect);
    await prober.close();
  }
}

/**
 * Waits until the server has finished the requests that an earlier trial cancelled, since not every
 * server drops them. A one-token probe queues behind them, so probes repeat until they stop getting
 * faster.
 */
export async function awaitDrained(
  plan: Plan,
  secrets: Secrets,
  signal: AbortSignal,
): Promise<void> {
  const [view] = tenantViews(plan, secrets);
  const { endpoints } = plan.target;
  await Promise.all(
    endpoints.map((endpoint) => drainReplica(view.plan, view.secrets, endpoint, signal)),
  );
  signal.throwIfAborted();
}
