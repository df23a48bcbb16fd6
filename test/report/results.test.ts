import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test, vi } from 'vitest';
import { makePlan } from '../../src/options/make-plan.js';
import { cli, runJson, startCli } from '../support/cli.js';
import { DONE, mockServer, sendJson, sendStream, token, usage } from '../support/mock-server.js';
import { startSim } from '../support/sim.js';

const SMALL = ['--input-tokens', 8, '--output-tokens', 4, '--max-concurrency', 4];
const MARKUP = '</script><img><script>alert(1)';

test("reports the simulator's own metrics next to the client's, with cost and a report", async () => {
  const sim = await startSim(['--ttft', '20ms', '--itl', '2ms']);
  const flags = [
    '--server-metrics',
    '/metrics',
    '--scrape-interval',
    '100ms',
    '--gpus',
    2,
    '--gpu-price',
    1.8,
  ];
  const { summary, folder, stderr } = await runJson([
    '--url',
    sim.url,
    '--requests',
    120,
    ...SMALL,
    ...flags,
  ]);

  const { server_metrics: server, cost, tokens, duration_s } = summary;
  expect(server).toMatchObject({ output_tokens: 480, input_tokens: tokens.input, energy_j: null });
  expect(server.ttft_mean_ms).toBeGreaterThanOrEqual(20);
  expect(server.ttft_outside_server_ms).toBeCloseTo(
    summary.latency_ms.ttft.mean - server.ttft_mean_ms,
  );
  expect(server.running_requests.max).toBeLessThanOrEqual(4);
  expect(cost.per_million_output_tokens).toBeCloseTo((0.001 * duration_s * 1e6) / 480, 3);
  expect(cost.output_tokens_per_s_per_gpu).toBeCloseTo(240 / duration_s, 3);
  expect(JSON.parse(readFileSync(join(folder, 'summary.json'), 'utf8'))).toEqual(summary);
  expect(stderr).toContain('report.html');
  expect(readFileSync(join(folder, 'report.html'), 'utf8')).toMatch(
    /<title>SIMULATED[\s\S]*Server: running/,
  );
});

test("counts slow and failed requests against goodput, and escapes a server's error message", async () => {
  const server = await mockServer(({ index }, response) => {
    if (index % 4 === 0) return sendJson(response, 500, { error: { message: MARKUP } });
    return sendStream(response, [[index === 1 ? 1100 : 0, token('a')], usage(1), DONE]);
  });
  const target = ['--url', server.url, '--model', MARKUP, '--no-preflight'];
  const { summary, folder } = await runJson([
    ...target,
    '--requests',
    8,
    ...SMALL,
    '--goodput',
    'ttft=1s,tpot=1ms',
  ]);

  expect(summary.goodput).toEqual({
    limits_ms: { ttft_from_due: 1000, tpot: 1 },
    good: 5,
    attainment: 0.625,
  });
  expect(summary.throughput.goodput_rps).toBeCloseTo(5 / summary.duration_s, 4);
  expect(summary.not_measured).not.toHaveProperty(['throughput.goodput_rps']);
  const page = readFileSync(join(folder, 'report.html'), 'utf8');
  expect(page).toContain('&#60;/script&#62;&#60;img');
  expect(page).not.toContain('<img');
});

test("sends keys only to the load's origin, and survives failed scrapes and resets", async () => {
  const keys = { own: new Set(), other: new Set() };
  let scrapes = 0;
  const server = await mockServer(({ method, headers }, response) => {
    if (method === 'POST') return sendStream(response, [[100, token('a')], usage(1), DONE]);
    keys.own.add(headers.authorization);
    response.end(`vllm:num_preemptions_total ${++scrapes === 1 ? 50 : 3}\n`);
  });
  const other = await mockServer(({ headers }, response) => {
    keys.other.add(headers.authorization ?? headers['x-team']);
    sendJson(response, 503, { error: 'busy' });
  });
  const { code, summary, folder } = await runJson([
    ...['--url', server.url, '--model', 'm', '--no-preflight', '--requests', 4, ...SMALL],
    ...['--api-key', 'CANARY', '--header', 'x-team: CANARY'],
    ...['--server-metrics', '/metrics', '--server-metrics', other.url],
  ]);

  expect([code, summary.requests.succeeded, summary.server_metrics.preemptions]).toEqual([0, 4, 3]);
  expect(keys).toEqual({ own: new Set(['Bearer CANARY']), other: new Set([undefined]) });
  expect(summary.verdict.findings.map((finding) => finding.code)).toEqual(
    expect.arrayContaining(['scrape-failed', 'counter-reset']),
  );
  for (const name of readdirSync(folder).filter((one) => one !== 'parts')) {
    expect(readFileSync(join(folder, name), 'latin1'), name).not.toContain('CANARY');
  }
});

test('serves its own metrics on loopback while it runs', async () => {
  const { output, child, exited } = startCli([...SMALL, '--metrics-listen', 0]);
  const page = await vi.waitFor(
    async () => {
      const text = await (
        await fetch(/http:\/\/127\.0\.0\.1:\d+\/metrics/.exec(output.stderr)[0])
      ).text();
      expect(text).toMatch(/^loadgen_requests_succeeded_total [1-9]/m);
      return text;
    },
    { timeout: 20_000 },
  );
  const succeeded = /^loadgen_requests_succeeded_total (\d+)/m.exec(page)[1];
  expect(page).toContain(`loadgen_ttft_seconds_bucket{le="+Inf"} ${succeeded}\n`);
  expect(page).toContain('loadgen_simulated 1');
  child.kill('SIGINT');
  expect((await exited).code).toBe(130);
});

test('warns of lost records, and leaves a newer summary alone', async () => {
  const { folder } = await runJson([...SMALL, '--requests', 8]);
  const part = join(folder, 'parts', '0');
  for (const name of readdirSync(part).filter((one) => one.startsWith('worker')))
    writeFileSync(join(part, name), 'junk');
  expect(await cli(['report', folder])).toMatchObject({
    code: 0,
    stderr: expect.stringContaining('Only 0 of the 8 records'),
  });

  const path = join(folder, 'summary.json');
  writeFileSync(path, '{"format":99}');
  expect(await cli(['report', folder])).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('newer-format'),
  });
  expect(readFileSync(path, 'utf8')).toBe('{"format":99}');
});

test.each([
  [{ goodput: 'ttft:500' }, 'such as ttft=500ms'],
  [{ goodput: 'ttft.p99=1s' }, 'is an --slo'],
  [{ goodput: ['ttft=1s', 'ttft_from_due=2s'] }, 'two limits'],
  [{ gpuPrice: 2 }, 'Add --gpus'],
  [{ label: 'two\nlines' }, 'one line'],
  [{ label: 'x'.repeat(101) }, '1 to 100'],
  [{ gpus: 0 }, 'above 0'],
  [{ scrapeInterval: '1s' }, 'Add --server-metrics'],
  [{ serverMetrics: 'http://user:pass@localhost:9400' }, 'holds a password'],
])('refuses %j', async (options, message) => {
  await expect(makePlan(options)).rejects.toThrow(message);
});
