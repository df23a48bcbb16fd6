import type { Backend, ReplySink } from '../../core/backend.js';
import type { JsonObject } from '../../core/json.js';
import type { Turn } from '../../core/turn.js';
import { asList, asObject, asText, readEvent, unexpectedFrame } from '../frame.js';
import type { BackendSettings } from '../settings.js';
import { hasInput, modelOf, modelsStream, outputReaderOf } from './model.js';
import { tritonRequest } from './request.js';

/** The generate extension gives a one-element tensor as a scalar, and others as lists. */
const firstOf = (value: unknown): unknown => (Array.isArray(value) ? firstOf(value[0]) : value);

function generateBody(turn: Turn, settings: BackendSettings): JsonObject {
  const { inputs, parameters } = tritonRequest(turn, modelOf(turn, settings), settings);
  const tensors = inputs.map(({ name, data }) => [name, data.length === 1 ? data[0] : data]);

  // Without metadata the model may be TensorRT-LLM's, which needs this. vLLM's ignores it.
  const limit = settings.extraBody.max_tokens ?? turn.outputTokens;
  const fallback = settings.dialect.triton ? {} : { max_tokens: limit };
  return { ...fallback, ...Object.fromEntries(tensors), parameters };
}

function decodeGenerate(frame: Buffer, reply: ReplySink, settings: BackendSettings): void {
  const event = readEvent(frame, reply);
  if (event === null) return;
  const outputs = outputReaderOf(reply, settings);
  const { textOutput } = outputs.model;
  if (!(textOutput in event || 'model_name' in event)) {
    throw unexpectedFrame(`an object with "${textOutput}"`);
  }
  for (const name in event) outputs.read(name, firstOf(event[name]));
}

function decodeInfer(frame: Buffer, reply: ReplySink, settings: BackendSettings): void {
  const answer = readEvent(frame, reply);
  if (answer === null) return;
  if (!Array.isArray(answer.outputs)) throw unexpectedFrame('an object with "outputs"');
  const outputs = outputReaderOf(reply, settings);
  for (const { name, data } of asList(answer.outputs).map(asObject)) {
    outputs.read(asText(name), firstOf(data));
  }
}

/** Triton over HTTP: `generate_stream`, `generate` or KServe's `infer`. A route in --url wins. */
export function tritonHttp(given: BackendSettings): Backend {
  const verbInUrl = /\/(generate_stream|generate|infer)\/?$/.exec(given.route ?? '')?.[1];
  const verb = verbInUrl ?? (modelsStream(given) ? 'generate_stream' : 'generate');
  const isSse = verb === 'generate_stream';
  const settings = { ...given, stream: isSse && modelsStream(given) };
  const decode = verb === 'infer' ? decodeInfer : decodeGenerate;
  const models = settings.dialect.triton;

  return {
    framing: isSse ? 'sse' : 'json',
    streams: settings.stream,
    // The protocol has no end marker, but a finish reason serves as one if every model returns it.
    marksEnd: isSse && models?.every((model) => hasInput(model, 'return_finish_reason')) === true,
    encode(turn) {
      const model = modelOf(turn, settings);
      const body =
        verb === 'infer' ? tritonRequest(turn, model, settings) : generateBody(turn, settings);
      const path = `/v2/models/${encodeURIComponent(model.name)}/${verb}`;
      return { path, body: JSON.stringify(body) };
    },
    decode: (frame, reply) => decode(frame, reply, settings),
  };
}
