/** Node 20 ignores CPU quotas, so a pod with 2 CPUs would start a worker for each of the host's. */
import { existsSync, readFileSync } from 'node:fs';
import { readFile } from 'node:fs/promises';
import { availableParallelism } from 'node:os';
import { dirname, join } from 'node:path';

const MAX_DEFAULT_WORKERS = 8;

export interface CpuQuota {
  readonly cpus: number;
  /** The `cpu.stat` file of the cgroup that sets the quota. */
  readonly statFile: string;
}

export function readOrEmpty(path: string): string {
  try {
    return readFileSync(path, 'utf8');
  } catch {
    return '';
  }
}

/** The process's cgroup folders (v1 and v2) and their ancestors, whose limits also apply. */
function cgroupFolders(root: string): string[] {
  const mount = join(root, 'sys/fs/cgroup');
  const folders = [mount, join(mount, 'cpu')];
  for (const line of readOrEmpty(join(root, 'proc/self/cgroup')).split('\n')) {
    const [, controllers = '', cgroup] = /^\d+:([^:]*):(\/.*)$/.exec(line) ?? [];
    if (cgroup === undefined || !(controllers === '' || controllers.split(',').includes('cpu')))
      continue;
    for (let path = cgroup; path !== '/'; path = dirname(path)) {
      folders.push(join(mount, controllers === '' ? '' : 'cpu', path));
    }
  }
  return folders.filter((folder) => existsSync(folder));
}

function quotaIn(folder: string): number {
  const read = (name: string): string => readOrEmpty(join(folder, name)).trim();
  const pair = read('cpu.max') || `${read('cpu.cfs_quota_us')} ${read('cpu.cfs_period_us')}`;
  const [quota = 0, period = 0] = pair.split(' ').map(Number);
  return quota > 0 && period > 0 ? quota / period : Number.POSITIVE_INFINITY;
}

/** The tightest quota, or null when there is none. */
export function cpuQuota(root = '/'): CpuQuota | null {
  const quotas = cgroupFolders(root)
    .map((folder) => ({ cpus: quotaIn(folder), statFile: join(folder, 'cpu.stat') }))
    .filter(({ cpus }) => Number.isFinite(cpus));
  return quotas.sort((first, second) => first.cpus - second.cpus)[0] ?? null;
}

export function usableCpus(root = '/', affinity = availableParallelism()): number {
  return Math.min(affinity, cpuQuota(root)?.cpus ?? affinity);
}

/** One core is left to the scheduler, the kernel and any simulator. */
export function defaultWorkers(cpus = usableCpus()): number {
  return Math.max(1, Math.min(MAX_DEFAULT_WORKERS, Math.floor(cpus) - 1));
}

/** Total time that the cgroup has been throttled for exceeding its quota. */
export async function throttledUs(quota: CpuQuota | null): Promise<number | null> {
  const stat = quota === null ? '' : await readFile(quota.statFile, 'utf8').catch(() => '');
  const [, unit, total] = /^throttled_(usec|time) (\d+)/m.exec(stat) ?? [];
  if (total === undefined) return null;
  return unit === 'usec' ? Number(total) : Number(total) / 1000;
}
