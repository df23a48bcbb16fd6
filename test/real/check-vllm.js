/** Measures vLLM's own server, whose model is scripted: see `vllm_scripted_worker.py`. */
import assert from 'node:assert/strict';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { after, test } from 'node:test';
import { loadgen, loadgenJson, measure, WORK } from './loadgen.js';
import { startVllm, VLLM_CONTEXT, VLLM_MODEL } from './vllm-server.js';

const KEY = 'CANARY-0123456789';
const PROMPT = 'Count for me, please.';
const REQUESTS = 3;
/** The scripted reply with its end-of-text token. Only some routes accept `ignore_eos`. */
const NATURAL_LENGTH = 7;

const server = await startVllm(['--api-key', KEY]);
after(server.stop);
console.log(`vLLM ${server.version}`);

writeFileSync(join(WORK, 'prompts.jsonl'), `${JSON.stringify({ prompt: PROMPT })}\n`);
const key = ['--api-key', KEY];
const load = [...key, '--dataset', 'prompts.jsonl', '--requests', REQUESTS];

/** vLLM's count of the prompt, asked for without loadgen. */
async function promptTokens(route) {
  const text =
    route === '/v1/completions'
      ? { prompt: PROMPT }
      : { messages: [{ role: 'user', content: PROMPT }] };
  const headers = { 'content-type': 'application/json', authorization: `Bearer ${KEY}` };
  const body = JSON.stringify({ model: VLLM_MODEL, ...text });
  return (await (await fetch(`${server.url}/tokenize`, { method: 'POST', headers, body })).json())
    .count;
}

const OUTPUT_TOKENS = {
  '/v1/chat/completions': NATURAL_LENGTH + 5,
  '/v1/completions': NATURAL_LENGTH + 5,
  '/v1/responses': NATURAL_LENGTH - 2,
  '/v1/messages': NATURAL_LENGTH - 2,
};

for (const [route, output] of Object.entries(OUTPUT_TOKENS)) {
  for (const mode of [[], ['--no-stream']]) {
    test(`${[route, ...mode].join(' ')}: counts equal the server's`, async () => {
      const { summary, rows } = await measure([
        '--url',
        server.url + route,
        ...load,
        '--output-tokens',
        output,
        ...mode,
      ]);

      assert.equal(summary.requests.succeeded, REQUESTS, JSON.stringify(summary.errors));
      const seen = rows.map((row) => [row.input_tokens, row.output_tokens, row.finish_reason]);
      assert.deepEqual(seen, Array(REQUESTS).fill([await promptTokens(route), output, 'length']));
      assert.equal(summary.latency_ms.ttft === null, mode.length > 0);
    });
  }
}

test('a reply that stops by itself is reported as short', async () => {
  const { summary } = await measure([
    '--url',
    `${server.url}/v1/messages`,
    ...load,
    '--output-tokens',
    64,
  ]);

  assert.equal(summary.tokens.output, REQUESTS * NATURAL_LENGTH);
  assert.ok(summary.verdict.findings.some(({ code }) => code === 'short-outputs'));
});

test('check names the server, its model and its context', async () => {
  const { server: facts } = await loadgenJson(['check', '--url', server.url, ...key]);
  assert.deepEqual(
    [facts.kind, facts.models[0].name, facts.context_limit],
    ['vllm', VLLM_MODEL, VLLM_CONTEXT],
  );
});

test("without preflight, vLLM's refusal of a long prompt is kept", async () => {
  const args = [
    '--url',
    server.url,
    ...key,
    '--model',
    VLLM_MODEL,
    '--input-tokens',
    2 * VLLM_CONTEXT,
  ];
  const { code, stdout } = await loadgen([
    ...args,
    '--requests',
    1,
    '--no-preflight',
    '--json',
    '--out',
    'long',
  ]);

  assert.equal(code, 1);
  const [{ kind, message }] = JSON.parse(stdout).errors;
  assert.equal(kind, 'http-400');
  assert.match(message, /maximum context length is 2048 tokens/);
});
