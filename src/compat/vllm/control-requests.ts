/** The unmeasured requests that vLLM's benchmark sends: model listing and profiler control. */

import { asList, asObject } from '../../backends/frame.js';
import { tryParseJson } from '../../core/json.js';
import type { SideReply, SideRequest } from '../../core/probe.js';
import { openProber } from '../../engine/exchange/prober.js';
import type { RunOptions } from '../../options/parse.js';
import { readTarget } from '../../options/target.js';
import { terminalNotifier } from '../../terminal/print.js';

const LIST_TIMEOUT_MS = 5000;
/** A server writes its whole trace before it answers /stop_profile. */
const PROFILE_TIMEOUT_MS = 30 * 60_000;

async function call(options: RunOptions, request: SideRequest): Promise<SideReply | null> {
  const { target, secrets } = readTarget(options);
  const [endpoint] = target.endpoints;
  if (endpoint === undefined) return null;
  const prober = openProber(target, secrets, endpoint);
  try {
    return await prober.fetch(request);
  } finally {
    await prober.close();
  }
}

/** The first model that the server lists. On null, preflight picks one or diagnoses the failure. */
export async function firstModel(
  options: RunOptions,
): Promise<{ id: string; root: string } | null> {
  const reply = await call(options, { route: '/v1/models', timeoutMs: LIST_TIMEOUT_MS });
  const [first] = asList(asObject(tryParseJson(reply?.text ?? '')).data);
  const { id, root } = asObject(first);
  return typeof id === 'string' ? { id, root: typeof root === 'string' ? root : id } : null;
}

/** Runs work between the server's `/start_profile` and `/stop_profile`. */
export async function whileProfiling<Result>(
  options: RunOptions,
  work: () => Promise<Result>,
): Promise<Result> {
  const post = async (route: string): Promise<boolean> => {
    const reply = await call(options, { route, method: 'POST', timeoutMs: PROFILE_TIMEOUT_MS });
    if (!reply?.failure) return reply !== null;
    const message = `--profile: POST ${reply.url} failed: ${reply.failure.message}`;
    terminalNotifier.warn({ code: 'profile-failed', message });
    return false;
  };

  const isStarted = await post('/start_profile');
  try {
    return await work();
  } finally {
    if (isStarted) await post('/stop_profile');
  }
}
