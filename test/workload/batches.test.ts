import { expect, test, vi } from 'vitest';
import { loadBackend } from '../../src/backends/load.js';
import { prepareRun } from '../../src/run/prepare.js';
import { SILENT } from '../../src/run/run.js';
import { openWorkload } from '../../src/workload/open.js';
import { fileWith } from '../backends/probe.js';
import { runJson, scratch } from '../support/cli.js';
import { mockServer, sendJson } from '../support/mock-server.js';
import { INSTANT, startSim } from '../support/sim.js';

const words = (text) => text.split(' ').length;
const jsonl = (...rows) =>
  fileWith('rows.jsonl', rows.map((row) => JSON.stringify(row)).join('\n'));

/** The first bodies of a run, with the client's counts of their tokens. */
async function sent(backend, options, requests = 2) {
  vi.stubEnv('LOADGEN_CACHE', scratch());
  const order = options.dataset ? { datasetOrder: 'file' } : {};
  const given = { url: '127.0.0.1:1', backend, requests, seed: 1, ...order, ...options };
  const { plan, secrets } = await prepareRun(given, { notifier: SILENT, offline: true });
  const [{ encode }, workload] = [
    await loadBackend(plan.target, secrets),
    await openWorkload(plan),
  ];

  const turns = [];
  for (let index = 0; index < requests; index++)
    turns.push((await workload.conversation(index)).turn(0, []));
  await workload.close();
  const bodies = turns.map((turn) => JSON.parse(encode(turn).body));
  return { plan, bodies, tokens: turns.map((turn) => turn.inputTokens) };
}

test('synthetic batches of varied sizes share no text, unless a pool repeats them', async () => {
  const options = { batchSize: 'uniform:1:6', inputTokens: 12 };
  const { bodies } = await sent('openai-embeddings', options, 60);
  const inputs = bodies.flatMap(({ input }) => input);

  expect(new Set(bodies.map(({ input }) => input.length))).toEqual(new Set([1, 2, 3, 4, 5, 6]));
  expect(new Set(inputs).size).toBe(inputs.length);
  expect(new Set(inputs.map(words))).toEqual(new Set([12]));

  const pooled = await sent('openai-embeddings', { ...options, promptPool: 2 }, 4);
  expect(pooled.bodies.slice(2)).toEqual(pooled.bodies.slice(0, 2));
});

test('the context limits each document with its query, and not the batch', async () => {
  const options = { batchSize: 50, inputTokens: 20, queryTokens: 5 };
  expect((await sent('rerank', { ...options, contextLimit: 25 })).tokens).toEqual([1250, 1250]);
  await expect(sent('rerank', { ...options, contextLimit: 24 })).rejects.toThrow('cannot fit');

  const { bodies } = await sent('rerank', { ...options, contextLimit: 15, tooLong: 'cut' });
  expect(bodies[0].documents.map(words)).toEqual(Array(50).fill(10));
});

test("a dataset's rows are joined into batches in order", async () => {
  const dataset = jsonl(...['a', 'b', 'c', 'd', 'e'].map((text) => ({ text })));
  const { bodies, plan } = await sent('tei-embeddings', { dataset, batchSize: 2 }, 3);

  expect(bodies.map(({ inputs }) => inputs.join(''))).toEqual(['ab', 'cd', 'ea']);
  expect(plan.workload.reusedAfter).toBe(2);
});

test.each([
  ['openai-embeddings', { input: ['a', 'b'] }, { input: ['a', 'b'] }],
  ['openai-embeddings', ['a', 'b'], { input: ['a', 'b'] }],
  [
    'openai-embeddings',
    { custom_id: 'x', body: { input: ['a', 'b'], dimensions: 8 } },
    { input: ['a', 'b'], dimensions: 8 },
  ],
  [
    'rerank',
    { query: { text: 'q' }, passages: [{ text: 'a' }, { text: 'b' }] },
    { query: 'q', documents: ['a', 'b'] },
  ],
  [
    'rerank',
    { body: { query: 'q', documents: ['a'], top_n: 1 } },
    { query: 'q', documents: ['a'], top_n: 1 },
  ],
  [
    'rerank',
    {
      texts: [
        { name: 'query', contents: ['q'] },
        { name: 'passages', contents: ['a', 'b'] },
      ],
    },
    { query: 'q', documents: ['a', 'b'] },
  ],
  ['openai-embeddings', { texts: [{ name: 'text', contents: ['a', 'b'] }] }, { input: ['a', 'b'] }],
])('%s sends the row %j as one request', async (backend, row, body) => {
  const { bodies, plan } = await sent(backend, { dataset: jsonl(row, row) });
  expect(bodies[0]).toEqual(body);
  expect(plan.findings).toEqual([]);
});

test("only the long documents of a row's batch are cut", async () => {
  const dataset = jsonl({ query: 'four', documents: ['x'.repeat(400), 'short'] });
  const { bodies } = await sent('rerank', { dataset, contextLimit: 11, tooLong: 'cut' }, 1);
  expect(bodies[0].documents).toEqual(['x'.repeat(40), 'short']);
});

test.each([
  ['openai-chat', () => ({ batchSize: 2 }), 'embeddings or rerank'],
  ['openai-embeddings', () => ({ queryTokens: 2 }), '--backend rerank'],
  ['rerank', () => ({ turns: 2 }), 'no later turns'],
  ['rerank', () => ({ dataset: jsonl({ documents: ['a'] }) }), 'cannot|no usable|query'],
  ['tei-embeddings', () => ({ dataset: jsonl({ texts: ['a'] }), batchSize: 2 }), 'a whole request'],
])('%s refuses what it cannot send (%#)', async (backend, options, message) => {
  await expect(sent(backend, options())).rejects.toThrow(new RegExp(message));
});

test('a mix of rerank workloads counts documents and tokens as the simulator does', async () => {
  const sim = await startSim(INSTANT);
  const workloads = { few: { 'batch-size': 2 }, many: { 'batch-size': 6 } };
  const { summary, code } = await runJson([
    ...['--url', `${sim.url}/v1/ranking`, '--input-tokens', 20, '--query-tokens', 5],
    ...['--workloads', JSON.stringify(workloads), '--requests', 10, '--workers', 2],
    ...['--slo', 'items_per_s>=0.001'],
  ]);

  const { requests_per_s, items_per_s, input_tokens_per_s } = summary.throughput;
  expect(code).toBe(0);
  expect(summary.tokens).toMatchObject({ input: 40 * 25, output: null });
  expect(items_per_s / requests_per_s).toBeCloseTo(4, 1);
  expect(input_tokens_per_s / items_per_s).toBeCloseTo(25, 0);
  expect(summary.not_measured['latency_ms.ttft']).toBe('The replies hold no text');
});

test("preflight finds TEI's form of rerank, and its token count in a header", async () => {
  const answer = ({ body }, response) => {
    if (!body.texts) return sendJson(response, 422, { error: 'missing field `texts` at line 1' });
    response.setHeader('x-compute-tokens', 7);
    sendJson(
      response,
      200,
      body.texts.map((_, index) => ({ index, score: 1 })),
    );
  };
  const server = await mockServer(answer, { models: [] });

  const { summary } = await runJson(['--url', `${server.url}/rerank`, '--requests', 2]);
  expect(summary.tokens.input).toBe(14);
  expect(server.requests.at(-1).body.texts).toHaveLength(10);
});
