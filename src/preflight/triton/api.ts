import { asList, asObject, asText } from '../../backends/frame.js';
import type { TensorSpec } from '../../core/dialect.js';
import { type JsonObject, tryParseJson } from '../../core/json.js';
import type { Prober, SideReply } from '../../core/probe.js';

/** A reply, with its content in the shape of Triton's JSON whichever protocol brought it. */
export interface TritonReply {
  readonly reply: SideReply;
  /** Null when the request failed. */
  readonly value: JsonObject | null;
}

/** Triton's read-only calls. */
export interface TritonApi {
  /** `{ ready }` */
  readiness(): Promise<TritonReply>;
  /** `{ models: [{ name, state, reason }] }` */
  index(): Promise<TritonReply>;
  /** `{ inputs, outputs }` */
  metadata(model: string): Promise<TritonReply>;
  /** `{ input, model_transaction_policy }` */
  config(model: string): Promise<TritonReply>;
}

const GRPC_PREFIX_BYTES = 5;

export function tensorSpecs(tensors: unknown): TensorSpec[] {
  return asList(tensors)
    .map(asObject)
    .map(({ name, datatype, shape }) => ({
      name: asText(name),
      datatype: asText(datatype),
      shape: asList(shape).map(Number),
    }));
}

/** `version` is the part of a route such as `/versions/2`, or empty. */
export function httpApi(prober: Prober, timeoutMs: number, version: string): TritonApi {
  const ask = async (route: string, body?: string): Promise<TritonReply> => {
    const reply = await prober.fetch({ route, method: body ? 'POST' : 'GET', body, timeoutMs });
    const value = reply.failure === null ? tryParseJson(reply.bytes.toString()) : undefined;
    if (value === undefined) return { reply, value: null };
    return { reply, value: Array.isArray(value) ? { models: value } : asObject(value) };
  };
  const modelRoute = (model: string): string => `/v2/models/${encodeURIComponent(model)}${version}`;

  return {
    async readiness() {
      // Triton says "not ready" with 400, and KServe's own servers with 503.
      const { reply } = await ask('/v2/health/ready');
      const isAnswer = reply.status === 200 || reply.status === 400 || reply.status === 503;
      return { reply, value: isAnswer ? { ready: reply.status === 200 } : null };
    },
    index: () => ask('/v2/repository/index', '{}'),
    metadata: (model) => ask(modelRoute(model)),
    config: (model) => ask(`${modelRoute(model)}/config`),
  };
}

export async function grpcApi(prober: Prober, timeoutMs: number): Promise<TritonApi> {
  const { MESSAGES, SERVICE } = await import('../../backends/triton/messages.js');

  const ask = async (
    method: string,
    message: keyof typeof MESSAGES,
    name = '',
  ): Promise<TritonReply> => {
    const body = name === '' ? new Uint8Array() : MESSAGES.modelName.encode({ name }).finish();
    const reply = await prober.fetch({
      route: `${SERVICE}/${method}`,
      grpc: true,
      body,
      timeoutMs,
    });
    if (reply.failure !== null) return { reply, value: null };
    try {
      const type = MESSAGES[message];
      const decoded = type.decode(reply.bytes.subarray(GRPC_PREFIX_BYTES));
      return { reply, value: type.toObject(decoded, { longs: Number }) };
    } catch {
      return { reply, value: null };
    }
  };

  return {
    readiness: () => ask('ServerReady', 'readiness'),
    index: () => ask('RepositoryIndex', 'index'),
    metadata: (model) => ask('ModelMetadata', 'metadata', model),
    async config(model) {
      const { reply, value } = await ask('ModelConfig', 'configResponse', model);
      return { reply, value: value && asObject(value.config) };
    },
  };
}
