import fc from 'fast-check';
import { expect, test } from 'vitest';
import { readModelList } from '../../src/preflight/probes/model-list.js';
import { mockServer } from '../support/mock-server.js';
import { startSim } from '../support/sim.js';
import { mockTriton } from '../support/triton.js';
import { choose, closedUrl, failure, preflight } from './harness.js';
import { answer, chatServer, refuse, routedServer } from './servers.js';

const names = (plan) => plan.target.models.map(({ name }) => name);

function strictServer(served) {
  const handle = (request, response) =>
    served.includes(request.body.model)
      ? answer(request, response)
      : refuse(response, 404, `The model \`${request.body.model}\` does not exist.`);
  return mockServer(handle, { models: served });
}

test.each([
  ['a parent', [{ id: 'tuned', parent: 'base' }, { id: 'base' }]],
  [
    'a root',
    [
      { id: 'tuned', root: 'base' },
      { id: 'base', root: 'base' },
    ],
  ],
  [
    'an underscore',
    [
      { id: 'base_tuned', features: [] },
      { id: 'base', features: [] },
    ],
  ],
])('takes the only base model, where adapters are marked by %s', async (_, models) => {
  const server = await chatServer(undefined, { models });
  const { plan, notes } = await preflight({ url: server.url });

  expect(names(plan)).toEqual(['base']);
  expect(plan.server.models[0].parent).toBe('base');
  expect(notes).toEqual([expect.stringContaining('base')]);
});

test('lists several base models and sends nothing, with or without preflight', async () => {
  const server = await strictServer(['small', 'large']);
  const refusal = { code: 'model-not-chosen', exitCode: 2, evidence: 'It lists: small, large' };

  expect(await failure({ url: server.url })).toMatchObject(refusal);
  await expect(choose({ url: server.url })).rejects.toMatchObject(refusal);
  expect(server.requests).toEqual([]);
});

test('without preflight, picks the model by a GET alone, and leaves a dead server to the run', async () => {
  const server = await strictServer(['demo']);
  expect(names(await choose({ url: server.url }))).toEqual(['demo']);
  expect(server.requests).toEqual([]);
  expect(names(await choose({ url: await closedUrl() }))).toEqual([]);
});

test('corrects every wrong name of a mix at once', async () => {
  const server = await strictServer(['alpha-base', 'alpha-math', 'alpha-squad']);
  const error = await failure({
    url: server.url,
    model: ['alpha-base', 'alpha-maths', 'alpha-sqad'],
  });

  expect(error).toMatchObject({ code: 'model-not-served', exitCode: 1 });
  expect(error.fix).toBe(
    'Try --model alpha-math in place of alpha-maths\nTry --model alpha-squad in place of alpha-sqad',
  );
});

test('probes every model on every replica, and names the one that lacks a model', async () => {
  const [full, other, partial] = await Promise.all(
    [['a', 'b'], ['a', 'b'], ['a']].map(strictServer),
  );

  await preflight({ url: [full.url, other.url], model: ['a', 'b'] });
  expect(other.requests.map(({ body }) => body.model).sort()).toEqual(['a', 'b']);

  const error = await failure({ url: [full.url, partial.url], model: ['a', 'b'] });
  expect(error.evidence).toContain(`POST ${partial.url}/v1/chat/completions answered 404`);
});

test('only warns of a name that works but is not listed', async () => {
  const server = await chatServer();
  const { plan, findings } = await preflight({ url: server.url, model: 'alias' });

  expect(names(plan)).toEqual(['alias']);
  expect(findings.map(({ code }) => code)).toEqual(['model-not-listed']);
});

test("warns that SGLang needs an adapter's base, and takes the name that it advises", async () => {
  const models = [
    { id: 'base', owned_by: 'sglang' },
    { id: 'tuned', parent: 'base' },
  ];
  const { url } = await chatServer(undefined, { models });

  expect((await preflight({ url, model: 'tuned' })).findings[0].message).toContain(
    '--model base:tuned',
  );
  expect((await preflight({ url, model: 'base:tuned' })).findings).toEqual([]);
});

test('without a list, goes on with no name, unless the server asks for one', async () => {
  const easy = await routedServer({ 'POST /v1/chat/completions': answer });
  expect(names((await preflight({ url: easy.url })).plan)).toEqual([]);

  const strict = await routedServer({
    'POST /v1/chat/completions': (_, response) =>
      refuse(response, 400, 'you must provide a model parameter'),
  });
  expect(await failure({ url: strict.url })).toMatchObject({
    code: 'model-not-chosen',
    exitCode: 2,
  });
});

test('marks a simulator that was started by hand', async () => {
  const { plan } = await preflight({ url: (await startSim(['--context', 4096])).url });
  expect(plan.target.simulated).toBe(true);
  expect(plan.server).toMatchObject({ kind: 'loadgen-sim', contextLimit: 4096, tokensPerWord: 1 });
});

test("escapes a server's model names for the terminal and the shell", async () => {
  const server = await strictServer(["demo\u001b[2J'; echo $HOME"]);
  const error = await failure({ url: server.url, model: 'demo' });

  expect(error.message).not.toContain('\u001b');
  expect(error.fix).toBe(`Try --model 'demo'\\''; echo $HOME'`);
});

test('reads each listed name and context limit, and skips entries without a name', () => {
  const validLimit = fc.integer({ min: 1 }).map((limit) => [limit, limit]);
  const invalidLimit = fc.constantFrom(0, -1, 1.5, '4096', null, {}).map((limit) => [limit, null]);
  const model = fc.record({
    name: fc.string({ minLength: 1 }),
    field: fc.constantFrom('max_model_len', 'context_length', 'context_window'),
    limit: fc.oneof(validLimit, invalidLimit),
  });
  const models = fc.uniqueArray(model, { selector: ({ name }) => name });
  const nameless = fc.array(fc.constantFrom(null, 'demo', [], {}, { id: '' }, { id: 7 }));

  const property = fc.property(models, nameless, (served, skipped) => {
    const entries = served.map(({ name, field, limit }) => ({ id: name, [field]: limit[0] }));
    const data = [...skipped, ...entries];
    const expected = served.map(({ name, limit }) => ({
      name,
      parent: null,
      contextLimit: limit[1],
    }));

    expect(readModelList({ data })).toEqual(expected);
    expect(readModelList(data)).toEqual(expected);
  });
  fc.assert(property, { seed: 1 });
});

test('reads any JSON as a list of named models, or as null if it holds no list', () => {
  const entry = fc.record({
    id: fc.jsonValue(),
    parent: fc.jsonValue(),
    root: fc.jsonValue(),
    max_model_len: fc.jsonValue(),
  });
  const body = fc.oneof(fc.jsonValue(), fc.record({ data: fc.array(entry) }));

  const property = fc.property(body, (value) => {
    const models = readModelList(value);
    expect(models !== null).toBe(Array.isArray(value) || Array.isArray(value?.data));
    for (const { name, contextLimit } of models ?? []) {
      expect(name).not.toBe('');
      expect(contextLimit === null || contextLimit > 0).toBe(true);
    }
  });
  fc.assert(property, { seed: 1 });
});

test("takes Triton's only model with its tensors, and corrects a wrong name", async () => {
  const options = { url: (await mockTriton()).url, backend: 'triton-grpc' };
  const { plan, statuses } = await preflight(options, { verbose: true });

  expect([plan.server.kind, names(plan)]).toEqual(['triton', ['my_model']]);
  expect(plan.target.dialect.triton[0].textInput).toBe('text_input');
  expect(statuses[0]).toContain('> (protobuf)');
  expect((await failure({ ...options, model: 'my-model' })).fix).toBe('Try --model my_model');
});
