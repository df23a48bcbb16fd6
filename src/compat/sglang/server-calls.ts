/** The unmeasured requests of SGLang's benchmark: the server's settings, its cache and its profiler. */

import { asList, asObject, asText } from '../../backends/frame.js';
import { conflict } from '../../core/errors.js';
import type { JsonObject } from '../../core/json.js';
import { separateBody } from '../../core/withhold.js';
import { readPositive } from '../../io/values.js';
import type { RunOptions } from '../../options/parse.js';
import { meanOf } from '../../results/stats/statistics.js';
import type { CommandLine } from '../command-line.js';
import { getJson, type Profiler, postControl } from '../control-requests.js';

const STEPS_BY_STAGE = 5;
/** The server answers only after its own timeout has passed. */
const FLUSH_MARGIN_MS = 10_000;

/** Older releases put `get_` before the name. */
async function getInfo(options: RunOptions, name: string): Promise<JsonObject | null> {
  return (await getJson(options, `/${name}`)) ?? getJson(options, `/get_${name}`);
}

export async function serverTokenizer(options: RunOptions): Promise<string | null> {
  const info = await getInfo(options, 'model_info');
  return asText(info?.tokenizer_path) || asText(info?.model_path) || null;
}

/** The server's arguments and state, without the keys that some releases list among them. */
export async function serverInfo(options: RunOptions): Promise<JsonObject | null> {
  const info = await getInfo(options, 'server_info');
  return info && separateBody(info).open;
}

/** The mean over the ranks, which behind a router are those of the decode workers. */
export function acceptLength(info: JsonObject | null): number | null {
  const workers = info?.decode === undefined ? [info] : asList(info.decode);
  const lengths = workers
    .flatMap((worker) => asList(asObject(worker).internal_states))
    .map((state) => asObject(state).avg_spec_accept_length)
    .filter((length) => typeof length === 'number');
  return lengths.length === 0 ? null : meanOf(lengths);
}

function asAdmin(line: CommandLine, options: RunOptions): RunOptions {
  const apiKey = line.text('--admin-api-key') ?? process.env.SGLANG_ADMIN_API_KEY;
  return apiKey ? { ...options, apiKey } : options;
}

/** Null without `--flush-cache`. */
export function readFlush(
  line: CommandLine,
  backend: string,
  options: RunOptions,
): (() => Promise<boolean>) | null {
  const flag = '--flush-cache';
  if (!line.has(flag)) return null;
  if (!backend.startsWith('sglang')) {
    const route = backend.startsWith('vllm') ? '/reset_prefix_cache' : '/flush_cache';
    return () => postControl(options, flag, route);
  }

  const admin = asAdmin(line, options);
  const seconds = line.readOrDefault('--flush-cache-timeout', readPositive);
  const timeoutMs = seconds * 1000 + FLUSH_MARGIN_MS;
  return () => postControl(admin, flag, `/flush_cache?timeout=${seconds}`, timeoutMs);
}

export interface Profiling {
  /** The server, or each of the workers behind it. */
  readonly servers: readonly RunOptions[];
  readonly profiler: Profiler;
}

function profileBody(line: CommandLine): JsonObject {
  const activities = line.all('--profile-activities');
  const stages = line.all('--profile-stages');
  const isByStage = line.has('--profile-by-stage');
  const steps = line.integer('--profile-steps') ?? line.integer('--profile-num-steps');
  return {
    activities: activities.length === 0 ? ['CPU', 'GPU'] : activities,
    start_step: line.integer('--profile-start-step', 0),
    num_steps: steps ?? (isByStage ? STEPS_BY_STAGE : undefined),
    profile_by_stage: isByStage,
    profile_stages: stages.length === 0 ? undefined : stages,
    output_dir: line.text('--profile-output-dir'),
    profile_prefix: line.text('--profile-prefix'),
  };
}

function profiledServers(line: CommandLine, admin: RunOptions): RunOptions[] {
  if (!line.has('--pd-separated')) return [admin];
  const urls = [...line.all('--profile-prefill-url'), ...line.all('--profile-decode-url')];
  if (urls.length > 0) return urls.map((url) => ({ ...admin, url }));
  throw conflict(
    '--profile with --pd-separated needs the addresses of workers.',
    'Add --profile-prefill-url or --profile-decode-url.',
  );
}

/** Null without `--profile`. */
export function readProfiling(line: CommandLine, options: RunOptions): Profiling | null {
  if (!line.has('--profile')) return null;
  const startBody = profileBody(line);
  // Given a number of steps, the server stops by itself.
  const stopRoute = startBody.num_steps === undefined ? '/stop_profile' : null;
  return {
    servers: profiledServers(line, asAdmin(line, options)),
    profiler: { flag: '--profile', startRoute: '/start_profile', startBody, stopRoute },
  };
}
