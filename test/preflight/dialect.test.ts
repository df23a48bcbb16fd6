import { expect, test } from 'vitest';
import { DEFAULT_DIALECT } from '../../src/core/dialect.js';
import { mockServer } from '../support/mock-server.js';
import { failure, preflight } from './harness.js';
import { answer, chatServer } from './servers.js';

const refusing =
  (field, message = `Unrecognized request argument supplied: ${field}`) =>
  (body) =>
    field in body && message;

test('keeps the usual fields on a server that takes them, in two probes', async () => {
  const server = await chatServer();
  const { plan, notes, findings } = await preflight({ url: server.url, model: 'demo' });

  expect(plan.target.dialect).toEqual(DEFAULT_DIALECT);
  expect([notes, findings]).toEqual([[], []]);
  expect(server.requests.map(({ body }) => body.max_tokens).sort()).toEqual([1, 2]);
});

test.each([
  ['ignore_eos', { ignoreEos: false }],
  ['stream_options', { streamUsage: false }],
  ['max_tokens', { maxTokensField: 'max_completion_tokens' }],
])('falls back from %s alone, whether or not the refusal names it', async (field, change) => {
  for (const message of [undefined, 'Bad request']) {
    const server = await chatServer(refusing(field, message));
    const { plan, notes } = await preflight({ url: server.url, model: 'demo' });

    expect(plan.target.dialect).toEqual({ ...DEFAULT_DIALECT, ...change });
    expect(notes).toEqual([expect.stringContaining(field)]);
  }
});

test('follows one refusal after another', async () => {
  const newer = "'max_tokens' is not supported with this model. Use 'max_completion_tokens'.";
  const server = await chatServer(
    (body) => refusing('ignore_eos')(body) || refusing('max_tokens', newer)(body),
  );

  const { plan } = await preflight({ url: server.url });
  expect(plan.target.dialect).toEqual({
    maxTokensField: 'max_completion_tokens',
    ignoreEos: false,
    streamUsage: true,
  });
  expect(plan.server.templateTokens).toBe(9);
});

test('is not misled by a refusal that echoes the whole request', async () => {
  const server = await chatServer(
    (body) => body.ignore_eos && `ignore_eos is not permitted in ${Object.keys(body)}`,
  );
  const { plan } = await preflight({ url: server.url });
  expect(plan.target.dialect).toEqual({ ...DEFAULT_DIALECT, ignoreEos: false });
});

test('moves to max_completion_tokens when max_tokens is silently ignored', async () => {
  const handle = (request, response) =>
    answer(request, response, { tokens: request.body.max_completion_tokens ?? 40 });
  const server = await mockServer(handle, { models: ['demo'] });

  const { plan, findings } = await preflight({ url: server.url });
  expect(plan.target.dialect.maxTokensField).toBe('max_completion_tokens');
  expect(findings).toEqual([]);
});

test('warns when no field limits the output', async () => {
  const server = await chatServer(undefined, { tokens: 9 });
  const { plan, findings } = await preflight({ url: server.url });

  expect(plan.target.dialect).toEqual(DEFAULT_DIALECT);
  expect(findings).toEqual([
    { code: 'output-limit-ignored', message: expect.stringContaining('it sent 9') },
  ]);
});

test.each([
  [{ ignoreEos: true }, 'Leave out --ignore-eos'],
  [{ extraBody: '{"ignore_eos": true}' }, 'remove "ignore_eos" in --extra-body'],
])('never drops a field that the user set: %j', async (options, fix) => {
  const server = await chatServer(refusing('ignore_eos'));
  const error = await failure({ url: server.url, ...options });

  expect(error).toMatchObject({
    code: 'request-refused',
    exitCode: 1,
    fix: expect.stringContaining(fix),
  });
  expect(server.requests.every(({ body }) => body.ignore_eos === true)).toBe(true);
});

test("sends the user's output limit, and cancels the probe instead of waiting", async () => {
  const server = await chatServer(undefined, { tokens: 2, gapMs: 120_000 });
  const { findings } = await preflight({ url: server.url, extraBody: '{"max_tokens": 1000}' });

  expect(server.requests.map(({ body }) => body.max_tokens)).toEqual([1000]);
  expect(findings).toEqual([]);
});

test("asks for no less than the user's min_tokens", async () => {
  const server = await chatServer(
    (body) => body.max_tokens < body.min_tokens && 'min_tokens must be at most max_tokens',
  );
  const { plan } = await preflight({ url: server.url, extraBody: '{"min_tokens": 128}' });
  expect(plan.target.dialect).toEqual(DEFAULT_DIALECT);
});

test('sends every replica what the strictest one takes', async () => {
  const servers = [await chatServer(), await chatServer(refusing('ignore_eos'))];
  const { plan } = await preflight({ url: servers.map(({ url }) => url) });
  expect(plan.target.dialect.ignoreEos).toBe(false);
});

test('does not claim ignore_eos of a server that is known to ignore it', async () => {
  const { url } = await chatServer(undefined, { models: [{ id: 'demo', owned_by: 'library' }] });

  const { plan, notes } = await preflight({ url, model: 'demo' });
  expect([plan.target.dialect.ignoreEos, notes]).toEqual([
    false,
    [expect.stringContaining('ignore_eos')],
  ]);
  expect((await preflight({ url, model: 'demo', ignoreEos: true })).notes).toEqual([]);
});
