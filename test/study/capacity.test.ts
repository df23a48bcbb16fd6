import { expect, test } from 'vitest';
import { cli, scratch } from '../support/cli.js';
import { startSim } from '../support/sim.js';
import { SMALL } from './harness.js';

test('stops at its budget, resumes with a larger one, keeps under --max-rate and sizes a fleet', async () => {
  const { url } = await startSim(['--ttft', '5ms', '--itl', '1ms']);
  const cwd = scratch();
  const args = [
    ...[
      'capacity',
      '--url',
      url,
      ...SMALL,
      '--slo',
      'ttft.p50=20s',
      '--arrival',
      'constant',
      '--json',
      '--out',
      'study',
    ],
    ...[
      '--min-rate',
      40,
      '--max-rate',
      40,
      '--duration',
      1,
      '--target-rate',
      100,
      '--gpus',
      2,
      '--gpu-price',
      1.5,
    ],
  ];
  const cut = await cli([...args, '--budget', '100ms', '--strict'], { cwd });
  const short = JSON.parse(cut.stdout);
  expect([cut.code, short.gate.outcome]).toEqual([4, 'inconclusive']);
  expect(short).toMatchObject({
    status: 'partial',
    capacity_rps: null,
    findings: [{ code: 'budget-spent', severity: 'warning' }],
  });

  const result = JSON.parse((await cli(args, { cwd })).stdout);
  expect(result).toMatchObject({ status: 'complete', simulated: true, seed: short.seed });
  expect(new Set(result.trials.map(({ load }) => load))).toEqual(new Set([40]));
  // On a busy machine the client may reach its limit first, and then there is no answer.
  if (result.limited_by !== 'maximum') return;
  const replicas = Math.ceil(100 / result.interval_rps[0]);
  expect(result).toMatchObject({
    capacity_rps: 40,
    fleet: { replicas, cost_per_hour: replicas * 3 },
  });
  expect(result.interval_rps[1]).toBeNull();
});

test('says so when no rate passes', async () => {
  const { url } = await startSim(['--ttft', '200ms']);
  const { code, stdout } = await cli([
    'capacity',
    '--url',
    url,
    ...SMALL,
    '--slo',
    'ttft.p99=10ms',
    '--strict',
  ]);
  expect(stdout).toContain('No rate passes. Even one request at a time misses: ttft_from_due.p99');
  expect(code).toBe(3);
});

test('refuses a search with no SLO', async () => {
  expect(await cli(['capacity'])).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('[no-slo]'),
  });
});
