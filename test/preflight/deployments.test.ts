/** Deployments on which other load generators gave a bare error, through the built CLI. */
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { cli, runJson, scratch } from '../support/cli.js';
import { DONE, event, mockServer, sendJson, sendStream } from '../support/mock-server.js';
import { answer, limitedTo, routedServer } from './servers.js';

function expectExplained({ code, stdout, stderr }, exitCode = 1) {
  expect([code, stdout]).toEqual([exitCode, '']);
  expect(stderr).not.toMatch(/^\s+at /m);
}

test('behind a KubeAI gateway: names the served model, then counts the prompts that cannot fit', async () => {
  const served = 'llama-3.3-70b';
  const server = await routedServer({
    'GET /openai/v1/models': { data: [{ id: served, features: ['TextGeneration'] }] },
    'POST /openai/v1/chat/completions': (request, response) =>
      request.body.model === served
        ? limitedTo(4092)(request, response)
        : sendJson(response, 404, { error: `model not found: "${request.body.model}"` }),
  });
  const dataset = join(scratch(), 'sharegpt.json');
  const rows = [50, 60, 6000, 70, 8000].map((words) => ({
    conversations: [
      { from: 'human', value: 'word '.repeat(words) },
      { from: 'gpt', value: 'word '.repeat(20) },
    ],
  }));
  writeFileSync(dataset, JSON.stringify(rows));
  const args = [
    '--url',
    `${server.url}/openai`,
    '--dataset',
    dataset,
    '--rate',
    200,
    '--max-concurrency',
    800,
    '--requests',
    5,
  ];

  const misnamed = await cli([...args, '--model', 'llama-3.1-8b-instruct-fp8-l4', '--json']);
  expectExplained(misnamed);
  expect(misnamed.stderr).toContain(
    `POST ${server.url}/openai/v1/chat/completions answered 404: model not found`,
  );
  expect(misnamed.stderr).toContain(`Try --model ${served}`);

  const { stderr } = await cli([...args, '--model', served]);
  expect(stderr).toMatch(/2 of 5 \w+ cannot fit the context of 4,092 tokens/);
});

test('on NIM with adapters: finds the name one hyphen away, then reports each of five models', async () => {
  const base = 'meta/llama3-8b-instruct';
  const adapters = ['nemo-squad', 'nemo-math', 'hf-squad', 'hf-math'].map(
    (kind) => `llama3-8b-instruct-lora_v${kind}-v1`,
  );
  const names = [base, ...adapters];
  const server = await mockServer(
    (request, response) =>
      names.includes(request.body.model)
        ? answer(request, response)
        : response.writeHead(404).end(),
    { models: names.map((id) => ({ id, root: base, parent: null })) },
  );
  const args = [
    '--url',
    `127.0.0.1:${server.port}`,
    '--max-concurrency',
    50,
    '--requests',
    10,
    '--input-tokens',
    7000,
    '--output-tokens',
    8,
  ];

  const misnamed = await cli([...args, '--model', 'meta/llama-3-8b-instruct']);
  expectExplained(misnamed);
  expect(misnamed.stderr).toContain(`Try --model ${base}\n`);

  const { summary } = await runJson([...args, ...names.flatMap((name) => ['--model', name])]);
  expect(names.map((name) => summary.by_model[name].requests.succeeded)).toEqual([2, 2, 2, 2, 2]);
});

test('on a custom service: explains the 422 and an empty reply, and its template measures it', async () => {
  let text = '';
  const server = await routedServer({
    'POST /generate': ({ url }, response) =>
      url.includes('prompt=')
        ? sendJson(response, 200, { text })
        : sendJson(response, 422, {
            detail: [
              { type: 'missing', loc: ['query', 'prompt'], msg: 'Field required', input: null },
            ],
          }),
  });
  const args = ['--url', `${server.url}/generate`, '--model', 'MYMODEL/PATH', '--requests', 3];

  const refused = await cli([...args, '--backend', 'vllm-generate']);
  expectExplained(refused);
  expect(refused.stderr).toContain('The server requires "prompt" in the query string');

  const template = join(scratch(), 'service.yaml');
  writeFileSync(template, /yaml:\n([\s\S]*)\n\s*Then run/.exec(refused.stderr)[1]);
  const empty = await cli([...args, '--backend', template]);
  expectExplained(empty);
  expect(empty.stderr).toMatch(/hold no text[\s\S]*\{"text":""\}/);

  text = 'Some words';
  const { summary } = await runJson([...args, '--backend', template]);
  expect([summary.requests.succeeded, summary.latency_ms.ttft]).toEqual([3, null]);
});

test("on streamed completions: reads several events from one write, under the user's own limit", async () => {
  const piece = (text, finish_reason = null) => event({ choices: [{ text, finish_reason }] });
  const handle = ({ body }, response) => {
    const stream = piece(' a').repeat(body.max_tokens - 1) + piece(' z', 'length') + DONE;
    return sendStream(response, [stream.slice(0, 200), [5, stream.slice(200)]]);
  };
  const server = await mockServer(handle, { models: ['starcoder'] });
  const limits = ['--output-tokens', 21, '--extra-body', '{"max_tokens": 10}'];

  const { summary, stderr } = await runJson([
    '--url',
    `${server.url}/v1/completions`,
    '--requests',
    4,
    ...limits,
  ]);
  expect([summary.requests.succeeded, summary.tokens.output]).toEqual([4, 40]);
  expect(stderr).not.toContain('output-limit-ignored');
  expect(server.requests.every(({ body }) => body.max_tokens === 10)).toBe(true);
});

test('on llama.cpp, which drops a connection after a stream: opens one for each request', async () => {
  const used = new WeakSet();
  const server = await mockServer(
    (request, response) => {
      if (used.has(response.socket)) return response.socket.resetAndDestroy();
      used.add(response.socket);
      return answer(request, response);
    },
    { models: [{ id: 'small', owned_by: 'llamacpp' }] },
  );
  const args = ['--url', server.url, '--requests', 4, '--input-tokens', 8, '--output-tokens', 2];

  const adapted = await runJson(args);
  expect(adapted.summary.requests.succeeded).toBe(4);
  expect(adapted.stderr).toContain('llama.cpp closes a connection after each stream');

  const pooled = await runJson([...args, '--connection-reuse', 'pooled']);
  expect(pooled.summary.errors).toMatchObject([{ kind: 'connection-reset' }]);
});
