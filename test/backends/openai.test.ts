import { describe, expect, test } from 'vitest';
import {
  DONE,
  delta,
  event,
  mockServer,
  sendStream,
  token,
  usage,
} from '../support/mock-server.js';
import { encoded, PROMPT, probe, replay } from './probe.js';

describe('decoding', () => {
  test.each([{ content: null }, { content: '' }, {}, { tool_calls: [] }, { reasoning: null }])(
    'a role chunk with %j is no token',
    async (fields) => {
      const steps = [delta({ role: 'assistant', ...fields }), [30, token('a')], token('b'), DONE];
      const mock = await mockServer((_request, response) => sendStream(response, steps));
      const result = await probe(mock.url);

      expect(result).toMatchObject({ text: 'ab', events: 2, outputTokens: null });
      expect(result.firstUs - result.sentUs).toBeGreaterThan(29_000);
    },
  );

  test.each([
    ['reasoning', { reasoning: 'x' }],
    ['reasoning under its older name', { reasoning_content: 'x' }],
    ['reasoning under both names', { reasoning: 'x', reasoning_content: 'x' }],
    ['tool arguments', { tool_calls: [{ index: 0, function: { arguments: 'x' } }] }],
    ["a tool's name", { tool_calls: [{ function: { name: 'x', arguments: '' } }] }],
    ['a refusal', { content: null, refusal: 'x' }],
    ['content in parts', { content: [{ type: 'text', text: 'x' }] }],
  ])('%s is one token event', async (_name, fields) => {
    const result = await replay([delta(fields), usage(31), DONE]);
    expect(result).toMatchObject({ failure: null, text: 'x', events: 1, outputTokens: 31 });
  });

  test('keeps the last real usage, in whichever chunk it comes', async () => {
    const counted = (text, counts) => event({ choices: [{ text }], usage: counts });
    const cached = { prompt_tokens_details: { cached_tokens: 4 } };
    const result = await replay([
      counted('a', { prompt_tokens: 9, completion_tokens: 1, ...cached }),
      counted('b', { completion_tokens: 2 }),
      counted('', null),
      counted('', { prompt_tokens: 0, completion_tokens: 0 }),
      DONE,
    ]);
    expect(result).toMatchObject({ inputTokens: 9, outputTokens: 2, cachedTokens: 4 });
  });

  test('takes a finish reason, or [DONE], alone as the end', async () => {
    const last = event({ choices: [{ delta: { content: 'a' }, finish_reason: 'stop' }] });
    expect(await replay([last])).toMatchObject({ failure: null, finishReason: 'stop' });
    expect(await replay([token('a'), 'data:[DONE] \n\n'])).toMatchObject({ failure: null });
  });

  test.each(['abort', 'error'])('finish_reason %s is a failure', async (reason) => {
    const last = event({ choices: [{ delta: {}, finish_reason: reason }] });
    const { failure } = await replay([token('a'), last, DONE]);
    expect(failure).toEqual({ kind: 'stream-error', message: expect.stringContaining(reason) });
  });

  test.each([
    'data: {"error":"boom"}\n\n',
    'event: error\ndata: {"message":"boom"}\n\n',
    'event: error\ndata: boom\n\n',
    'error: {"code":500,"message":"boom"}\n\n',
    'data: {"detail":"boom"}\n\n',
  ])('keeps the words of %j', async (error) => {
    const { failure } = await replay([token('a'), error, DONE]);
    expect(failure).toEqual({ kind: 'stream-error', message: 'boom' });
  });

  test('skips keep-alives and a null error, but not broken JSON', async () => {
    const noise = [
      'event: ping\ndata: 12:00:01\n\n',
      'data:\n\n',
      event({ choices: [], error: null }),
    ];
    expect(await replay([...noise, token('a'), DONE])).toMatchObject({ failure: null, events: 1 });
    expect((await replay([token('a'), 'data: {"cho\n\n', DONE])).failure.kind).toBe('bad-frame');
  });

  test('reads a whole reply from a server that ignores "stream"', async () => {
    const result = await replay(['{"choices":[{"message":{"content":"hi"}}]}']);
    expect(result).toMatchObject({ failure: null, text: 'hi', firstUs: null });
  });
});

describe('encoding', () => {
  const messages = [{ role: 'user', content: PROMPT }];

  test('follows the dialect, and leaves out an empty model', async () => {
    const dialect = {
      maxTokensField: 'max_completion_tokens',
      ignoreEos: false,
      streamUsage: false,
    };
    const { json } = await encoded({ dialect, turn: { model: '' } });
    expect(json).toEqual({ messages, max_completion_tokens: 3, stream: true });
  });

  test('--ignore-eos overrides the dialect', async () => {
    expect((await encoded({ ignoreEos: false })).json).not.toHaveProperty('ignore_eos');
  });

  test("merges the request's fields, the extra body and its secrets over the body", async () => {
    const { json } = await encoded({
      turn: { body: { temperature: 1, top_p: 0.5 } },
      extraBody: {
        temperature: 0,
        ignore_eos: null,
        stream_options: { more: true },
        schema: { default: null },
      },
      secrets: { body: { api_key: 'k' } },
    });
    expect(json).toEqual({
      model: 'm',
      messages,
      max_tokens: 3,
      stream: true,
      stream_options: { include_usage: true, more: true },
      temperature: 0,
      top_p: 0.5,
      schema: { default: null },
      api_key: 'k',
    });
  });

  test.each([
    ['max_tokens', 'max_completion_tokens'],
    ['max_completion_tokens', 'max_tokens'],
  ])('sends one limit when the user sets %s', async (theirs, ours) => {
    const { json } = await encoded({
      dialect: { maxTokensField: ours },
      extraBody: { [theirs]: 9 },
    });
    expect(json[theirs]).toBe(9);
    expect(json).not.toHaveProperty(ours);
  });

  test('an extra body that turns streaming off drops stream_options too', async () => {
    const { json } = await encoded({ extraBody: { stream: false } });
    expect(json).toEqual({ model: 'm', messages, max_tokens: 3, stream: false, ignore_eos: true });
  });
});

describe('embeddings', () => {
  const embed = (value) => replay([JSON.stringify(value)], { backend: 'openai-embeddings' });

  test.each([[[0.1, 0.2]], ['zczMPQ==']])(
    'succeed with the vector %j and no text',
    async (embedding) => {
      const result = await embed({ data: [{ embedding }], usage: { prompt_tokens: 7 } });

      expect(result).toMatchObject({
        failure: null,
        inputTokens: 7,
        outputTokens: null,
        firstUs: null,
      });
      expect(result.request).toMatchObject({
        url: '/v1/embeddings',
        body: { model: 'm', input: PROMPT },
      });
    },
  );

  test.each([{ data: [] }, { data: [{ embedding: [] }] }, { error: 'boom' }])(
    'fail on %j',
    async (value) => {
      expect((await embed(value)).outcome).toBe('failed');
    },
  );
});
