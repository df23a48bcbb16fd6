import { userError } from '../core/errors.js';
import type { Load, Shard } from '../core/plan.js';
import { counted } from '../io/text.js';
import { defaultWorkers, usableCpus } from './cgroup.js';
import { shareOf } from './schedule/shards.js';

/** Each thread takes a core for a moment to start, and holds tens of megabytes. */
const WORKER_LIMIT = { onAnyHost: 128, perCpu: 4 };

/** The default number of workers, without those that could have no request to send. */
export function usefulWorkers(load: Load, shard: Shard): number {
  const limits = [
    load.stages.length > 0 ? null : load.maxConcurrency,
    load.sessions ?? null,
    load.warmupMs > 0 ? null : (load.sessionCount ?? load.requests),
  ];
  const shares = limits.flatMap((limit) => (limit === null ? [] : shareOf(limit, shard)));
  return Math.max(1, Math.min(defaultWorkers(), ...shares));
}

export function checkWorkers(workers: number, cpus = Math.ceil(usableCpus())): void {
  const most = Math.max(WORKER_LIMIT.onAnyHost, WORKER_LIMIT.perCpu * cpus);
  if (workers <= most) return;
  throw userError('bad-value', {
    problem: `--workers ${workers} is above the limit of ${most} on a host with ${counted(cpus, 'usable CPU')}.`,
    fix: 'Leave it out: one worker keeps thousands of requests open. For load, raise --max-concurrency.',
  });
}
