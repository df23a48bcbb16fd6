import { expect, test } from 'vitest';
import { checkWorkers } from '../../src/engine/worker-count.js';
import { cli, exportedRows, runJson, scratch } from '../support/cli.js';
import { DONE, mockServer, sendJson, sendStream, token, usage } from '../support/mock-server.js';
import { INSTANT, startSim } from '../support/sim.js';
import { writeTokenizer } from '../support/tokenizer.js';

const DIRECT = ['--no-preflight', '--model', 'm', '--input-tokens', 20, '--output-tokens', 2];
const REPLY = [token('a'), token('b'), usage(2), DONE];
const answering = () => mockServer((_, response) => sendStream(response, REPLY), { models: ['m'] });
const codes = ({ verdict }) => verdict.findings.map(({ code }) => code);

test('runs the headline flags against the built-in simulator, and says so everywhere', async () => {
  const args = ['--rate', 200, '--max-concurrency', 1600, '--requests', 100, '--output-tokens', 8];
  const { code, stdout, stderr } = await cli(args);

  expect(code).toBe(0);
  expect(stdout).toMatch(/100 due, 100 succeeded/);
  expect(stdout).toMatch(/Verdict +SIMULATED/);
  expect(stderr).toMatch(/^SIMULATED.*seed \d+/m);
  expect(stdout + stderr).not.toContain('\x1b');
});

test.each([
  [1600, 2],
  [10, 3],
  [2, 8],
])('holds exactly %d open over %d workers', async (cap, workers) => {
  const held = [];
  const server = await mockServer((_, response) => {
    if (held.push(response) < cap) return;
    const batch = held.splice(0);
    setTimeout(() => batch.map((each) => sendStream(each, REPLY)), 50);
  });

  const limits = ['--max-concurrency', cap, '--workers', workers, '--requests', cap * 2];
  const { summary } = await runJson(['--url', server.url, ...DIRECT, ...limits]);
  expect([server.peak, summary.load.peak_concurrency, summary.requests.succeeded]).toEqual([
    cap,
    cap,
    cap * 2,
  ]);
});

test('sends the same bodies at the same due times with 1 and 3 workers, and others without a seed', async () => {
  const sim = await startSim(INSTANT);
  const play = async (...more) => {
    await sim.reset();
    const load = [
      '--rate',
      400,
      '--burstiness',
      0.5,
      '--requests',
      60,
      '--input-tokens',
      'normal:50:10',
    ];
    const { summary, folder } = await runJson([
      '--url',
      sim.url,
      '--no-preflight',
      ...load,
      ...more,
    ]);
    const due = (await exportedRows(folder)).map((row) => [row.conversation, row.due_ms]).sort();
    return { due, bodies: (await sim.stats()).body_digest, digest: summary.bodies_digest };
  };

  const one = await play('--seed', 5, '--workers', 1);
  expect(await play('--seed', 5, '--workers', 3)).toEqual(one);
  expect((await play()).bodies).not.toBe(one.bodies);
});

test('shows the wait behind the cap apart from the service time', async () => {
  const server = await mockServer((_, response) => sendStream(response, [[100, REPLY.join('')]]));
  const load = ['--rate', 50, '--arrival', 'constant', '--max-concurrency', 1, '--requests', 8];
  const { summary, code } = await runJson([
    '--url',
    server.url,
    ...DIRECT,
    ...load,
    '--slo',
    'ttft.max=500ms',
  ]);

  const { cap_wait, ttft } = summary.latency_ms;
  expect(cap_wait.mean).toBeGreaterThanOrEqual(280);
  expect(cap_wait.max).toBeGreaterThanOrEqual(560);
  expect(ttft.mean).toBeLessThan(cap_wait.mean);
  expect([summary.load.offered_rps, server.peak, code]).toEqual([50, 1, 3]);
  expect(codes(summary)).toContain('cap-limited');
});

test('reuses connections, warms up unmeasured, and gives each replica and stage a result', async () => {
  const replicas = [await answering(), await answering()];
  const urls = replicas.flatMap(({ url }) => ['--url', url]);
  const load = [
    '--stage',
    '500ms:100,name=low',
    '--stage',
    '500ms:200,name=high',
    '--arrival',
    'constant',
  ];
  const { summary } = await runJson([
    ...urls,
    ...DIRECT,
    ...load,
    '--warmup',
    '200ms',
    '--max-concurrency',
    30,
  ]);

  const succeeded = (groups) =>
    Object.entries(groups).map(([name, { requests }]) => [name, requests.succeeded]);
  expect(succeeded(summary.by_stage)).toEqual([
    ['low', 50],
    ['high', 100],
  ]);
  expect(succeeded(summary.by_replica)).toEqual(replicas.map(({ url }) => [url, 75]));
  const prompts = replicas.flatMap(({ requests }) =>
    requests.map(({ body }) => body.messages[0].content),
  );
  expect(new Set(prompts).size).toBe(170);
  expect(summary.client.connections_opened).toBeLessThan(75);
});

test('counts with the tokenizer after the run when the server does not, and else by events', async () => {
  const server = await mockServer((_, response) =>
    sendStream(response, [token('qzx qzx'), token(' qzx'), DONE]),
  );
  const args = ['--url', server.url, ...DIRECT, '--requests', 3];
  const tokenizer = scratch();
  writeTokenizer(tokenizer, { merges: 300 });

  const [plain, counted] = await Promise.all([
    runJson(args),
    runJson([...args, '--tokenizer', tokenizer]),
  ]);
  expect(plain.summary.tokens).toMatchObject({ input: null, output: 6, output_source: 'events' });
  expect(counted.summary.tokens).toMatchObject({
    input: 60,
    input_source: 'tokenizer',
    output: 33,
    output_source: 'tokenizer',
  });
  expect((await exportedRows(counted.folder)).map((row) => row.output_tokens)).toEqual([
    11, 11, 11,
  ]);
});

test('stops early at --max-error-rate', async () => {
  const server = await mockServer((_, response) => sendJson(response, 503, { error: 'busy' }));
  const { summary, code } = await runJson([
    '--url',
    server.url,
    ...DIRECT,
    '--rate',
    200,
    '--max-error-rate',
    '50%',
  ]);

  expect([code, summary.status, summary.stop_cause]).toEqual([1, 'partial', 'error-rate']);
  expect(summary.requests.failed).toBeLessThan(1000);
});

test('cancels what is open and counts what waits as unsent when the drain ends', async () => {
  const server = await mockServer(
    ({ index }, response) => index === 0 && sendStream(response, REPLY),
  );
  const load = ['--rate', 100, '--max-concurrency', 2, '--requests', 10, '--drain', 1];
  const { summary, code } = await runJson(['--url', server.url, ...DIRECT, ...load]);

  expect(summary.requests).toEqual({ due: 10, succeeded: 1, failed: 0, cancelled: 2, unsent: 7 });
  expect([summary.status, code]).toEqual(['complete', 0]);
});

test('lets hung requests time out in the default drain', async () => {
  const server = await mockServer(() => {});
  const load = ['--max-concurrency', 3, '--requests', 3, '--timeout', '300ms'];
  const { summary } = await runJson(['--url', server.url, ...DIRECT, ...load]);

  expect(summary.requests).toEqual({ due: 3, succeeded: 0, failed: 3, cancelled: 0, unsent: 0 });
  expect(JSON.stringify(summary.errors)).toContain('timeout');
});

test('refuses far more workers than the host has CPUs for', () => {
  expect(() => checkWorkers(256, 2)).toThrow('limit of 128 on a host with 2 usable CPUs');
  expect(() => checkWorkers(256, 64)).not.toThrow();
});

test('gives a light run a trusted verdict', async () => {
  const sim = await startSim(['--ttft', '1s', '--itl', '1ms']);
  const { summary } = await runJson([
    '--url',
    sim.url,
    '--no-preflight',
    '--max-concurrency',
    4,
    '--requests',
    4,
  ]);
  expect(summary.verdict.trustworthy).toBe(true);
});

test('judges lengths by the limit in --extra-body, and not at all when it removes the limit', async () => {
  const server = await answering();
  const common = ['--url', server.url, '--model', 'm', '--requests', 2, '--output-tokens', 21];
  const [limited, free] = await Promise.all([
    runJson([...common, '--extra-body', '{"max_tokens":2}']),
    runJson([...common, '--extra-body', '{"max_tokens":null,"max_completion_tokens":null}']),
  ]);

  expect(limited.stderr).toContain('limit of 2 in --extra-body wins over --output-tokens 21');
  expect(limited.summary.tokens.asked).toBe(4);
  expect([...codes(limited.summary), ...codes(free.summary)]).not.toContain('short-outputs');
});
