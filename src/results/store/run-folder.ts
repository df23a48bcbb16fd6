/** Reads a run folder, finished or not. Nothing here writes. */
import { existsSync } from 'node:fs';
import { readdir } from 'node:fs/promises';
import { join } from 'node:path';
import type { GenericSchema } from 'valibot';
import { userError } from '../../core/errors.js';
import { PLAN_FORMAT, type Plan } from '../../core/plan.js';
import type { Block, HostFacts } from '../../core/run-data.js';
import { type SteadySummary, SUMMARY_FORMAT, type Summary } from '../../core/summary.js';
import { validate } from '../../io/validate.js';
import { PER_USER_PATH, perUserReason, tokensPerSPerUser } from '../metrics/interactivity.js';
import { readBlockFile } from './blocks.js';
import { invalidField, readVersioned } from './json-file.js';
import * as layout from './layout.js';
import { STORED_HOST, STORED_PLAN, STORED_SUMMARY } from './schemas.js';

/** Defaults for summaries from before kernel timestamps, when events were timed at the read. */
const BEFORE_KERNEL_TIMESTAMPS = {
  timestamps: 'user',
  itl_sampled_share: 1,
  itl_untimed_share: 0,
} as const;

export interface FinishedRun {
  readonly plan: Plan;
  readonly summary: Summary;
  readonly folder: string;
}

export interface StoredShard {
  readonly path: string;
  readonly host: HostFacts;
  /** Those that exist. */
  readonly workerFiles: readonly string[];
}

/** Null if the file is absent. */
export async function readChecked<Stored>(
  path: string,
  newest: number,
  schema: GenericSchema,
): Promise<Stored | null> {
  const stored = await readVersioned<Stored>(path, newest, []);
  if (stored !== null) validate(schema, stored, (field) => invalidField(path, field));
  return stored;
}

/** Adds the fields that an older plan lacks, with the values that its release used. */
function upgradePlan(stored: Plan): Plan {
  const { timestamps = 'user', target } = stored;
  const { connectionReuse = 'pooled' } = target;
  return { ...stored, timestamps, target: { ...target, connectionReuse } };
}

export async function readPlan(folder: string): Promise<Plan> {
  const plan = await readChecked<Plan>(layout.planFile(folder), PLAN_FORMAT, STORED_PLAN);
  if (plan !== null) return upgradePlan(plan);
  throw userError('not-a-run', {
    problem: existsSync(folder)
      ? `${folder} is not a run folder: it has no plan.json.`
      : `There is no folder ${folder}.`,
    fix: 'Give the folder that a run printed when it ended, such as loadgen-runs/<time>.',
  });
}

/** Derives tokens/s per user for a summary from before that field. */
function withPerUserRate(saved: Summary): Summary {
  if (saved.throughput.output_tokens_per_s_per_user !== undefined) return saved;
  const withRate = <Part extends Summary | SteadySummary>(part: Part): Part => {
    const rate = tokensPerSPerUser(part.latency_ms.tpot?.p50);
    return { ...part, throughput: { ...part.throughput, output_tokens_per_s_per_user: rate } };
  };

  const { steady_state: steady, not_measured: reasons } = saved;
  const reason = perUserReason(reasons['latency_ms.tpot']);
  return {
    ...withRate(saved),
    ...(steady?.found && { steady_state: withRate(steady) }),
    ...(!saved.latency_ms.tpot?.p50 && { not_measured: { ...reasons, [PER_USER_PATH]: reason } }),
  };
}

/** Null when the run did not get as far as its summary. */
export async function readSummary(folder: string): Promise<Summary | null> {
  const saved = await readChecked<Summary>(
    layout.summaryFile(folder),
    SUMMARY_FORMAT,
    STORED_SUMMARY,
  );
  if (saved === null) return null;
  return withPerUserRate({ ...saved, client: { ...BEFORE_KERNEL_TIMESTAMPS, ...saved.client } });
}

/** The shards that started sending load, in index order. A copy under another name is not one. */
export async function listShards(folder: string): Promise<StoredShard[]> {
  const root = layout.shardsFolder(folder);
  const shards: StoredShard[] = [];
  const names = existsSync(root) ? await readdir(root) : [];
  for (const name of names.filter(layout.isShardName)) {
    const path = join(root, name);
    const host = await readChecked<HostFacts>(
      layout.hostFile(path),
      layout.SHARD_FORMAT,
      STORED_HOST,
    );
    if (host?.shard.index !== Number(name)) continue;
    const files = Array.from({ length: host.workers }, (_, index) =>
      layout.workerFile(path, index),
    );
    shards.push({ path, host, workerFiles: files.filter((file) => existsSync(file)) });
  }
  return shards.sort((first, second) => first.host.shard.index - second.host.shard.index);
}

/** Reads each worker's file in turn, so blocks are in time order only within a file. */
export async function* readBlocks(shards: readonly StoredShard[]): AsyncGenerator<Block> {
  for (const path of shards.flatMap((shard) => shard.workerFiles)) yield* readBlockFile(path);
}

/** The folder of a repeat (from 1), zero-padded so that the names sort. */
export function repeatFolder(parent: string, repeat: number, count: number): string {
  return join(parent, `run-${String(repeat).padStart(String(count).length, '0')}`);
}

/** The runs directly inside a folder. None, if the folder is itself a run. */
export async function runsInside(folder: string): Promise<string[]> {
  if (existsSync(layout.planFile(folder))) return [];
  const names = await readdir(folder).catch(() => []);
  return names
    .sort()
    .map((name) => join(folder, name))
    .filter((path) => existsSync(layout.planFile(path)));
}
