import { expect, test } from 'vitest';
import { nowUs } from '../../src/core/clock.js';
import { INSTANT, startSim } from '../support/sim.js';
import { ask, post, STREAMED, stream, user } from './client.js';
import { words } from './virtual-time.js';

test('gives the same reply streamed or not, on both routes, under any prefix', async () => {
  const sim = await startSim();
  const routes = [
    ['/openai/v1/chat/completions?api-version=1', { messages: [user(' one two\nthree ')] }, 6],
    ['/v1/completions', { prompt: 'one two three' }, 3],
  ];
  for (const [path, body, input] of routes) {
    const streamed = await stream(sim, body, { path });
    const whole = await ask(sim, body, { path });

    expect(streamed).toMatchObject({ isDone: true, reason: 'length', usage: whole.usage });
    expect(whole.usage).toMatchObject({ prompt_tokens: input, completion_tokens: 8 });
    expect(streamed.pieces).toHaveLength(8);
    expect(new Set(streamed.pieces).size).toBeGreaterThan(4);
    expect(streamed.pieces.join('')).toBe(
      whole.choices[0].text ?? whole.choices[0].message.content,
    );
  }
  expect((await stream(sim, { stream_options: undefined })).usage).toBeUndefined();
});

test("lists its models and rejects bad requests with vLLM's messages", async () => {
  const sim = await startSim(['--model', 'base', '--adapter', 'math', '--context', 100]);
  const listing = await fetch(`${sim.url}/v1/models`);
  expect((await listing.json()).data).toMatchObject([
    { id: 'base', parent: null, max_model_len: 100 },
    { id: 'math', parent: 'base' },
  ]);

  const cases = [
    [{ model: 'other' }, 404, 'The model `other` does not exist.'],
    [{ max_tokens: 97 }, 400, 'maximum context length is 100 tokens. However, you requested 101'],
    [{ max_tokens: 0 }, 400, 'max_tokens'],
    [{ messages: [7] }, 400, 'messages'],
    [{ stream_options: {} }, 400, 'stream_options'],
  ];
  for (const [body, status, message] of cases) {
    const response = await post(sim, body);
    expect([response.status, response.headers.get('server')]).toEqual([status, 'loadgen-sim']);
    expect((await response.json()).error.message).toContain(message);
  }
  expect((await fetch(`${sim.url}/generate`)).status).toBe(404);
  expect((await ask(sim, { model: 'math', max_tokens: 96 })).usage.total_tokens).toBe(100);
});

test.each([[[]], [INSTANT]])('caches a turn and its reply, for one model (%j)', async (args) => {
  const sim = await startSim([...args, '--adapter', 'math']);
  const opening = user(words(29));
  const first = await ask(sim, { messages: [opening], max_tokens: 32 });
  const messages = [opening, first.choices[0].message, user('go on')];

  expect((await ask(sim, { messages })).usage).toMatchObject({
    prompt_tokens: 70,
    prompt_tokens_details: { cached_tokens: 64 },
  });
  await ask(sim, { messages, model: 'math' });
  await ask(sim, {}, { path: '/reset_prefix_cache' });
  await ask(sim, { messages });
  expect(await sim.stats()).toMatchObject({
    input_tokens: 242,
    cached_tokens: 64,
    output_tokens: 56,
  });

  const metrics = await (await fetch(`${sim.url}/metrics`)).text();
  const labels = 'engine="0",model_name="sim-model"';
  expect(metrics).toContain(`vllm:prefix_cache_hits_total{${labels}} 64\n`);
  expect(metrics).toContain(`vllm:generation_tokens_total{${labels}} 56\n`);
  expect(metrics).toContain(`vllm:time_to_first_token_seconds_bucket{${labels},le="+Inf"} 4\n`);
});

test.each([
  ['round-robin', [3, 4]],
  ['least-load', [1, 6]],
  ['prefix-hash', [7]],
])('%s routes one long request and six short ones as %j', async (router, counts) => {
  const sim = await startSim(['--itl', '1h', '--replicas', 2, '--router', router]);
  const long = await post(sim, STREAMED);
  for (let sent = 0; sent < 6; sent++) await ask(sim, { max_tokens: 1 });
  expect(Object.values((await sim.stats()).by_replica).sort()).toEqual(counts);
  await long.body.cancel();
});

test('a client that disconnects frees its slot', async () => {
  const sim = await startSim(['--itl', '1h', '--slots', 1]);
  const leaving = await post(sim, STREAMED);
  const queued = await post(sim, { ...STREAMED, max_tokens: 1 });
  await leaving.body.cancel();

  expect(await queued.text()).toContain('[DONE]');
  expect(await sim.stats()).toMatchObject({ completed: 1, cancelled: 1, open: 0, peak_open: 2 });
});

test('logs when each request arrived and was written, up to a bound', async () => {
  const sim = await startSim(['--ttft', '30ms', '--itl', '5ms']);
  await stream(sim, {});
  expect(await sim.requests()).toEqual([]);

  await fetch(`${sim.url}/sim/record`, { method: 'POST', body: '{"limit": 1}' });
  const beforeUs = nowUs();
  await stream(sim, {}, { headers: { 'x-request-id': 'first' } });
  const afterUs = nowUs();
  await stream(sim, {});

  const log = await (await fetch(`${sim.url}/sim/requests`)).json();
  expect(log).toMatchObject({ dropped: 1, requests: [{ id: 'first', tokens: 8 }] });
  const [row] = log.requests;
  expect(row.arrival_us).toBeGreaterThan(beforeUs);
  expect(row.first_token_us - row.arrival_us).toBeGreaterThanOrEqual(30_000);
  expect(row.last_token_us - row.arrival_us).toBeGreaterThanOrEqual(65_000);
  expect(row.last_token_us).toBeLessThan(afterUs);
});

test('its digest ignores the order of bodies, and its gaps agree with its log', async () => {
  const sim = await startSim(INSTANT);
  await sim.record();
  const statsOf = async (texts) => {
    await sim.reset();
    for (const text of texts) await ask(sim, { messages: [user(text)] });
    return sim.stats();
  };

  const { body_digest } = await statsOf('abb');
  expect((await statsOf('a')).body_digest).not.toBe(body_digest);
  const stats = await statsOf('bab');
  expect(stats).toMatchObject({ requests: 3, body_digest });

  const [first, second, third] = (await sim.requests()).map((row) => row.arrival_us / 1000);
  const meanMs = (third - first) / 2;
  expect(stats.gap_mean_ms).toBeCloseTo(meanMs);
  expect(stats.gap_cv).toBeCloseTo((Math.abs(second - first - meanMs) * Math.SQRT2) / meanMs);
});

test('counts tools, calls and results, and rejects the ones that vLLM rejects', async () => {
  const sim = await startSim();
  const history = (args, id) => [
    user('one'),
    {
      role: 'assistant',
      content: null,
      tool_calls: [{ function: { name: 'f', arguments: args } }],
    },
    { role: 'tool', tool_call_id: id, content: 'two' },
  ];
  const tools = [{ type: 'function', function: { name: 'f' } }];

  // Two tokens around each of four parts, one to start the reply, and 2 + 1 + 3 + 1 words.
  const { usage } = await ask(sim, { tools, messages: history('{"a":1}', 'x') });
  expect(usage.prompt_tokens).toBe(16);
  for (const body of [
    { tools: [{}] },
    { messages: history('{', 'x') },
    { messages: history('{}') },
  ]) {
    expect((await post(sim, body)).status).toBe(400);
  }
});
