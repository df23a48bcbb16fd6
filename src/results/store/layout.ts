/** The paths inside a run folder. `docs/results.md` describes each file. */
import { join } from 'node:path';

export const SHARD_FORMAT = 1;

export const planFile = (folder: string): string => join(folder, 'plan.json');
export const summaryFile = (folder: string): string => join(folder, 'summary.json');
export const shardsFolder = (folder: string): string => join(folder, 'parts');
export const shardFolder = (folder: string, shard: number): string =>
  join(shardsFolder(folder), String(shard));

export const hostFile = (shardFolder: string): string => join(shardFolder, 'host.json');
export const histogramsFile = (shardFolder: string): string => join(shardFolder, 'histograms.json');
export const journalFile = (shardFolder: string): string => join(shardFolder, 'schedule.msgpack');
export const workerFile = (shardFolder: string, worker: number): string =>
  join(shardFolder, `worker-${worker}.msgpack`);
export const isShardName = (name: string): boolean => /^(0|[1-9]\d*)$/.test(name);
