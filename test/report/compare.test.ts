import { join } from 'node:path';
import { expect, test } from 'vitest';
import { comparisonMarkdown } from '../../src/report/compare/text.js';
import { cli, scratch } from '../support/cli.js';
import { startSim } from '../support/sim.js';

test('compares a group of repeats with a slower run, and fails the gate', async () => {
  const cwd = scratch();
  const load = [
    '--requests',
    60,
    '--max-concurrency',
    6,
    '--input-tokens',
    8,
    '--output-tokens',
    2,
    '--json',
  ];
  const [fast, slow] = await Promise.all([
    startSim(['--ttft', '20ms']),
    startSim(['--ttft', '200ms']),
  ]);
  const [group] = await Promise.all([
    cli(['--url', fast.url, ...load, '--repeat', 3, '--seed', 5, '--out', 'fast'], { cwd }),
    cli(['--url', slow.url, ...load, '--input-tokens', 9, '--label', 'L40S', '--out', 'slow'], {
      cwd,
    }),
  ]);
  const { runs } = JSON.parse(group.stdout);
  expect(new Set(runs.map((run) => run.bodies_digest)).size).toBe(3);

  const worse = await cli(['compare', 'fast', 'slow', '--max-regression', '10%', '--json'], {
    cwd,
  });
  const { sides, gate, warnings, simulated } = JSON.parse(worse.stdout);
  expect([worse.code, simulated]).toEqual([3, true]);
  expect(sides[0].runs).toEqual([1, 2, 3].map((repeat) => join('fast', `run-${repeat}`)));
  expect(sides.map(({ label }) => label)).toEqual(['fast', 'L40S']);
  expect(gate.regressions).toContain('B: ttft.p50');
  expect(gate.reasons).toContain('L40S: ttft.p50 regressed.');
  expect(warnings).toContainEqual({
    code: 'workloads-differ',
    severity: 'warning',
    message: expect.stringContaining('input.mean is 9 against 8'),
  });

  const same = await cli(['compare', 'slow', 'slow', '--max-regression', '0%'], { cwd });
  expect(same).toMatchObject({
    code: 0,
    stdout: expect.stringMatching(/^SIMULATED[\s\S]*INCONCLUSIVE. No regression/),
  });
  const strict = await cli(['compare', 'slow', 'slow', '--max-regression', 1, '--strict'], { cwd });
  expect(strict).toMatchObject({
    code: 4,
    stderr: expect.stringContaining('Did you mean --max-regression 1%?'),
  });
});

test('shows by turn that routing by prefix keeps a conversation in cache', async () => {
  const cwd = scratch();
  const load = [
    '--turns',
    3,
    '--requests',
    240,
    '--max-concurrency',
    12,
    '--input-tokens',
    200,
    '--output-tokens',
    2,
  ];
  await Promise.all(
    ['least-load', 'prefix-hash'].map(async (router) => {
      const sim = await startSim(['--replicas', 4, '--router', router]);
      await cli(
        ['--url', sim.url, ...load, '--think-time', 'uniform:10ms:100ms', '--out', router],
        { cwd },
      );
    }),
  );
  const { by } = JSON.parse(
    (await cli(['compare', 'least-load', 'prefix-hash', '--json'], { cwd })).stdout,
  );
  expect(by.turn.map(({ name }) => name)).toEqual(['1', '2', '3']);
  expect(by.turn[0].cached_share).toEqual([0, 0]);
  for (const { cached_share } of by.turn.slice(1))
    expect(cached_share[1]).toBeGreaterThan(cached_share[0] + 0.1);
});

test("reports the steady throughput of each run's own summary, after a warm-up", async () => {
  const cwd = scratch();
  const { url } = await startSim(['--ttft', '500ms']);
  const load =
    '--rate 40 --arrival constant --warmup 1s --duration 3s --input-tokens 8 --output-tokens 2';
  const run = await cli(['--url', url, ...load.split(' '), '--out', 'run', '--json'], { cwd });
  const { throughput } = JSON.parse(run.stdout).steady_state;

  const { figures } = JSON.parse((await cli(['compare', 'run', 'run', '--json'], { cwd })).stdout);
  for (const name of ['requests_per_s', 'output_tokens_per_s']) {
    expect(figures.find((figure) => figure.name === name).values[0]).toBeCloseTo(
      throughput[name],
      5,
    );
  }
});

test('names a folder that is no run', async () => {
  const result = await cli(['compare', 'nowhere', 'nothing']);
  expect(result).toMatchObject({
    code: 2,
    stdout: '',
    stderr: expect.stringContaining('no folder nowhere'),
  });
});

test('keeps names as text in Markdown', () => {
  const name = '<b>|![x](http://h) _a_ `c` @all';
  const group = { name, unit: 'ms', values: [1, 1], differences: [], cached_share: [] };
  const sides = [name, 'b'].map((side) => ({
    name: 'x',
    label: side,
    runs: [side],
    missed_slos: [],
  }));
  const markdown = comparisonMarkdown({
    level: 0.05,
    sides,
    warnings: [],
    figures: [],
    by: { model: [group] },
    gate: null,
  });
  const inert = '&#60;b&#62;\\|\\!\\[x\\](http\\://h) \\_a\\_ \\`c\\` @&#8203;all';
  expect(markdown).toContain(`- ${inert}: 1 run`);
  expect(markdown).toContain(`| ${inert} |`);
});
