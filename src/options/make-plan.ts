import { conflict } from '../core/errors.js';
import { isJsonObject, listOf, tryParseJson } from '../core/json.js';
import {
  PLAN_FORMAT,
  type Plan,
  type Secrets,
  type Shard,
  TIMESTAMP_CHOICES,
} from '../core/plan.js';
import { badValue, ifGiven, readChoice, readInteger, readSwitch } from '../io/values.js';
import { optionsToArguments, withoutSecrets } from './command.js';
import { readLoad } from './load.js';
import { readResultSettings } from './results.js';
import { readSlo } from './slos.js';
import type { RunOptions } from './table.js';
import { readTarget } from './target.js';
import { readWorkload } from './workload.js';

export const SINGLE_SHARD: Shard = { index: 0, count: 1 };

/** The one draw that is not keyed: a second run must not find its prompts in the server's cache. */
export function freshSeed(): number {
  return Math.floor(Math.random() * 2 ** 31);
}

export function readSeed(flag: string, value: unknown): number {
  return readInteger(flag, value, 0);
}

/** Each host needs at least one slot of every cap. */
export function checkShardCount(plan: Plan, count: number): void {
  const { maxConcurrency, maxConversations, stages } = plan.load;
  const caps = [maxConcurrency, maxConversations, ...stages.map((stage) => stage.maxConcurrency)];
  const small = caps.find((cap) => cap !== null && cap < count);
  if (small === undefined) return;
  throw conflict(
    `A cap of ${small} cannot be shared among ${count} hosts.`,
    'Raise the cap, or use fewer hosts.',
  );
}

export function readShard(options: RunOptions, plan: Plan): Shard {
  if (options.shard === undefined) return SINGLE_SHARD;
  const [, index, count] = (/^(\d+)\/(\d+)$/.exec(String(options.shard).trim()) ?? []).map(Number);
  if (index === undefined || count === undefined || index >= count) {
    throw badValue('--shard', options.shard, 'a stripe counted from 0, such as 0/3, 1/3 or 2/3');
  }
  if (options.seed === undefined && count > 1) {
    throw conflict(
      '--shard needs --seed, so that all hosts walk one schedule.',
      'Give each host the same --seed.',
    );
  }
  checkShardCount(plan, count);
  return { index, count };
}

/** On a command line the mix is JSON text. */
function withParsedMix(options: RunOptions): RunOptions {
  const typed: unknown = options.workloads;
  if (typeof typed !== 'string') return options;
  const workloads = tryParseJson(typed);
  if (Array.isArray(workloads) || isJsonObject(workloads)) {
    return { ...options, workloads } as RunOptions;
  }
  throw badValue('--workloads', typed, 'a JSON list or object of workloads');
}

/** Checks every setting and fills the defaults. It asks no server: preflight adds what it finds. */
export async function makePlan(options: RunOptions): Promise<{ plan: Plan; secrets: Secrets }> {
  const { target, secrets } = readTarget(options);
  const slos = listOf(options.slo).map(readSlo);
  const seed = ifGiven('--seed', options.seed, readSeed) ?? freshSeed();
  const workload = await readWorkload(withParsedMix(options));
  const repeatable = {
    ...withoutSecrets(options),
    seed,
    out: undefined,
    shard: undefined,
    startAt: undefined,
  };

  const plan: Plan = {
    format: PLAN_FORMAT,
    seed,
    target,
    load: readLoad(options, workload.timed),
    workload,
    slos,
    ...readResultSettings(options),
    recordEvents: readSwitch('--record-events', options.recordEvents ?? false),
    timestamps: readChoice('--timestamps', options.timestamps ?? 'auto', TIMESTAMP_CHOICES),
    server: null,
    notes: [],
    findings: [],
    command: optionsToArguments(repeatable),
  };
  return { plan, secrets };
}
