import { expect, test } from 'vitest';
import { statedLimits } from '../../src/preflight/probes/failure.js';
import { loadTokenizer } from '../../src/workload/tokenizer/tokenizer.js';
import { scratch } from '../support/cli.js';
import { mockServer } from '../support/mock-server.js';
import { writeTokenizer } from '../support/tokenizer.js';
import { preflight, probeWith } from './harness.js';
import { answer, chatServer, limitedTo, promptOf, routedServer, wordsOf } from './servers.js';

test.each([
  ["This model's maximum context length is 4092 tokens. However, you requested 9000", 4092],
  ['max_tokens=262144 cannot be greater than max_model_len=max_total_tokens=8192.', 8192],
  ["The input (900 tokens) is longer than the model's context length (512 tokens).", 512],
  ["Requested token count exceeds the model's maximum context length of 2048 tokens", 2048],
  ['request (731 tokens) exceeds the available context size (512 tokens)', 512],
  ['`inputs` tokens + `max_new_tokens` must be <= 4096. Given: 9 `inputs` tokens', 4096],
  ['Prompt length (9000) exceeds maximum input length (1024)', null, 1024],
  ['Input length (900 tokens) exceeds the maximum allowed length (506 tokens).', null, 506],
  ['`inputs` must have less than 1024 tokens. Given: 2233', null, 1024],
  ['Context Window exceeded for given call. Model=a, Max Input Tokens=10, Got=306', null, 10],
  ['prompt is too long: 200,051 tokens > 200,000 maximum', null, 200_000],
  ['max_tokens is too large: 262144. This model supports at most 16384 completion tokens', null],
  ['`max_new_tokens` must be <= 2048. Given: 262144', null],
])('finds the limits in "%s"', (words, contextLimit, inputLimit = null) => {
  expect(statedLimits(words)).toEqual({ contextLimit, inputLimit });
});

test.each([
  ['vllm', { id: 'demo', owned_by: 'vllm', max_model_len: 900 }, {}],
  [
    'llama.cpp',
    { id: 'demo', owned_by: 'llamacpp', meta: { n_ctx_train: 8192 } },
    { 'GET /props': { default_generation_settings: { n_ctx: 900 } } },
  ],
  ['tgi', { id: 'demo', owned_by: 'demo' }, { 'GET /info': { max_total_tokens: 900 } }],
  [
    'ollama',
    { id: 'demo:latest', owned_by: 'someone' },
    { 'GET /api/ps': { models: [{ name: 'demo:latest', context_length: 900 }] } },
  ],
])('finds the kind and context limit of %s', async (kind, model, routes) => {
  const server = await routedServer({
    'GET /v1/models': { data: [model] },
    'POST /v1/chat/completions': answer,
    ...routes,
  });
  const { plan, findings } = await preflight({ url: `${server.url}/v1`, model: 'demo' });

  expect(plan.server).toMatchObject({ kind, contextLimit: 900 });
  expect(findings).toEqual([]);
});

test("takes the least limit among the run's models, and an adapter's from its base", async () => {
  const models = [
    { id: 'unused', max_model_len: 100 },
    { id: 'short', max_model_len: 2000 },
    { id: 'tuned', parent: 'short', max_model_len: null },
    { id: 'long', max_model_len: 8000 },
  ];
  const server = await chatServer(undefined, { models });
  expect(
    (await preflight({ url: server.url, model: ['long', 'tuned'] })).plan.server.contextLimit,
  ).toBe(2000);
});

test.each([false, true])(
  'reads an unlisted context limit from an error when lengths vary (in the stream: %s)',
  async (inStream) => {
    const server = await mockServer(limitedTo(4092, inStream), { models: ['demo'] });
    const { plan } = await preflight({ url: server.url, inputTokens: 'uniform:100:8000' });
    expect(plan.server.contextLimit).toBe(4092);
    expect(server.requests.at(-1).body).not.toHaveProperty('ignore_eos');
  },
);

test.each([false, true])(
  "shows the server's reason when the workload does not fit (in the stream: %s)",
  async (inStream) => {
    const server = await mockServer(limitedTo(8000, inStream), { models: ['demo'] });
    const error = await probeWith({ url: server.url }, 1000, 10_000).catch((thrown) => thrown);

    expect(error).toMatchObject({ code: 'context-too-long', exitCode: 1 });
    expect(error.evidence).toContain(
      'maximum context length is 8000 tokens. However, you requested 11009',
    );
    expect(error.fix).toContain('at most 8,000');
  },
);

test('cancels the workload probe at its first token, whether or not a limit is listed', async () => {
  const slowly = (request, response) =>
    answer(request, response, { gapMs: request.body.max_tokens > 2 ? 120_000 : 0 });
  const withoutLimit = await mockServer(slowly, { models: ['demo'] });
  const withLimit = await mockServer(slowly, { models: [{ id: 'demo', max_model_len: 4096 }] });
  for (const { url } of [withoutLimit, withLimit]) await probeWith({ url }, 100, 128);

  expect([withoutLimit.requests.length, withLimit.requests.length]).toEqual([3, 3]);
});

const countingServer = (count) =>
  mockServer((request, response) => answer(request, response, { input: count(request.body) }), {
    models: ['demo'],
  });

test("separates the chat template from the server's tokens per word", async () => {
  const server = await countingServer((body) => 1.5 * wordsOf(body) + 30);
  expect((await preflight({ url: server.url })).plan.server).toMatchObject({
    templateTokens: 30,
    tokensPerWord: 1.5,
  });
});

test('does not size prompts by a count that never changes', async () => {
  const server = await countingServer(() => 100);
  expect((await preflight({ url: server.url })).plan.server).toMatchObject({
    templateTokens: null,
    tokensPerWord: null,
  });
});

test("accepts the server's own tokenizer, and warns of another model's", async () => {
  const tokenizer = writeTokenizer(scratch());
  const { count } = await loadTokenizer(tokenizer);

  const same = await countingServer((body) => count(promptOf(body)) + 12);
  const matched = await preflight({ url: same.url, tokenizer });
  expect([matched.plan.server.templateTokens, matched.findings]).toEqual([12, []]);

  const other = await countingServer((body) => Math.round(count(promptOf(body)) / 1.3));
  const { findings } = await preflight({ url: other.url, tokenizer });
  expect(findings.map(({ code }) => code)).toEqual(['tokenizer-mismatch']);
});

test('probes with other prompts for another seed', async () => {
  const server = await chatServer();
  for (const seed of [1, 2]) await preflight({ url: server.url, seed });
  expect(new Set(server.requests.map(({ body }) => promptOf(body))).size).toBe(4);
});
