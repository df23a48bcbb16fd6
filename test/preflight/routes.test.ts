import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { parse } from 'yaml';
import { replySettings } from '../../src/preflight/diagnose/starter-template.js';
import { scratch } from '../support/cli.js';
import { sendJson } from '../support/mock-server.js';
import { failure, preflight } from './harness.js';
import { answer, routedServer } from './servers.js';

const LIST = { data: [{ id: 'demo' }] };
const gateway = () =>
  routedServer({ 'GET /openai/v1/models': LIST, 'POST /openai/v1/chat/completions': answer });

const missing =
  (...places) =>
  (_, response) =>
    sendJson(response, 422, {
      detail: places.map((loc) => ({ type: 'missing', loc, msg: 'Field required' })),
    });

test.each(['/openai', '/openai/', '/openai/v1', '/openai/v1/', '/openai/v1/chat/completions'])(
  'finds the list and the route under %s, and keeps the query',
  async (path) => {
    const server = await gateway();
    const { plan } = await preflight({ url: `${server.url}${path}?api-version=1` });

    expect(plan.target.models[0].name).toBe('demo');
    expect(new Set(server.requests.map(({ url }) => url))).toEqual(
      new Set(['/openai/v1/chat/completions?api-version=1']),
    );
  },
);

test('prints the whole command with the right base and model', async () => {
  const server = await gateway();
  const error = await failure({ url: server.url, model: 'dmeo', rate: 5 });

  expect(error.code).toBe('wrong-route');
  expect(error.evidence).toBe(`POST ${server.url}/v1/chat/completions answered 404: Not Found`);
  expect(error.fix).toContain(
    `loadgen --url ${server.url}/openai --backend openai-chat --model demo --rate 5`,
  );
});

test.each([
  [{ 'GET /v2': { name: 'triton', extensions: [] } }, {}, ' --backend triton'],
  [{ 'GET /info': { max_total_tokens: 9 } }, {}, ' --backend tgi'],
  [{ 'GET /api/tags': { models: [] } }, {}, ' --backend ollama'],
  [{ 'GET /v1/models': LIST }, { backend: 'vllm-generate' }, ' --backend openai-chat'],
  [{ 'GET /v1/models': LIST }, { backend: 'openai-responses' }, ' --backend openai-chat'],
  [{ 'GET /v1/models': LIST }, { backend: 'triton', model: 'demo' }, ' --backend openai-chat'],
  [
    { 'GET /v1/models': LIST, 'GET /openapi.json': { paths: { '/v1/completions': { post: {} } } } },
    {},
    '/v1/completions --backend openai-completions',
  ],
  [
    { 'GET /openapi.json': { paths: { '/predict': { post: {} }, '/health': { get: {} } } } },
    {},
    ' --endpoint /predict',
  ],
])('from %j with %j, advises%s', async (routes, options, advice) => {
  const server = await routedServer(routes);
  expect((await failure({ url: server.url, ...options })).fix).toContain(
    `loadgen --url ${server.url}${advice}`,
  );
});

test('requests only its fixed routes, and only by GET', async () => {
  const server = await routedServer({
    'GET /openapi.json': { paths: { '/terminate': { get: {}, post: {} } } },
  });
  await failure({ url: server.url });

  const looked = [
    '/v1/models',
    '/openai/v1/models',
    '/api/v1/models',
    '/models',
    '/api/tags',
    '/v2',
    '/info',
    '/get_model_info',
    '/openapi.json',
  ];
  expect(new Set(server.seen)).toEqual(
    new Set(['POST /v1/chat/completions', ...looked.map((route) => `GET ${route}`)]),
  );
});

test('turns a 422 into a sentence and a template', async () => {
  const places = [
    ['query', 'prompt'],
    ['body', 'options', 'max_length'],
    ['header', 'x-team'],
  ];
  const server = await routedServer({ 'POST /svc/generate': missing(...places) });
  const error = await failure({ url: `${server.url}/svc/generate`, backend: 'vllm-generate' });

  expect(error.problem).toContain(
    '"prompt" in the query string and "options.max_length" in the JSON body',
  );
  expect(parse(/yaml:\n([\s\S]*)\nThen/.exec(error.fix)[1])).toEqual({
    method: 'POST',
    path: '/generate',
    query: { prompt: '{{prompt}}' },
    headers: { 'x-team': 'FILL IN' },
    body: { options: { max_length: '{{max_tokens}}' } },
    framing: 'json',
    text: 'text',
  });
});

test('offers a flag, and no template, when only a setting is missing', async () => {
  const server = await routedServer({ 'POST /v1/embeddings': missing(['body', 'input_type']) });
  const error = await failure({ url: `${server.url}/v1/embeddings`, model: 'demo' });
  expect(error.fix).toBe(`Add --extra-body '{"input_type":"FILL IN"}'`);
});

test('says where the text is when a template looks in the wrong place', async () => {
  const backend = join(scratch(), 'service.yaml');
  writeFileSync(backend, "path: /ask\nbody: { q: '{{prompt}}' }\ntext: text\n");
  const server = await routedServer({
    'POST /ask': { id: 'a-long-identifier', outputs: [{ answer: 'Yes' }] },
  });

  expect((await failure({ url: server.url, backend })).fix).toContain('text: outputs.0.answer');
});

test.each([
  [
    'data: {"token":{"text":"a"}}\n\ndata: [DONE]\n\n',
    '',
    ['framing: sse', 'text: token.text', "done: '[DONE]'"],
  ],
  ['{"out":"a"}\n{"out":"b"}\n', '', ['framing: ndjson', 'text: out']],
  ['plain words', 'text/plain', ['framing: text']],
  ['<html></html>', 'text/html', null],
])('drafts how to read %j', (body, type, lines) => {
  expect(replySettings(body, type)).toEqual(lines);
});
