import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test, vi } from 'vitest';
import { capacity, compare, sweep } from '../../dist/src/index.js';
import { scratch } from '../support/cli.js';
import { startSim } from '../support/sim.js';

const SMALL = { inputTokens: 8, outputTokens: 2, workers: 1 };

test('sweeps and compares without printing', async () => {
  const { url } = await startSim(['--ttft', '20ms']);
  const home = scratch();
  const [junit, markdown] = [join(home, 'sweep.xml'), join(home, 'compare.md')];
  const writes = [process.stdout, process.stderr].map((stream) => vi.spyOn(stream, 'write'));

  const load = { url, ...SMALL, requests: 8, maxConcurrency: [1, 4], slo: 'ttft.p50=1ms' };
  const { result, folder } = await sweep({ ...load, junit, out: join(home, 'sweep') });
  const runs = result.points.map((point) => join(folder, point.runs[0].folder));
  const { gate } = await compare(runs, { maxRegression: '5%', gateOn: 'ttft', markdown });

  expect(result.points.map(({ settings }) => settings['max-concurrency'])).toEqual([1, 4]);
  expect(readFileSync(junit, 'utf8')).toMatch(/<(failure|error) /);
  expect(gate.gated_on).toEqual(['ttft.p50', 'ttft.p90', 'ttft.p99']);
  expect(readFileSync(markdown, 'utf8')).toContain('| ttft.p50 (ms) |');
  for (const write of writes) expect(write).not.toHaveBeenCalled();
});

test('searches for the capacity at a share of good requests', async () => {
  const { url } = await startSim(['--ttft', '20ms']);
  const home = scratch();
  const junit = join(home, 'capacity.xml');
  const search = { search: 'concurrency', maxConcurrency: 1, duration: '500ms' };
  const limits = { slo: 'goodput>=50%', goodput: 'ttft=30s' };

  const out = join(home, 'capacity');
  const { result } = await capacity({ url, ...SMALL, ...search, ...limits, junit, out });

  expect(result).toMatchObject({
    capacity_concurrency: 1,
    slo: [{ metric: 'goodput', limit: 0.5, value: 1, met: true }],
  });
  expect(readFileSync(junit, 'utf8')).toContain('<testcase name="goodput &#62;= 50%"');
});

test.each([
  [() => sweep({ rate: [1, 2], repeat: 2 }), 'Try repeats'],
  [() => sweep({ rate: 1 }), 'No setting has a list'],
  [() => capacity({ simulate: true, slo: 'throughput>=5' }), 'no --slo on output_tokens_per_s'],
  [() => compare('a', 'b'), 'a list of folders'],
  [() => compare(['a']), 'at least one other'],
  [() => compare(['a', 'b'], { gateOn: 'ttft' }), '--gate-on has no gate'],
  [() => compare(['a', 'b'], { maxRegression: '5%', gateOn: 'ttft.p98' }), 'Try ttft.p9'],
])('refuses bad options: %#', async (call, message) => {
  await expect(call()).rejects.toMatchObject({
    name: 'UserError',
    message: expect.stringContaining(message),
  });
});
