import { expect, test } from 'vitest';
import { firstElement, tensorBytes } from '../../src/backends/triton/tensor-bytes.js';
import { event } from '../support/mock-server.js';
import { mockTriton, TENSORRT_MODEL, VLLM_MODEL } from '../support/triton.js';
import { encoded, probe, replay } from './probe.js';

const dialectOf = (inputs, decoupled = true) => ({
  triton: [{ name: 'm', decoupled, inputs, textInput: 'text_input', textOutput: 'text_output' }],
});
const inputsOf = (types, shape = [1]) =>
  Object.entries({ text_input: 'BYTES', ...types }).map(([name, datatype]) => ({
    name,
    datatype,
    shape,
  }));
const turn = { prompt: 'p' };

async function sentOverGrpc(model, fields) {
  const mock = await mockTriton({ models: { m: model } });
  const result = await probe(mock.url, {
    backend: 'triton-grpc',
    dialect: dialectOf(model.inputs),
    turn,
    ...fields,
  });
  expect(result.failure).toBeNull();
  return mock.requests[0];
}

test("TensorRT-LLM's ensemble gets batched tensors, and a minimum length in place of ignore_eos", async () => {
  const extraBody = { max_tokens: 5, temperature: 0.5, priority: 2, tag: 'a' };
  const { inputs, shapes, parameters } = await sentOverGrpc(TENSORRT_MODEL, { extraBody });

  expect(inputs).toMatchObject({
    text_input: 'p',
    max_tokens: 5,
    min_tokens: 5,
    temperature: 0.5,
    stream: true,
  });
  expect(shapes).toMatchObject({ text_input: [1, 1], max_tokens: [1, 1] });
  expect(parameters).toEqual({ priority: 2, tag: 'a', triton_enable_empty_final_response: true });
  expect((await sentOverGrpc(TENSORRT_MODEL, { ignoreEos: false })).inputs).not.toHaveProperty(
    'min_tokens',
  );
});

test.each([
  { temperature: 0, ignore_eos: null },
  { parameters: { temperature: 0, ignore_eos: null } },
  { sampling_parameters: '{"temperature":0,"ignore_eos":null}' },
])("vLLM's sampling parameters take the extra body %j", async (extraBody) => {
  const { inputs } = await sentOverGrpc(VLLM_MODEL, { extraBody });
  expect(JSON.parse(inputs.sampling_parameters)).toEqual({ max_tokens: 3, temperature: 0 });
});

test("TensorRT-LLM's LLM-API model has other names, and resends its text", async () => {
  const dialect = dialectOf(
    inputsOf({
      streaming: 'BOOL',
      sampling_param_max_tokens: 'INT32',
      sampling_param_top_k: 'INT32',
    }),
  );
  const pieces = ['a', 'ab'].map((text) => event({ text_output: text }));
  const result = await replay(pieces, {
    backend: 'triton',
    dialect,
    turn,
    ignoreEos: false,
    extraBody: { top_k: 1 },
  });

  expect(result).toMatchObject({ failure: null, text: 'ab', events: 2, outputTokens: null });
  expect(result.request.body).toEqual({
    text_input: 'p',
    streaming: true,
    sampling_param_max_tokens: 3,
    sampling_param_top_k: 1,
    parameters: {},
  });
});

test('a model that is not decoupled is asked for one answer, whose echo is dropped', async () => {
  const dialect = dialectOf(inputsOf({ stream: 'BOOL', max_tokens: 'INT32' }), false);
  const result = await replay(['{"text_output":["pa"]}'], { backend: 'triton', dialect, turn });

  expect(result).toMatchObject({ failure: null, text: 'a', firstUs: null });
  expect(result.request).toMatchObject({ url: '/v2/models/m/generate', body: { stream: false } });
});

test('infer gives each tensor its type and shape', async () => {
  const dialect = dialectOf(inputsOf({ stop_words: 'BYTES' }, [-1, -1]), false);
  const route = '/v2/models/m/versions/2/infer';
  const { json } = await encoded({
    backend: 'triton',
    route,
    dialect,
    turn,
    extraBody: { stop_words: ['a', 'b'] },
  });

  expect(json).toEqual({
    inputs: [
      { name: 'text_input', datatype: 'BYTES', shape: [1, 1], data: ['p'] },
      { name: 'stop_words', datatype: 'BYTES', shape: [1, 2], data: ['a', 'b'] },
    ],
    parameters: { max_tokens: 3, ignore_eos: true },
  });
});

test('without metadata, an HTTP request suits both vLLM and TensorRT-LLM', async () => {
  const { json } = await encoded({ backend: 'triton', turn, ignoreEos: false });
  expect(json).toMatchObject({
    text_input: 'p',
    max_tokens: 3,
    sampling_parameters: '{"max_tokens":3}',
  });
});

test.each([
  ['BYTES', ['hi', 'é'], '02000000686902000000c3a9'],
  ['BOOL', [1, 0], '0100'],
  ['INT32', [-2], 'feffffff'],
  ['UINT64', [258], '0201000000000000'],
  ['FP32', [0.5], '0000003f'],
])('a raw %s tensor', (datatype, data, hex) => {
  expect(tensorBytes({ datatype, data }).toString('hex')).toBe(hex);
  expect(firstElement(datatype, Buffer.from(hex, 'hex'))).toBe(data[0]);
});

test('gRPC refuses a URL with an HTTP route', async () => {
  await expect(encoded({ backend: 'triton-grpc', route: '/v2/models/m/infer' })).rejects.toThrow(
    'gRPC does not use',
  );
});
