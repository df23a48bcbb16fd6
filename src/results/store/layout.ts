/** Where things lie in a run folder. `docs/results.md` describes each file. */
import { join } from 'node:path';

export const PART_FORMAT = 1;

export const planFile = (folder: string): string => join(folder, 'plan.json');
export const summaryFile = (folder: string): string => join(folder, 'summary.json');
export const partsFolder = (folder: string): string => join(folder, 'parts');
export const partFolder = (folder: string, shard: number): string =>
  join(partsFolder(folder), String(shard));

export const hostFile = (part: string): string => join(part, 'host.json');
export const histogramsFile = (part: string): string => join(part, 'histograms.json');
export const journalFile = (part: string): string => join(part, 'schedule.msgpack');
export const workerFile = (part: string, worker: number): string =>
  join(part, `worker-${worker}.msgpack`);
export const isWorkerFile = (name: string): boolean => /^worker-\d+\.msgpack$/.test(name);
