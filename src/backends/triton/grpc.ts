import type { Backend, ReplySink } from '../../core/backend.js';
import type { TritonModel } from '../../core/dialect.js';
import { userError } from '../../core/errors.js';
import { printable } from '../../io/text.js';
import type { BackendSettings } from '../settings.js';
import { MESSAGES, SERVICE } from './messages.js';
import { modelOf, modelsStream, type OutputReader, outputReaderOf } from './model.js';
import { type Scalar, tritonRequest } from './request.js';
import {
  type Contents,
  type InferResponse,
  StreamDecoder,
  type StreamResponse,
} from './stream-decoder.js';
import { firstElement, tensorBytes } from './tensor-bytes.js';

const HEADERS = { 'content-type': 'application/grpc' };

function toParameter(value: Scalar): Readonly<Record<string, Scalar>> {
  if (typeof value === 'boolean') return { flag: value };
  if (typeof value === 'string') return { text: value };
  return Number.isInteger(value) ? { whole: value } : { real: value };
}

/** Triton always sends raw tensors. Other KServe servers may send typed ones. */
function firstTyped({ texts, int32s, uint32s, int64s, uint64s }: Contents): unknown {
  return texts[0]?.toString() ?? Number(int32s[0] ?? uint32s[0] ?? int64s[0] ?? uint64s[0]);
}

function readResponse(response: InferResponse, outputs: OutputReader): void {
  let index = 0;
  for (const { name, datatype, contents } of response.outputs) {
    const raw = response.raw[index++];
    if (raw) outputs.read(name, firstElement(datatype, raw));
    else if (contents) outputs.read(name, firstTyped(contents));
  }
}

function readStreamed(
  { error, response }: StreamResponse,
  reply: ReplySink,
  outputs: OutputReader,
): void {
  if (error !== '') {
    reply.fail(error);
  } else if (response) {
    readResponse(response, outputs);
    if (!outputs.model.decoupled || response.parameters.triton_final_response?.flag) reply.end();
  }
}

function decodeUnary(frame: Buffer, reply: ReplySink, outputs: OutputReader): void {
  readResponse(MESSAGES.inferResponse.decode(frame) as unknown as InferResponse, outputs);
  reply.end();
}

/** Triton over gRPC, with one call per request. */
export function tritonGrpc(given: BackendSettings): Backend {
  if (given.route !== null) {
    throw userError('route-with-grpc', {
      problem: `--url ends in the HTTP route ${printable(given.route)}, which gRPC does not use.`,
      fix: 'Give the host and gRPC port alone, such as --url localhost:8001, or use --backend triton.',
    });
  }
  const settings = { ...given, stream: modelsStream(given) };

  // Triton refuses unary calls to a decoupled model, so that uses a stream even with --no-stream.
  const hasMetadata = settings.dialect.triton !== undefined;
  const isUnary = (model: TritonModel): boolean =>
    !settings.stream && !(hasMetadata && model.decoupled);
  const decoder = new StreamDecoder();

  return {
    framing: 'grpc',
    streams: settings.stream,
    marksEnd: true,
    encode(turn) {
      const model = modelOf(turn, settings);
      const { inputs, parameters } = tritonRequest(turn, model, settings);
      // Otherwise a stream whose last response has no outputs would have no end marker.
      const endMarker = isUnary(model) ? {} : { triton_enable_empty_final_response: true };
      const typed = Object.entries({ ...parameters, ...endMarker }).map(([name, value]) => [
        name,
        toParameter(value),
      ]);
      const request = {
        model: model.name,
        parameters: Object.fromEntries(typed),
        inputs,
        raw: inputs.map(tensorBytes),
      };
      return {
        path: `${SERVICE}/${isUnary(model) ? 'ModelInfer' : 'ModelStreamInfer'}`,
        headers: HEADERS,
        body: MESSAGES.inferRequest.encode(request).finish(),
      };
    },
    decode(frame, reply) {
      const outputs = outputReaderOf(reply, settings);
      if (isUnary(outputs.model)) decodeUnary(frame, reply, outputs);
      else readStreamed(decoder.decode(frame), reply, outputs);
    },
  };
}
