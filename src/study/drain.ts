import { loadBackend } from '../backends/load.js';
import { nowUs } from '../core/clock.js';
import type { Endpoint, Plan, Secrets } from '../core/plan.js';
import { openProber } from '../engine/exchange/prober.js';
import { freshWords, probeLimit, probeTurn } from '../preflight/probes/probe-turn.js';

const MOST_PROBES = 30;
const PROBE_WORDS = 8;
/** A probe that is no quicker than this share of the one before it met an idle server. */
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
  const hangUp = (): void => void prober.close();
  signal.addEventListener('abort', hangUp);
  try {
    let earlierUs = Number.POSITIVE_INFINITY;
    for (let probe = 0; probe < MOST_PROBES && !signal.aborted; probe++) {
      const prompt = freshWords(plan, `drain ${probe}`, PROBE_WORDS);
      const turn = probeTurn(target.models[0]?.name ?? '', prompt, probeLimit(target, 1));
      const startUs = nowUs();
      const seen = await prober.probe(backend, turn, { timeoutMs: load.timeoutMs });
      const tookUs = nowUs() - startUs;

      if (seen.status === 429 || seen.status === 503) {
        await new Promise((resolve) => setTimeout(resolve, BUSY_PAUSE_MS));
      } else if (
        seen.failure?.kind === 'timeout' ||
        tookUs + NOISE_US > earlierUs * SETTLED_SHARE
      ) {
        return;
      } else earlierUs = tookUs;
    }
  } finally {
    signal.removeEventListener('abort', hangUp);
    await prober.close();
  }
}

/**
 * Waits until the server has worked off what an earlier trial hung up on, since not every server
 * drops such requests. A one-token probe queues behind them, so probes go on until they stop
 * getting quicker.
 */
export async function awaitDrained(
  plan: Plan,
  secrets: Secrets,
  signal: AbortSignal,
): Promise<void> {
  const { endpoints } = plan.target;
  await Promise.all(endpoints.map((endpoint) => drainReplica(plan, secrets, endpoint, signal)));
  signal.throwIfAborted();
}
