/** Measures a real llama.cpp server, and compares the results with the server's own counters. */
import assert from 'node:assert/strict';
import { after, test } from 'node:test';
import { startLlama } from './llama-server.js';
import { followAdvice, loadgen, loadgenJson, measure } from './loadgen.js';

const CONTEXT = 512;
const REQUESTS = 3;
const INPUT = 40;
const OUTPUT = 16;

const server = await startLlama(['--ctx-size', 2 * CONTEXT, '--parallel', 2, '--metrics']);
after(server.stop);

const lengths = ['--input-tokens', INPUT, '--output-tokens', OUTPUT];
const load = [...lengths, '--requests', REQUESTS, '--max-concurrency', 2];
const exact = [...load, '--tokenizer', server.tokenizer];

async function counters() {
  const text = await (await fetch(`${server.url}/metrics`)).text();
  const read = (name) => Number(new RegExp(`^llamacpp:${name} (.*)`, 'm').exec(text)[1]);
  return { input: read('prompt_tokens_total'), output: read('tokens_predicted_total') };
}

async function post(route, body) {
  const response = await fetch(server.url + route, { method: 'POST', body: JSON.stringify(body) });
  return response.json();
}

/** What the server's chat template adds to a message, by the server's own tokenizer. */
async function templateTokens() {
  const messages = [{ role: 'user', content: 'word' }];
  const { prompt } = await post('/apply-template', { messages });
  return (await post('/tokenize', { content: prompt })).tokens.length - 1;
}

for (const backend of ['openai-chat', 'openai-completions', 'openai-responses', 'anthropic']) {
  for (const mode of [[], ['--no-stream']]) {
    test(`${[backend, ...mode].join(' ')}: counts equal the server's, and prompts are exact`, async (t) => {
      const target = ['--url', server.url, '--backend', backend, ...mode];
      // Probes would add to the server's counters.
      const alone = ['--no-preflight', '--model', server.model];
      const before = await counters();
      const { summary, rows } = await measure([...target, ...exact, ...alone]);
      const now = await counters();

      const { tokens, requests, latency_ms } = summary;
      // The server's counter leaves out the tokens that it took from its cache.
      const ours = [tokens.input - tokens.cached, tokens.output];
      const theirs = [now.input - before.input, now.output - before.output];
      t.diagnostic(`computed input and output: loadgen ${ours}; llama.cpp ${theirs}`);
      assert.equal(requests.succeeded, REQUESTS, JSON.stringify(summary.errors));
      assert.deepEqual(ours, theirs);
      assert.deepEqual([tokens.input_source, tokens.output_source], ['server', 'server']);
      assert.equal(latency_ms.ttft === null, mode.length > 0);

      const added = backend === 'openai-completions' ? 0 : await templateTokens();
      assert.deepEqual(
        rows.map((row) => row.input_tokens),
        Array(REQUESTS).fill(INPUT + added),
      );
    });
  }

  test(`${backend}: passes preflight with no warning`, async () => {
    const args = ['--url', server.url, '--backend', backend, ...exact, '--requests', 1];
    const { code, stderr } = await loadgen(args);
    assert.equal(code, 0, stderr);
    assert.doesNotMatch(stderr, /warning:/);
  });
}

test('prompts of varied lengths are exact, and replies reach their limit', async () => {
  const target = ['--url', `${server.url}/v1/completions`, '--tokenizer', server.tokenizer];
  for (const input of [1, 7, 300]) {
    const { rows } = await measure([...target, ...load, '--input-tokens', input]);
    const counts = rows.map((row) => [row.input_tokens, row.output_tokens]);
    assert.deepEqual(counts, Array(REQUESTS).fill([input, OUTPUT]));
  }
});

test('without a tokenizer, prompts are within a tenth of their length', async (t) => {
  const { summary } = await measure(['--url', server.url, ...load]);
  const mean = summary.tokens.input / REQUESTS - (await templateTokens());
  t.diagnostic(`asked for ${INPUT} tokens, sent ${mean}`);
  assert.ok(Math.abs(mean - INPUT) <= INPUT / 10);
});

test('check describes the server', async () => {
  const { server: facts, replicas } = await loadgenJson(['check', '--url', server.url, ...exact]);
  assert.equal(facts.kind, 'llama.cpp');
  assert.equal(facts.context_limit, CONTEXT);
  assert.equal(facts.template_tokens, await templateTokens());

  const [replica] = replicas;
  const yes = ['streams', 'counts_tokens', 'keeps_output_limit', 'reaches_output_limit'];
  for (const name of yes) assert.equal(replica[name].value, true, name);
  for (const name of ['buffered', 'truncates_prompts'])
    assert.equal(replica[name].value, false, name);
});

test('a prompt that cannot fit is refused before any load', async () => {
  const { code, stderr } = await loadgen(['--url', server.url, '--input-tokens', 600]);
  assert.notEqual(code, 0);
  assert.match(stderr, /cannot fit the context of 512 tokens/);
});

test('a wrong path or back end leads to a command that works', async () => {
  for (const wrong of [
    ['--url', `${server.url}/openai`],
    ['--url', server.url, '--backend', 'tgi'],
  ]) {
    const { code, stderr } = await loadgen([...wrong, ...load]);
    assert.equal(code, 1, stderr);
    assert.equal((await followAdvice(stderr)).requests.succeeded, REQUESTS);
  }
});

test('--wait outlasts the start of an embeddings server, whose counts are exact', async () => {
  const flags = ['--embeddings', '--pooling', 'mean', '--ctx-size', CONTEXT];
  const embedder = await startLlama(flags, { readyRoute: null });
  try {
    const target = ['--url', `${embedder.url}/v1/embeddings`, '--wait', '3m'];
    const { summary } = await measure([...target, ...exact]);
    assert.equal(summary.requests.succeeded, REQUESTS);
    assert.equal(summary.tokens.input, REQUESTS * INPUT);
    assert.equal(summary.latency_ms.ttft, null);
  } finally {
    await embedder.stop();
  }
});
