import { once } from 'node:events';
import { createServer } from 'node:net';
import { expect, onTestFinished, test, vi } from 'vitest';
import { makePlan } from '../../src/options/make-plan.js';
import { explainConnection } from '../../src/preflight/diagnose/explain-connection.js';
import { DONE, mockServer, sendJson, sendStream, token } from '../support/mock-server.js';
import { jsonl, save } from '../workload/harness.js';
import { closedUrl, failure, preflight, prepare } from './harness.js';
import { answer, chatServer, refuse } from './servers.js';

const serverThat = (handle) => mockServer(handle, { models: ['demo'] });

test('names a closed port, and offers to wait', async () => {
  const url = await closedUrl();
  const error = await failure({ url });

  expect(error).toMatchObject({
    code: 'server-unreachable',
    exitCode: 1,
    problem: `Nothing is listening at ${url}.`,
  });
  expect(error.fix).toContain('--wait');
});

test('tells https from http', async () => {
  const { url } = await chatServer();
  const error = await failure({ url: url.replace('http', 'https') });
  expect(error).toMatchObject({ code: 'wrong-scheme', fix: `Try --url ${url}` });
});

test('suggests gRPC for a port that does not speak HTTP/1.1', async () => {
  const http2Settings = Buffer.from([0, 0, 0, 4, 0, 0, 0, 0, 0]);
  const server = createServer((socket) =>
    socket
      .on('error', () => {})
      .resume()
      .end(http2Settings),
  );
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void server.close());

  const error = await failure({ url: `127.0.0.1:${server.address().port}` });
  expect(error).toMatchObject({
    code: 'wrong-protocol',
    fix: expect.stringContaining('--backend triton-grpc'),
  });
});

test.each([
  ['dns', 'getaddrinfo ENOTFOUND', 'HTTPS_PROXY is set, but a proxy is used only with --proxy'],
  ['tls', 'self-signed certificate', '--ca-file'],
  [
    'tls',
    "Hostname/IP does not match certificate's altnames",
    'a name that the certificate covers',
  ],
  ['client-descriptors', 'EMFILE', 'ulimit -n'],
])('has a fix for %s: %s', async (kind, message, fix) => {
  vi.stubEnv('HTTPS_PROXY', await closedUrl());
  onTestFinished(() => void vi.unstubAllEnvs());
  const { target } = (await makePlan({ url: await closedUrl() })).plan;
  expect(explainConnection(target, target.endpoints[0], { kind, message }, 'GET /').fix).toContain(
    fix,
  );
});

test.each([
  [401, 'Incorrect API key', 'not-authorized', '--api-key'],
  [429, 'Slow down', 'server-overloaded', 'quota'],
  [503, 'Loading model', 'server-not-ready', '--wait'],
  [500, 'CUDA out of memory', 'request-refused', "server's log"],
  [400, 'The tokenizer has no chat template', 'request-refused', '--backend openai-completions'],
  [400, 'Streaming is not supported', 'request-refused', '--no-stream'],
])(
  "shows the URL, the server's message and a fix for %i %s",
  async (status, message, code, fix) => {
    const server = await serverThat((_, response) => refuse(response, status, message));
    expect(await failure({ url: server.url })).toMatchObject({
      code,
      exitCode: 1,
      evidence: `POST ${server.url}/v1/chat/completions answered ${status}: ${message}`,
      fix: expect.stringContaining(fix),
    });
  },
);

test('does not follow a redirect', async () => {
  const server = await serverThat((_, response) =>
    response.writeHead(307, { location: '/login' }).end(),
  );
  expect(await failure({ url: server.url })).toMatchObject({
    code: 'redirected',
    evidence: expect.stringContaining('/login'),
  });
});

test.each([
  ['empty-reply', [DONE]],
  ['reply-cut', [token('a')]],
])('fails with %s when every retry fails alike', async (code, steps) => {
  const server = await serverThat((_, response) => sendStream(response, steps));
  expect((await failure({ url: server.url })).code).toBe(code);
});

test('passes a server that fails now and then, and says so', async () => {
  const server = await serverThat((request, response) =>
    request.index < 2 ? refuse(response, 500, 'hiccup') : answer(request, response),
  );
  const { plan, statuses } = await preflight({ url: server.url });

  expect(statuses).toContainEqual(expect.stringContaining('hiccup'));
  expect(plan.server.tokensPerWord).toBe(1);
});

test('retries an empty two-token reply with a higher output limit', async () => {
  const server = await serverThat((request, response) =>
    answer(request, response, { tokens: request.body.max_tokens > 2 ? 5 : 0 }),
  );
  expect((await preflight({ url: server.url })).plan.server.templateTokens).toBe(9);
});

test('accepts a whole reply to a streamed request', async () => {
  const reply = { choices: [{ message: { content: 'a' }, finish_reason: 'length' }] };
  const server = await serverThat((_, response) => sendJson(response, 200, reply));
  expect((await preflight({ url: server.url })).findings).toEqual([]);
});

test('shows the exchange with -v, but no secret, even one that the server repeats', async () => {
  const server = await serverThat(({ headers, url }, response) =>
    refuse(response, 401, `Bad ${headers.authorization} ${headers['x-token']} ${url}`),
  );
  const statuses = [];
  const options = {
    url: `${server.url}?key=CANARY1`,
    apiKey: 'CANARY2',
    header: 'X-Token: CANARY3',
  };
  const error = await failure(options, { verbose: true, statuses });

  expect(statuses[0]).toMatch(
    /^> POST .*\n[\s\S]*> authorization: \[redacted\][\s\S]*"max_tokens"[\s\S]*< 401/,
  );
  expect(error.message + statuses.join()).not.toContain('CANARY');
});

test.each([
  [
    { tools: [{ name: 'f', parameters: { type: 'object', properties: { a: { type: 'dict' } } } }] },
    'JSON schema conversion failed: Unrecognized schema: {"type":"dict"}',
    'The tool "f" has "type": "dict"',
  ],
  [
    { image: 'https://example.invalid/a.png' },
    'demo is not a multimodal model',
    '--no-dataset-media',
  ],
])(
  "names the part of a dataset's row that the server refuses: %#",
  async (fields, message, fix) => {
    const { url } = await serverThat((request, response) =>
      /"tools"|image_url/.test(JSON.stringify(request.body))
        ? refuse(response, 400, message)
        : answer(request, response),
    );
    const row = { ...fields, messages: [{ role: 'user', content: 'Hello' }] };
    expect(await prepare({ url, dataset: save('a.jsonl', jsonl([row])) })).toMatchObject({
      code: 'request-refused',
      fix: expect.stringContaining(fix),
    });
  },
);
