import { describe, expect, test } from 'vitest';
import { fetchTritonListing } from '../../src/preflight/triton/api.js';
import { readTritonTensors } from '../../src/preflight/triton/model.js';
import { proberOf, targetOf } from '../backends/probe.js';
import { mockServer, sendJson } from '../support/mock-server.js';
import { mockTriton, TENSORRT_MODEL, VLLM_MODEL } from '../support/triton.js';

function mockTritonHttp({ models, ready = true }) {
  return mockServer(({ url }, response) => {
    if (url === '/v2/health/ready') return response.writeHead(ready ? 200 : 400).end();
    if (url === '/v2/repository/index') {
      const rows = Object.keys(models).flatMap((name) =>
        ['1', '2'].map((version) => ({ name, version, state: 'READY' })),
      );
      return sendJson(response, 200, [...rows, { name: 'unloaded' }]);
    }
    const [, , , name, rest] = url.split('/');
    if (!models[name])
      return sendJson(response, 400, {
        error: `Request for unknown model: '${name}' is not found`,
      });

    const { inputs, outputs, required, decoupled } = models[name];
    const input = inputs.map((spec) => ({
      name: spec.name,
      optional: !required.includes(spec.name),
    }));
    const config = { input, model_transaction_policy: { decoupled } };
    return sendJson(response, 200, rest === 'config' ? config : { inputs, outputs });
  });
}

function replicaOf(url, fields) {
  const target = targetOf(url, fields);
  return { plan: { target, notes: [], load: { timeoutMs: 20_000 } }, prober: proberOf(target) };
}

function readTensors(url, fields) {
  const replica = replicaOf(url, fields);
  return readTritonTensors(replica.plan, replica);
}

const spec = (name, datatype) => ({ name, datatype, shape: [1] });

describe.each([
  ['triton', mockTritonHttp],
  ['triton-grpc', mockTriton],
])('%s', (backend, start) => {
  const readModel = async (model, fields = {}) =>
    readTensors((await start({ models: { m: model } })).url, { backend, ...fields });

  test.each([true, false])('lists the models when ready is %s', async (ready) => {
    const { url } = await start({ models: { a: VLLM_MODEL, b: VLLM_MODEL }, ready });
    const status = await fetchTritonListing(replicaOf(url, { backend }));
    expect(status).toMatchObject({
      kind: 'triton',
      reply: null,
      ready,
      models: [{ name: 'a' }, { name: 'b' }],
    });
  });

  test('finds no Triton in another server', async () => {
    const { url } = await mockServer((_request, response) => sendJson(response, 404, {}));
    expect((await fetchTritonListing(replicaOf(url, { backend }))).kind).toBeNull();
  });

  test('saves the tensors in the dialect', async () => {
    const { target, notes } = await readModel(TENSORRT_MODEL);
    const { inputs } = TENSORRT_MODEL;

    expect(target.dialect.triton).toEqual([
      { name: 'm', decoupled: true, inputs, textInput: 'text_input', textOutput: 'text_output' },
    ]);
    expect(notes).toEqual([]);
  });

  test('takes the only text tensors of a custom model, and says what it lacks', async () => {
    const model = {
      decoupled: false,
      inputs: [spec('PROMPT', 'BYTES')],
      required: ['PROMPT'],
      outputs: [spec('OUT', 'BYTES')],
    };
    const { target, notes } = await readModel(model);

    expect(target.dialect.triton).toMatchObject([
      { decoupled: false, textInput: 'PROMPT', textOutput: 'OUT' },
    ]);
    expect(notes).toEqual([
      expect.stringContaining('cannot stream'),
      expect.stringContaining('output limit'),
    ]);
  });

  test('refuses an unknown model, and one that takes no text', async () => {
    const tokenModel = { ...VLLM_MODEL, inputs: [spec('input_ids', 'INT32')] };

    await expect(readModel(VLLM_MODEL, { models: [{ name: 'x' }] })).rejects.toThrow(
      'no model "x"',
    );
    await expect(readModel(tokenModel)).rejects.toThrow('Its inputs are: input_ids (INT32)');
  });

  test('asks for a required input that it cannot fill', async () => {
    const model = { ...TENSORRT_MODEL, required: ['text_input', 'temperature'] };

    await expect(readModel(model)).rejects.toThrow('needs the input "temperature" (FP32)');
    expect(
      (await readModel(model, { extraBody: { temperature: 1 } })).target.dialect.triton,
    ).toHaveLength(1);
  });

  test('refuses a value of the wrong type', async () => {
    await expect(readModel(TENSORRT_MODEL, { extraBody: { temperature: 'hot' } })).rejects.toThrow(
      'does not fit its type, FP32',
    );
  });
});

test('a route must agree with --model, and /infer with the model', async () => {
  const { url } = await mockTritonHttp({ models: { m: VLLM_MODEL } });
  const readModel = (route) => readTensors(url + route, { backend: 'triton' });

  await expect(readModel('/v2/models/other/generate')).rejects.toThrow('--model names "m"');
  await expect(readModel('/v2/models/m/infer')).rejects.toThrow('is decoupled');
});

test('says so when a gateway hides the metadata', async () => {
  const { url } = await mockServer((_request, response) => sendJson(response, 403, {}));
  const { target, notes } = await readTensors(url, { backend: 'triton' });

  expect(target.dialect.triton).toBeUndefined();
  expect(notes).toEqual([expect.stringContaining('gave no metadata')]);
});
