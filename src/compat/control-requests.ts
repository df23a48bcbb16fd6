/** The unmeasured requests that the tools send: model listing, cache resets and profiler control. */

import { asList, asObject } from '../backends/frame.js';
import { isJsonObject, type JsonObject, tryParseJson } from '../core/json.js';
import type { SideReply, SideRequest } from '../core/probe.js';
import { openProber } from '../engine/exchange/prober.js';
import type { RunOptions } from '../options/parse.js';
import { readTarget } from '../options/target.js';
import { terminalNotifier } from '../terminal/print.js';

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

/** Null unless the server answers with an object. */
export async function getJson(options: RunOptions, route: string): Promise<JsonObject | null> {
  const reply = await call(options, { route, timeoutMs: LIST_TIMEOUT_MS });
  const value = reply?.failure === null ? tryParseJson(reply.text) : null;
  return isJsonObject(value) ? value : null;
}

/** The first model that the server lists. On null, preflight picks one or diagnoses the failure. */
export async function firstModel(
  options: RunOptions,
): Promise<{ id: string; root: string } | null> {
  const [first] = asList((await getJson(options, '/v1/models'))?.data);
  const { id, root } = asObject(first);
  return typeof id === 'string' ? { id, root: typeof root === 'string' ? root : id } : null;
}

/** A POST that a flag asks for. A failure is a warning, and gives false. */
export async function postControl(
  options: RunOptions,
  flag: string,
  route: string,
  timeoutMs = PROFILE_TIMEOUT_MS,
  json?: JsonObject,
): Promise<boolean> {
  const content = json && {
    body: JSON.stringify(json),
    headers: { 'content-type': 'application/json' },
  };
  const reply = await call(options, { route, method: 'POST', timeoutMs, ...content });
  if (!reply?.failure) return reply !== null;
  const message = `${flag}: POST ${reply.url} failed: ${reply.failure.message}`;
  terminalNotifier.warn({ code: 'profile-failed', message });
  return false;
}

export interface Profiler {
  readonly flag: string;
  readonly startRoute: string;
  readonly startBody?: JsonObject;
  /** Null if the server stops by itself. */
  readonly stopRoute: string | null;
  readonly timeoutMs?: number;
}

const VLLM_PROFILER: Profiler = {
  flag: '--profile',
  startRoute: '/start_profile',
  stopRoute: '/stop_profile',
};

/** Runs work while the server's profiler is on. */
export async function whileProfiling<Result>(
  options: RunOptions,
  work: () => Promise<Result>,
  { flag, startRoute, startBody, stopRoute, timeoutMs }: Profiler = VLLM_PROFILER,
): Promise<Result> {
  const isStarted = await postControl(options, flag, startRoute, timeoutMs, startBody);
  try {
    return await work();
  } finally {
    if (isStarted && stopRoute !== null) await postControl(options, flag, stopRoute, timeoutMs);
  }
}
