import http2 from 'node:http2';
import { setTimeout as delay } from 'node:timers/promises';
import { onTestFinished } from 'vitest';
import {
  grpcFrame,
  inferResponse,
  readFrame,
  readInferRequest,
  streamed,
  streamedError,
} from './triton-schema.js';

const tensors = (types, shape) =>
  Object.entries(types).map(([name, datatype]) => ({ name, datatype, shape }));

const SWITCHES = {
  stream: 'BOOL',
  exclude_input_in_output: 'BOOL',
  return_num_input_tokens: 'BOOL',
  return_num_output_tokens: 'BOOL',
};

/** Models with the tensors of Triton's vLLM back end, and of TensorRT-LLM's ensemble. */
export const VLLM_MODEL = {
  decoupled: true,
  inputs: tensors(
    {
      text_input: 'BYTES',
      sampling_parameters: 'BYTES',
      return_finish_reason: 'BOOL',
      ...SWITCHES,
    },
    [1],
  ),
  required: ['text_input'],
  outputs: tensors({ text_output: 'BYTES', finish_reason: 'BYTES' }, [-1]),
};
export const TENSORRT_MODEL = {
  decoupled: true,
  inputs: tensors(
    {
      text_input: 'BYTES',
      max_tokens: 'INT32',
      min_tokens: 'INT32',
      temperature: 'FP32',
      ...SWITCHES,
    },
    [-1, 1],
  ),
  required: ['text_input', 'max_tokens'],
  outputs: tensors({ text_output: 'BYTES' }, [-1, -1]),
};

/** Writes `frames` and then the status. A frame may be `[ms to wait first, bytes]`. */
export async function sendFrames(stream, frames, status = 0, message = '') {
  stream.respond({ ':status': 200, 'content-type': 'application/grpc' }, { waitForTrailers: true });
  stream.on('wantTrailers', () =>
    stream.sendTrailers({ 'grpc-status': status, 'grpc-message': encodeURIComponent(message) }),
  );
  for (const frame of frames) {
    if (Array.isArray(frame)) await delay(frame[0], null, { ref: false });
    if (stream.closed) return;
    stream.write(Array.isArray(frame) ? frame[1] : frame);
  }
  stream.end();
}

/** Fails a call at once, with its status in the response headers. */
export function refuseCall(stream, status, message) {
  const ending = { 'grpc-status': status, 'grpc-message': encodeURIComponent(message) };
  stream.respond(
    { ':status': 200, 'content-type': 'application/grpc', ...ending },
    { endStream: true },
  );
}

/** Answers as a model would: with as many tokens as were asked for, and their counts. */
export function generate({ method, inputs }, stream, { ttftMs = 0, itlMs = 0 } = {}) {
  const length =
    inputs.max_tokens ?? JSON.parse(inputs.sampling_parameters ?? '{}').max_tokens ?? 16;
  const outputs = (tokens, isLast) => ({
    text_output: ' word'.repeat(tokens),
    ...(inputs.return_finish_reason && { finish_reason: isLast ? 'length' : 'None' }),
    ...(inputs.return_num_input_tokens && {
      num_input_tokens: inputs.text_input.trim().split(/\s+/).length,
    }),
    ...(inputs.return_num_output_tokens && { num_output_tokens: tokens }),
  });
  if (!inputs.stream) {
    const whole = outputs(length, true);
    const frame =
      method === 'ModelInfer' ? grpcFrame('Response', inferResponse(whole)) : streamed(whole, true);
    return sendFrames(stream, [[ttftMs + itlMs * (length - 1), frame]]);
  }
  const frames = Array.from({ length }, (_, index) => {
    const waitMs = index === 0 ? ttftMs : itlMs;
    const frame = streamed(outputs(1, index === length - 1));
    return waitMs > 0 ? [waitMs, frame] : frame;
  });
  return sendFrames(stream, [...frames, streamed({}, true)]);
}

const unknownModel = (name) => `Request for unknown model: '${name}' is not found`;

function describe(method, bytes, stream, { models, ready }) {
  const answer = (type, value) => sendFrames(stream, [grpcFrame(type, value)]);
  if (method === 'ServerReady') return answer('Ready', { ready });
  if (method === 'RepositoryIndex') {
    return answer('Rows', {
      models: Object.keys(models).map((name) => ({ name, state: 'READY' })),
    });
  }
  if (method !== 'ModelMetadata' && method !== 'ModelConfig') return refuseCall(stream, 12, '');

  const { name } = readFrame('Named', bytes);
  if (!models[name]) return refuseCall(stream, 5, unknownModel(name));
  const { inputs, outputs, required, decoupled } = models[name];
  if (method === 'ModelMetadata') return answer('Metadata', { name, inputs, outputs });
  const input = inputs.map((tensor) => ({
    name: tensor.name,
    optional: !required.includes(tensor.name),
  }));
  return answer('Configured', { config: { name, input, policy: { decoupled } } });
}

/** What Triton itself would refuse, before the model sees the request. */
function refusal({ method, model: name, inputs }, model) {
  if (!model) return unknownModel(name);
  if (method === 'ModelInfer' && model.decoupled) {
    return "ModelInfer RPC doesn't support models with decoupled transaction policy";
  }
  const stray = Object.keys(inputs).find(
    (given) => !model.inputs.some((input) => input.name === given),
  );
  if (stray) return `unexpected inference input '${stray}' for model '${name}'`;
  const missing = model.required.find((needed) => !(needed in inputs));
  return missing ? `Missing required input(s) ['${missing}']` : null;
}

/**
 * A stand-in for Triton's gRPC port on loopback, closed when the test ends. `requests` keeps each
 * inference as `{ method, model, inputs, shapes, parameters, headers }`. `handle(request, stream)`
 * answers it; by default, `generate` does.
 */
export async function mockTriton({
  models = { my_model: VLLM_MODEL },
  ready = true,
  maxStreams = 2 ** 31 - 1,
  tls = null,
  ttftMs = 0,
  itlMs = 0,
  handle = (request, stream) => generate(request, stream, { ttftMs, itlMs }),
} = {}) {
  const mock = { url: '', port: 0, requests: [], open: 0, peak: 0, sessions: [] };
  const options = { settings: { maxConcurrentStreams: maxStreams }, ...tls };
  const server = tls ? http2.createSecureServer(options) : http2.createServer(options);
  server.on('session', (session) => mock.sessions.push(session));

  const answer = (bytes, stream, headers) => {
    const method = headers[':path'].split('/inference.GRPCInferenceService/')[1];
    if (!method?.endsWith('Infer')) return describe(method, bytes, stream, { models, ready });

    const request = { method, headers, ...readInferRequest(bytes) };
    mock.requests.push(request);
    mock.peak = Math.max(mock.peak, ++mock.open);
    stream.on('close', () => mock.open--);
    const words = refusal(request, models[request.model]);
    if (words === null) return handle(request, stream);
    return method === 'ModelInfer'
      ? refuseCall(stream, 3, words)
      : sendFrames(stream, [streamedError(words)]);
  };
  server.on('stream', (stream, headers) => {
    const pieces = [];
    stream.on('error', () => {}).on('data', (piece) => pieces.push(piece));
    stream.on('end', () => stream.closed || answer(Buffer.concat(pieces), stream, headers));
  });

  await new Promise((resolve) => server.listen(0, '127.0.0.1', resolve));
  onTestFinished(() => {
    for (const session of mock.sessions) session.destroy();
    server.close();
  });
  mock.port = server.address().port;
  mock.url = `${tls ? 'https' : 'http'}://127.0.0.1:${mock.port}`;
  return mock;
}
