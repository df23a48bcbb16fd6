import { existsSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { cli, runJson, scratch } from '../../support/cli.js';
import { mockServer, sendJson } from '../../support/mock-server.js';
import { startSim } from '../../support/sim.js';

const QUICK = ['calibrate', '--output-tokens', 4, '--itl', '10ms', '--trial-duration', '400ms'];
const LENIENT = [...QUICK, '--max-error', '5s'];

test("calibrates a run's config without touching its server, and later runs cite it", async () => {
  const real = await mockServer((_, response) => sendJson(response, 200, {}));
  const cwd = scratch();
  const config = {
    url: real.url,
    proxy: real.url,
    model: 'llama',
    'api-key': 'sk-hidden',
    rate: 60,
  };
  writeFileSync(join(cwd, 'run.json'), JSON.stringify(config));

  const args = [...LENIENT, '--config', 'run.json', '--trials', 2, '--json'];
  const { code, stdout, stderr } = await cli(args, { cwd, env: { LOADGEN_URL: real.url } });

  expect(code, stderr).toBe(0);
  expect(real.connections).toBe(0);
  expect(stderr).toContain('not used: url, model, api-key, proxy');
  expect(stdout + stderr).not.toContain('sk-hidden');

  const result = JSON.parse(stdout);
  const [first] = result.trials;
  expect(result).toMatchObject({
    simulator_url: null,
    planned: { events_per_s: 240 },
    limit: { is_lower_bound: true },
    needs: { extrapolated: true },
  });
  expect(first.scale).toBe(1);
  expect(first.ttft_error_ms.min).toBeGreaterThan(0);
  expect(first.ttft_error_bound_ms.count).toBe(first.ttft_error_ms.count);

  const folder = join(cwd, '.cache', 'calibrations');
  const path = join(folder, readdirSync(folder)[0]);
  expect(JSON.parse(readFileSync(path, 'utf8'))).toEqual(result);

  const later = await runJson(['--requests', 1, '--output-tokens', 2], { cwd });
  expect(later.stderr).not.toMatch(/warning:.*calibration/);
  expect(later.summary.verdict.findings.map(({ code }) => code)).toContain('within-calibration');

  writeFileSync(path, '{"format": 2}');
  const again = await cli(LENIENT, { cwd });
  expect(again).toMatchObject({ code: 2, stderr: expect.stringContaining('[newer-format]') });
  expect(readFileSync(path, 'utf8')).toBe('{"format": 2}');
});

test('uses a simulator elsewhere, and saves nothing when no load is within the error', async () => {
  const sim = await startSim(['--ttft', '5ms', '--itl', '10ms', '--model', 'a', '--model', 'b']);
  const load = ['--max-concurrency', 2, '--max-error', '1us'];
  const { code, stdout, stderr, cwd } = await cli([...QUICK, ...load, '--url', sim.url]);

  expect(code, stderr).toBe(1);
  expect(stdout).toMatch(/At the planned load, TTFT read [\d.]+ ms too long/);
  expect(stdout).toContain('No trial kept the mean error within');
  expect(existsSync(join(cwd, '.cache', 'calibrations'))).toBe(false);
  expect((await sim.stats()).completed).toBeGreaterThan(1);
  expect(await sim.requests()).toEqual([]);
});

test('refuses a server that is not a simulator after one GET, which carries no key', async () => {
  const seen = [];
  const real = await mockServer(({ method, url, headers }, response) => {
    seen.push([method, url, headers.authorization]);
    sendJson(response, 200, { format: 1, open: 0 });
  });
  const env = { OPENAI_API_KEY: 'sk-hidden' };
  const { code, stderr } = await cli([...LENIENT, '--url', real.url], { env });

  expect(code).toBe(2);
  expect(stderr).toContain('[not-a-simulator]');
  expect(seen).toEqual([['GET', '/sim/stats', undefined]]);
});
