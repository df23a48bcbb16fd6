/** Reads a run folder, finished or not. Nothing here writes. */
import { existsSync } from 'node:fs';
import { readdir } from 'node:fs/promises';
import { join } from 'node:path';
import { userError } from '../../core/errors.js';
import { isJsonObject } from '../../core/json.js';
import { PLAN_FORMAT, type Plan } from '../../core/plan.js';
import type { RequestRecord } from '../../core/record.js';
import type { Block, HostFacts } from '../../core/run-data.js';
import { SUMMARY_FORMAT, type Summary } from '../../core/summary.js';
import { readBlockFile } from './blocks.js';
import { readVersioned } from './json-file.js';
import * as layout from './layout.js';
import type { Damage } from './log-file.js';

/** Defaults for summaries from before kernel timestamps, when events were timed at the read. */
const BEFORE_KERNEL_TIMESTAMPS = {
  timestamps: 'user',
  itl_sampled_share: 1,
  itl_untimed_share: 0,
} as const;

export type OnDamage = (path: string, damage: Damage) => void;

export interface FinishedRun {
  readonly plan: Plan;
  readonly summary: Summary;
  readonly folder: string;
}

export interface StoredShard {
  readonly path: string;
  readonly host: HostFacts;
  readonly workerFiles: readonly string[];
}

/** Adds the fields that an older plan lacks, with the values that its release used. */
function upgradePlan(stored: Plan): Plan {
  const { timestamps = 'user', target } = stored;
  const { connectionReuse = 'pooled' } = target;
  return { ...stored, timestamps, target: { ...target, connectionReuse } };
}

export async function readPlan(folder: string): Promise<Plan> {
  const fields = ['seed', 'target', 'load', 'workload', 'slos', 'findings'] as const;
  const plan = await readVersioned<Plan>(layout.planFile(folder), PLAN_FORMAT, fields);
  if (plan !== null) return upgradePlan(plan);
  throw userError('not-a-run', {
    problem: existsSync(folder)
      ? `${folder} is not a run folder: it has no plan.json.`
      : `There is no folder ${folder}.`,
    fix: 'Give the folder that a run printed when it ended, such as loadgen-runs/<time>.',
  });
}

/** Null when the run did not get as far as its summary. */
export async function readSummary(folder: string): Promise<Summary | null> {
  const fields = ['status', 'verdict', 'requests', 'latency_ms'] as const;
  const saved = await readVersioned<Summary>(layout.summaryFile(folder), SUMMARY_FORMAT, fields);
  if (saved === null || !isJsonObject(saved.client)) return saved;
  return { ...saved, client: { ...BEFORE_KERNEL_TIMESTAMPS, ...(saved as Summary).client } };
}

/** The shards that started sending load, in index order. */
export async function listShards(folder: string): Promise<StoredShard[]> {
  const root = layout.shardsFolder(folder);
  const shards: StoredShard[] = [];
  for (const name of existsSync(root) ? await readdir(root) : []) {
    const path = join(root, name);
    const fields = ['shard', 'workers'] as const;
    const host = await readVersioned<HostFacts>(layout.hostFile(path), layout.SHARD_FORMAT, fields);
    if (host === null) continue;
    const names = (await readdir(path)).filter(layout.isWorkerFile).sort();
    shards.push({ path, host, workerFiles: names.map((file) => join(path, file)) });
  }
  return shards.sort((first, second) => first.host.shard.index - second.host.shard.index);
}

/** Reads each worker's file in turn, so blocks are in time order only within a file. */
export async function* readBlocks(
  shards: readonly StoredShard[],
  onDamage?: OnDamage,
): AsyncGenerator<Block> {
  for (const path of shards.flatMap((shard) => shard.workerFiles)) {
    yield* readBlockFile(path, (damage) => onDamage?.(path, damage));
  }
}

/** Every record of a run, in the order of `readBlocks`. That is faster for long runs. */
export async function* readRecords(
  folder: string,
  onDamage?: OnDamage,
): AsyncGenerator<RequestRecord> {
  for await (const block of readBlocks(await listShards(folder), onDamage)) yield* block.records;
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
