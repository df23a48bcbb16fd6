import { readdirSync } from 'node:fs';
import { expect, test } from 'vitest';
import { cli } from '../support/cli.js';
import { startSim } from '../support/sim.js';

test('describes a server as text, and leaves no run folder', async () => {
  const sim = await startSim([
    '--adapter',
    'tuned',
    '--context',
    2048,
    '--ttft',
    '5ms',
    '--itl',
    '2ms',
  ]);
  const { code, stdout, cwd } = await cli(['check', '--url', sim.url]);

  expect(code).toBe(0);
  expect(stdout).toMatch(/Server +loadgen-sim \(SIMULATED\)/);
  expect(stdout).toMatch(/Models +sim-model\nAdapters +tuned\n/);
  expect(stdout).toMatch(/Context limit +2,048 tokens/);
  expect(stdout).toMatch(/Truncates prompts +no: it refuses/);
  expect(
    readdirSync(cwd, { recursive: true }).filter((name) => /^loadgen-runs./.test(name)),
  ).toEqual([]);
});

test('reports a buffered stream as JSON, and still passes', async () => {
  const sim = await startSim(['--fault', 'buffered', '--itl', '4ms']);
  const { code, stdout, stderr } = await cli(['check', '--url', sim.url, '--json']);

  expect(code).toBe(0);
  expect(stderr).toContain('[buffered-stream]');
  expect(JSON.parse(stdout)).toMatchObject({
    format: 1,
    simulated: true,
    models: ['sim-model'],
    server: { kind: 'loadgen-sim', context_limit: 32_768 },
    replicas: [{ url: `${sim.url}/v1/chat/completions`, buffered: { value: true } }],
    findings: [{ code: 'buffered-stream' }],
  });
});

test('refuses the cap of 1,600 under a limit of 1,024 open files, before any request', async () => {
  const prefix = ['sh', '-c', 'ulimit -n 1024 && exec "$@"', 'sh'];
  const { code, stdout, stderr } = await cli(['--rate', 200, '--max-concurrency', 1600, '--json'], {
    prefix,
  });

  expect([code, stdout]).toEqual([1, '']);
  expect(stderr).toMatch(/\(ulimit -n\) is 1024[\s\S]*ulimit -n 4096/);
});
