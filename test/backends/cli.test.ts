import { readFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { expect, test } from 'vitest';
import { cli, runJson } from '../support/cli.js';
import { mockServer, sendJson, sendStream } from '../support/mock-server.js';
import { mockTriton, TENSORRT_MODEL } from '../support/triton.js';
import { fileWith } from './probe.js';

const example = (name) => fileURLToPath(new URL(`../../examples/${name}`, import.meta.url));
const LOAD = [
  '--requests',
  4,
  '--max-concurrency',
  2,
  '--input-tokens',
  8,
  '--output-tokens',
  3,
  '--workers',
  2,
];

test('the example template measures a service that takes its prompt in the query', async () => {
  const mock = await mockServer(({ url }, response) => {
    const { pathname, searchParams } = new URL(url, 'http://host');
    if (pathname !== '/generate') return sendJson(response, 404, { detail: 'Not Found' });
    if (searchParams.get('prompt')) return sendJson(response, 200, { text: 'one two three' });
    return sendJson(response, 422, {
      detail: [{ loc: ['query', 'prompt'], msg: 'Field required' }],
    });
  });
  const { code, summary } = await runJson([
    '--url',
    mock.url,
    '--backend',
    example('template.yaml'),
    ...LOAD,
  ]);

  expect(code).toBe(0);
  expect(summary.latency_ms).toMatchObject({ ttft: null, e2e: { count: 4 } });
  expect(summary.not_measured['latency_ms.ttft']).toMatch(/stream/);
  expect(readFileSync(example('template.yaml'), 'utf8').split('\n').length).toBeLessThan(15);
});

test('the example module runs in every worker, with the API key in its own header', async () => {
  const mock = await mockServer(({ method, headers, body }, response) => {
    if (method === 'GET') return sendJson(response, 404, {});
    if (headers['x-service-key'] !== 'CANARY') return sendJson(response, 401, {});
    const stats = { read: body.dialogue.split(' ').length, written: body.limit };
    const lines = [...Array(body.limit).fill({ token: ' a' }), { stats }];
    return sendStream(
      response,
      lines.map((line) => `${JSON.stringify(line)}\n`),
      'application/x-ndjson',
    );
  });
  const { summary } = await runJson([
    '--url',
    mock.url,
    '--backend',
    example('backend.mjs'),
    '--api-key',
    'CANARY',
    ...LOAD,
  ]);

  expect(summary).toMatchObject({
    requests: { succeeded: 4 },
    tokens: { output: 12, output_source: 'server' },
    latency_ms: { ttft: { count: 4 } },
  });
});

test("triton-grpc finds the server's only model and builds its tensors", async () => {
  const mock = await mockTriton({ models: { ensemble: TENSORRT_MODEL }, ttftMs: 20 });
  const { summary } = await runJson([
    '--url',
    `127.0.0.1:${mock.port}`,
    '--backend',
    'triton-grpc',
    ...LOAD,
  ]);

  expect(summary).toMatchObject({
    requests: { succeeded: 4 },
    tokens: { output: 12, output_source: 'server' },
  });
  expect(summary.latency_ms.ttft.min).toBeGreaterThan(15);
  expect(mock.requests.at(-1)).toMatchObject({
    model: 'ensemble',
    inputs: { max_tokens: 3, min_tokens: 3 },
  });
});

test.each([
  ['t.yaml', 'text: text\nbody:\n  p: {{prompt}}\n', "Write '{{prompt}}'"],
  ['b.mjs', 'export default {', 'could not be loaded'],
])('a bad %s is refused before any request', async (name, content, words) => {
  const mock = await mockServer((_request, response) => sendJson(response, 404, {}));
  const { code, stdout, stderr } = await cli([
    '--url',
    mock.url,
    '--backend',
    fileWith(name, content),
  ]);

  expect({ code, stdout, connections: mock.connections }).toEqual({
    code: 2,
    stdout: '',
    connections: 0,
  });
  expect(stderr).toContain(words);
  expect(stderr).not.toMatch(/^\s+at |Warning/m);
});
