import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { prepareRun } from '../../src/run/prepare.js';
import { runJson } from '../support/cli.js';
import { DONE, mockServer, sendJson, sendStream, token } from '../support/mock-server.js';

const NAME = '<b>|small';
const KEYS = { 'model-a': 'sk-private-a', 'model-b': 'sk-private-b' };
const WORKLOADS = [
  {
    name: NAME,
    rate: 100,
    model: 'model-a',
    'api-key': KEYS['model-a'],
    slo: 'errors=0',
    header: 'X-Team: private-team',
    'extra-body': { priority: 0 },
  },
  { name: 'big', rate: 300, model: 'model-b', 'api-key': KEYS['model-b'], slo: 'errors=0' },
];

/** Each model has its own key. It refuses the big tenant's conversation 2, and quotes the key. */
function gateway() {
  const handle = ({ headers, body }, response) => {
    if (headers.authorization !== `Bearer ${KEYS[body.model]}`) {
      return sendJson(response, 401, { error: { message: 'wrong key' } });
    }
    if (headers['x-id'] === '2-0') {
      return sendJson(response, 429, { error: { message: `slow down, ${KEYS[body.model]}` } });
    }
    return sendStream(response, [[5, token('a')], token(' b'), DONE]);
  };
  return mockServer(handle, { models: Object.keys(KEYS) });
}

test('tenants are sent as themselves under one cap, and judged apart', async () => {
  const server = await gateway();
  const { code, summary, stdout, stderr, cwd } = await runJson([
    ...['--url', server.url, '--workloads', JSON.stringify(WORKLOADS), '--arrival', 'constant'],
    ...['--requests', 24, '--max-concurrency', 2, '--workers', 2, '--request-id-header', 'x-id'],
    ...['--extra-body', '{"priority": 5}', '--junit', 'slo.xml', '--markdown', 'slo.md'],
  ]);
  const load = server.requests.filter(({ headers }) => 'x-id' in headers);
  const seen = load.map(({ headers, body }) => [body.model, headers['x-team'], body.priority]);
  const { [NAME]: small, big } = summary.by_workload;

  expect(code, stderr).toBe(3);
  expect(seen.sort()).toEqual([
    ...Array(6).fill(['model-a', 'private-team', 0]),
    ...Array(18).fill(['model-b', undefined, 5]),
  ]);
  expect(summary.load.peak_concurrency).toBeLessThanOrEqual(2);
  expect(small.slo).toMatchObject([{ metric: 'errors', value: 0, met: true, breaches: [] }]);
  expect(big.slo).toMatchObject([{ value: 1 / 18, met: false, breaches: [{ from_s: 0.003 }] }]);
  expect(summary.gate).toEqual({ outcome: 'fail', reasons: ['big: errors missed its limit.'] });

  const read = (...path) => readFileSync(join(...path), 'latin1');
  const files = readdirSync(cwd, { recursive: true, withFileTypes: true }).filter((it) =>
    it.isFile(),
  );
  const written = files.map((file) => read(file.parentPath, file.name)).join();
  expect(written + stdout + stderr).not.toContain('private-');
  expect(read(cwd, 'slo.xml')).toMatch(/name="big: errors &#60;= 0%"[^>]*>\s*<failure/);
  for (const file of ['slo.xml', 'slo.md', 'run/report.html']) {
    expect(read(cwd, file)).not.toContain(NAME);
  }
});

test("preflight and the baseline of answers use each tenant's key", async () => {
  const server = await gateway();
  const notifier = { note() {}, warn() {}, status() {} };
  const prepare = (workloads, more) =>
    prepareRun({ url: server.url, workloads, ...more }, { notifier });

  await prepare(WORKLOADS, { checkAnswers: true, ignoreEos: true });
  const sent = server.requests.map(({ headers, body }) => `${body.model} ${headers.authorization}`);
  expect(sent.length).toBeGreaterThan(16);
  expect(new Set(sent)).toEqual(
    new Set(['model-a Bearer sk-private-a', 'model-b Bearer sk-private-b']),
  );

  const wrong = [WORKLOADS[0], { ...WORKLOADS[1], 'api-key': 'sk-other' }];
  await expect(prepare(wrong)).rejects.toThrow(/^Workload "big": .*401.*its own api-key/s);
});
