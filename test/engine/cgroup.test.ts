import { mkdirSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, test } from 'vitest';
import { cpuQuota, defaultWorkers, throttledUs, usableCpus } from '../../src/engine/cgroup.js';
import { scratch } from '../support/cli.js';

function host(files, own = '0::/') {
  const root = scratch();
  const all = { ...files, '../../../proc/self/cgroup': own };
  for (const [name, text] of Object.entries(all)) {
    const path = join(root, 'sys/fs/cgroup', name);
    mkdirSync(dirname(path), { recursive: true });
    writeFileSync(path, `${text}\n`);
  }
  return root;
}

test.each([
  ['two CPUs', { 'cpu.max': '200000 100000' }, 64, 2, 1],
  ['half a CPU', { 'cpu.max': '50000 100000' }, 64, 0.5, 1],
  ['a cpuset with no quota', { 'cpu.max': 'max 100000' }, 4, 4, 3],
  ['a quota above the cpuset', { 'cpu.max': '800000 100000' }, 3, 3, 2],
  ['version 1', { 'cpu/cpu.cfs_quota_us': 600000, 'cpu/cpu.cfs_period_us': 100000 }, 64, 6, 5],
  [
    'version 1 with no quota',
    { 'cpu/cpu.cfs_quota_us': -1, 'cpu/cpu.cfs_period_us': 100000 },
    64,
    64,
    8,
  ],
])('sizes workers for %s', (_, files, affinity, cpus, workers) => {
  expect(usableCpus(host(files), affinity)).toBe(cpus);
  expect(defaultWorkers(cpus)).toBe(workers);
});

test("finds an ancestor's tighter quota, and its throttling", async () => {
  const files = {
    'pod/cpu.max': '300000 100000',
    'pod/cpu.stat': 'nr_throttled 3\nthrottled_usec 1500',
    'pod/box/cpu.max': '400000 100000',
  };
  const quota = cpuQuota(host(files, '0::/pod/box'));
  expect([quota.cpus, await throttledUs(quota)]).toEqual([3, 1500]);
});
