import os from 'node:os';
import type { Shard } from '../core/plan.js';
import type { HostFacts } from '../core/run-data.js';
import { versionOf } from '../core/version.js';
import { usableCpus } from './cgroup.js';

/** Omits the start time, which is not known until the workers are ready. */
export function hostFacts(workers: number, shard: Shard): Omit<HostFacts, 'startedAt'> {
  return {
    loadgen: versionOf('loadgen'),
    node: process.versions.node,
    undici: versionOf('undici'),
    platform: `${os.type()} ${os.release()} ${os.arch()}`,
    hostname: os.hostname(),
    cpuModel: os.cpus()[0]?.model ?? null,
    cpus: usableCpus(),
    memoryBytes: os.totalmem(),
    workers,
    shard,
    pid: process.pid,
  };
}
