/** Measures a real Ollama server, over its native API and its compatible ones. */
import assert from 'node:assert/strict';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { after, test } from 'node:test';
import { followAdvice, loadgen, loadgenJson, measure, WORK } from './loadgen.js';
import { OLLAMA_MODEL, startOllama } from './ollama-server.js';

const CONTEXT = 256;
const OUTPUT = 16;
// Ollama has no `ignore_eos`, so the prompt must ask for a reply that reaches the output limit.
const PROMPT = 'Write a long story about a lighthouse keeper and her cat.';

const server = await startOllama({ OLLAMA_CONTEXT_LENGTH: String(CONTEXT) });
after(server.stop);

writeFileSync(join(WORK, 'prompts.jsonl'), `${JSON.stringify({ prompt: PROMPT })}\n`);
const load = ['--dataset', 'prompts.jsonl', '--output-tokens', OUTPUT, '--requests', 2];

/** Ollama's count of the prompt, asked for without loadgen. */
async function promptTokens() {
  const messages = [{ role: 'user', content: PROMPT }];
  const body = { model: OLLAMA_MODEL, messages, stream: false, options: { num_predict: 1 } };
  const response = await fetch(`${server.url}/api/chat`, {
    method: 'POST',
    body: JSON.stringify(body),
  });
  return (await response.json()).prompt_eval_count;
}

const ROUTES = [
  '/api/chat',
  '/api/generate',
  '/v1/chat/completions',
  '/v1/completions',
  '/v1/responses',
  '/v1/messages',
];

for (const route of ROUTES) {
  for (const mode of [[], ['--no-stream']]) {
    test(`${[route, ...mode].join(' ')}: counts equal the server's`, async () => {
      const { summary, rows } = await measure(['--url', server.url + route, ...load, ...mode]);

      assert.equal(summary.requests.succeeded, 2, JSON.stringify(summary.errors));
      const counts = rows.map((row) => [row.input_tokens, row.output_tokens]);
      assert.deepEqual(counts, Array(2).fill([await promptTokens(), OUTPUT]));
      assert.equal(summary.tokens.output_source, 'server');
      assert.equal(summary.latency_ms.ttft === null, mode.length > 0);
      assert.equal(summary.latency_ms.tpot?.count, mode.length > 0 ? undefined : 2);
    });
  }
}

test('check finds the context that the model was loaded with, and that prompts are cut to it', async () => {
  const args = ['check', '--url', server.url, '--model', OLLAMA_MODEL, ...load];
  const { server: facts, replicas, findings } = await loadgenJson(args);

  assert.equal(facts.kind, 'ollama');
  assert.equal(facts.context_limit, CONTEXT);
  assert.equal(replicas[0].truncates_prompts.value, true);
  assert.equal(replicas[0].keeps_output_limit.value, true);
  assert.equal(replicas[0].buffered.value, false);
  assert.ok(!findings.some(({ code }) => code === 'model-not-listed'));
});

test('prompts that Ollama would silently truncate are refused', async () => {
  const { code, stderr } = await loadgen(['--url', server.url, '--input-tokens', 400]);
  assert.notEqual(code, 0);
  assert.match(stderr, /cannot fit the context of 256 tokens/);
});

test('a misspelt model is corrected', async () => {
  const { code, stderr } = await loadgen(['--url', `${server.url}/api/chat`, '--model', 'smolm2']);
  assert.equal(code, 1);
  assert.match(stderr, /Try --model smollm2:latest/);
});

test('a wrong back end leads to a command that works', async () => {
  const { code, stderr } = await loadgen(['--url', server.url, '--backend', 'sglang', ...load]);
  assert.equal(code, 1, stderr);
  assert.equal((await followAdvice(stderr)).requests.succeeded, 2);
});
