/** Measures NVIDIA's Triton server over each of its protocols. */
import assert from 'node:assert/strict';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { after, test } from 'node:test';
import { loadgen, loadgenJson, measure, WORK } from './loadgen.js';
import { startTriton } from './triton-server.js';

const TTFT_MS = 50;
const OUTPUT = 8;
const REQUESTS = 4;

const server = await startTriton({ ttftMs: TTFT_MS });
after(server.stop);

function dataset(name, prompt) {
  writeFileSync(join(WORK, name), `${JSON.stringify({ prompt })}\n`);
  return ['--dataset', name];
}

const sizes = ['--output-tokens', OUTPUT, '--requests', REQUESTS, '--max-concurrency', 2];
// The models count a word as a token.
const load = [...dataset('five.jsonl', 'Say "naïve" & 日本 🙂'), ...sizes];

const PROTOCOLS = {
  HTTP: ['--url', server.url, '--backend', 'triton'],
  gRPC: ['--url', server.grpcUrl, '--backend', 'triton-grpc'],
};

async function expectCounts(args, streams) {
  const { summary, rows } = await measure([...args, ...load]);

  assert.equal(summary.requests.succeeded, REQUESTS, JSON.stringify(summary.errors));
  const counts = rows.map((row) => [row.input_tokens, row.output_tokens]);
  assert.deepEqual(counts, Array(REQUESTS).fill([5, OUTPUT]));
  assert.equal(summary.tokens.output_source, 'server');
  if (streams) {
    assert.ok(summary.latency_ms.ttft.min >= TTFT_MS - 1);
    assert.equal(summary.latency_ms.itl.count, REQUESTS * (OUTPUT - 1));
  } else {
    assert.equal(summary.latency_ms.ttft, null);
    assert.ok(summary.not_measured['latency_ms.ttft']);
  }
}

for (const [protocol, target] of Object.entries(PROTOCOLS)) {
  for (const model of ['vllm', 'ensemble', 'whole']) {
    for (const mode of [[], ['--no-stream']]) {
      test(`${[protocol, model, ...mode].join(' ')}: counts equal the model's`, () =>
        expectCounts(
          [...target, '--model', model, ...mode],
          model !== 'whole' && mode.length === 0,
        ));
    }
  }

  test(`${protocol}: an error after the first token fails the request`, async () => {
    const args = [...target, '--model', 'vllm', ...dataset('fail.jsonl', 'FAIL now'), ...sizes];
    const { code, stdout } = await loadgen([
      ...args,
      '--no-preflight',
      '--json',
      '--out',
      `failed-${protocol}`,
    ]);

    assert.equal(code, 1);
    const [{ kind, count, message }] = JSON.parse(stdout).errors;
    assert.deepEqual([kind, count], ['stream-error', REQUESTS]);
    assert.match(message, /told to fail/);
  });

  test(`${protocol}: check lists the models, and a misspelt one is corrected`, async () => {
    const { server: facts } = await loadgenJson(['check', ...target, '--model', 'vllm']);
    assert.deepEqual(facts.models.map(({ name }) => name).sort(), ['ensemble', 'vllm', 'whole']);

    const { code, stderr } = await loadgen([...target, '--model', 'ensamble']);
    assert.equal(code, 1);
    assert.match(stderr, /--model ensemble/);
  });
}

test('a full route names the back end and the model', async () => {
  await expectCounts(['--url', `${server.url}/v2/models/whole/infer`], false);
  await expectCounts(['--url', `${server.url}/v2/models/vllm/versions/1/generate_stream`], true);
});

test('250 gRPC streams are served at once', async (context) => {
  const slow = await startTriton({ models: ['vllm'], itlMs: 8000 });
  context.after(slow.stop);
  const target = [
    '--url',
    slow.grpcUrl,
    '--backend',
    'triton-grpc',
    '--model',
    'vllm',
    '--no-preflight',
  ];
  const many = [
    '--requests',
    250,
    '--max-concurrency',
    250,
    '--input-tokens',
    16,
    '--output-tokens',
    2,
  ];
  const { summary, rows } = await measure([...target, ...many]);

  assert.equal(summary.requests.succeeded, 250, JSON.stringify(summary.errors));
  const lastStartMs = Math.max(...rows.map((row) => row.ttft_from_due_ms));
  const firstEndMs = Math.min(...rows.map((row) => row.e2e_from_due_ms));
  assert.ok(lastStartMs < firstEndMs, `One began at ${lastStartMs} ms, after another had ended.`);
});

test("gRPC to Triton's HTTP port is explained", async () => {
  const { code, stderr } = await loadgen([
    '--url',
    server.url,
    '--backend',
    'triton-grpc',
    '--model',
    'vllm',
  ]);
  assert.equal(code, 1);
  assert.match(stderr, /gRPC port/);
});
