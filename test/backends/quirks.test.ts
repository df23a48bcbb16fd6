import fc from 'fast-check';
import { expect, test } from 'vitest';
import { CumulativeText } from '../../src/backends/frame.js';
import { makePlan } from '../../src/options/make-plan.js';
import { DONE, event } from '../support/mock-server.js';
import { encoded, replay } from './probe.js';

test('cumulative text gives back the output once, wherever tokens cut its characters', () => {
  const text = fc
    .string({ unit: 'grapheme', minLength: 1 })
    .filter((value) => !value.includes('\ufffd'));
  const sameOutput = (prompt, output) => {
    const growing = new CumulativeText(prompt);
    const bytes = Buffer.from(output);
    const pieces = [...bytes.keys()].map((at) =>
      growing.next(prompt + bytes.toString('utf8', 0, at + 1)),
    );
    return pieces.join('') === output;
  };
  fc.assert(fc.property(text, text, sameOutput), { seed: 4 });
});

test('vllm-generate reads a reply whose text is a string without the prompt', async () => {
  const result = await replay(['{"text":"hello"}'], { backend: 'vllm-generate' });
  expect(result).toMatchObject({ failure: null, text: 'hello' });
});

test('SGLang: a repeated piece is new text, but repeated cumulative text is an empty token', async () => {
  const step = (text, ids, count) =>
    event({ text, output_ids: ids, meta_info: { completion_tokens: count } });
  const pieces = [step(' a', [5], 1), step(' a', [5], 2), step(' a', [5], 3), DONE];
  const cumulative = [step(' a', [5], 1), step(' a', [5, 6], 2), step(' aé', [5, 6, 7], 3), DONE];

  expect(await replay(pieces, { backend: 'sglang' })).toMatchObject({ text: ' a a a', events: 3 });
  expect(await replay(cumulative, { backend: 'sglang' })).toMatchObject({ text: ' aé', events: 3 });
});

test("SGLang: an abort fails with the server's reason", async () => {
  const aborted = event({
    text: 'a',
    meta_info: { finish_reason: { type: 'abort', message: 'queue full' } },
  });
  expect((await replay([aborted, DONE], { backend: 'sglang' })).failure.message).toBe('queue full');
});

test('Anthropic: the prompt is the sum of its parts, and thinking is timed', async () => {
  const parts = { input_tokens: 2, cache_read_input_tokens: 30, cache_creation_input_tokens: 400 };
  const events = [
    { type: 'message_start', message: { usage: { ...parts, output_tokens: 1 } } },
    { type: 'content_block_delta', delta: { type: 'thinking_delta', thinking: 'hm' } },
    { type: 'content_block_delta', delta: { type: 'signature_delta', signature: 'abc' } },
    {
      type: 'message_delta',
      delta: { stop_reason: 'end_turn' },
      usage: { input_tokens: 2, output_tokens: 5 },
    },
  ];
  const result = await replay(events.map(event), {
    backend: 'anthropic',
    secrets: { options: { apiKey: 'CANARY' } },
  });

  expect(result).toMatchObject({
    inputTokens: 432,
    cachedTokens: 30,
    outputTokens: 5,
    events: 1,
    finishReason: 'stop',
  });
  expect(result.request.headers).toMatchObject({
    'x-api-key': 'CANARY',
    'anthropic-version': '2023-06-01',
  });
});

test('Anthropic sends system messages separately, and Responses takes a conversation as a list', async () => {
  const messages = ['system', 'user', 'assistant', 'user'].map((role) => ({ role, content: role }));
  const turn = { messages };

  expect((await encoded({ backend: 'anthropic', turn })).json).toMatchObject({
    system: 'system',
    messages: messages.slice(1),
  });
  expect((await encoded({ backend: 'openai-responses', turn })).json.input).toEqual(
    // llama.cpp refuses an assistant's message without its type.
    messages.with(2, { type: 'message', ...messages[2] }),
  );
});

test('Responses: [DONE] without a last event is a cut stream', async () => {
  const pieces = [event({ type: 'response.output_text.delta', delta: 'a' }), DONE];
  expect((await replay(pieces, { backend: 'openai-responses' })).failure.kind).toBe('truncated');
});

test('TGI: a URL that ends in /generate is read as unstreamed', async () => {
  const result = await replay(['{"generated_text":"hi"}'], { backend: 'tgi', route: '/generate' });
  expect(result).toMatchObject({ failure: null, text: 'hi', firstUs: null });
});

test('MII sends a list of prompts, and nested extra fields join those of SGLang', async () => {
  const turn = { prompt: 'p' };
  const extraBody = { sampling_params: { temperature: 0 } };

  expect((await encoded({ backend: 'mii', turn })).json).toEqual({
    prompts: ['p'],
    max_new_tokens: 3,
    ignore_eos: true,
  });
  expect((await encoded({ backend: 'sglang', extraBody })).json.sampling_params).toEqual({
    max_new_tokens: 3,
    ignore_eos: true,
    temperature: 0,
  });
});

test('MII: reads JSON that was encoded twice', async () => {
  const twice = JSON.stringify(JSON.stringify([{ generated_text: 'hi', generated_length: 1 }]));
  expect(await replay([twice], { backend: 'mii' })).toMatchObject({ text: 'hi', outputTokens: 1 });
});

test("Ollama's cached count is part of its prompt count", async () => {
  const last = { response: 'a', done: true, prompt_eval_count: 12, prompt_eval_cached_count: 5 };
  const result = await replay([`${JSON.stringify(last)}\n`], { backend: 'ollama' });
  expect(result).toMatchObject({ inputTokens: 12, cachedTokens: 5 });
});

test('--ignore-eos is sent on Responses, and named in a warning where no field can carry it', async () => {
  const { json } = await encoded({ backend: 'openai-responses', ignoreEos: true });
  expect(json.ignore_eos).toBe(true);

  const warnings = [];
  const notifier = { note() {}, status() {}, warn: ({ code }) => warnings.push(code) };
  for (const backend of ['openai-responses', 'anthropic']) {
    await makePlan({ url: '127.0.0.1', backend, ignoreEos: true }, {}, notifier);
  }
  expect(warnings).toEqual(['ignore-eos-not-sent']);
});

test('SGLang: unstreamed choices come as a list, and their counts add up', async () => {
  const choice = (text) => ({ text, meta_info: { completion_tokens: 3 } });
  const body = JSON.stringify([choice('a'), choice('b')]);
  const result = await replay([body], { backend: 'sglang', stream: false });
  expect(result).toMatchObject({ failure: null, choices: 2, outputTokens: 6 });
});
