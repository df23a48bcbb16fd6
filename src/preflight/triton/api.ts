/** Triton's health, repository and metadata calls, over HTTP or gRPC. */

import { asList, asObject, asText } from '../../backends/frame.js';
import { type JsonObject, tryParseJson } from '../../core/json.js';
import type { Prober, SideReply } from '../../core/probe.js';
import type { Listing } from '../probes/model-list.js';
import { type Replica, sideTimeoutMs } from '../replica.js';

/** A reply, with its content in the shape of Triton's JSON whichever protocol brought it. */
interface TritonReply {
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

/** `version` is the part of a route such as `/versions/2`, or empty. */
function httpApi(prober: Prober, timeoutMs: number, version: string): TritonApi {
  const ask = async (route: string, body?: string): Promise<TritonReply> => {
    const reply = await prober.fetch({ route, method: body ? 'POST' : 'GET', body, timeoutMs });
    const value = reply.failure === null ? tryParseJson(reply.bytes.toString()) : undefined;
    if (value === undefined) return { reply, value: null };
    return { reply, value: Array.isArray(value) ? { models: value } : asObject(value) };
  };
  const modelRoute = (model: string): string => `/v2/models/${encodeURIComponent(model)}${version}`;

  return {
    async readiness() {
      // When not ready, Triton returns 400 and KServe's own servers return 503.
      const { reply } = await ask('/v2/health/ready');
      const isAnswer = reply.status === 200 || reply.status === 400 || reply.status === 503;
      return { reply, value: isAnswer ? { ready: reply.status === 200 } : null };
    },
    index: () => ask('/v2/repository/index', '{}'),
    metadata: (model) => ask(modelRoute(model)),
    config: (model) => ask(`${modelRoute(model)}/config`),
  };
}

async function grpcApi(prober: Prober, timeoutMs: number): Promise<TritonApi> {
  const { MESSAGES, SERVICE } = await import('../../backends/triton/messages.js');

  type MessageName = keyof typeof MESSAGES;
  const ask = async (method: string, message: MessageName, name = ''): Promise<TritonReply> => {
    const body = name === '' ? new Uint8Array() : MESSAGES.modelName.encode({ name }).finish();
    const route = `${SERVICE}/${method}`;
    const reply = await prober.fetch({ route, grpc: true, body, timeoutMs });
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

export async function openApi({ plan, prober }: Replica): Promise<TritonApi> {
  const { target } = plan;
  const timeoutMs = sideTimeoutMs(plan);
  if (target.backend === 'triton-grpc') return grpcApi(prober, timeoutMs);
  const version = /\/versions\/[^/]+/.exec(target.endpoints[0]?.route ?? '')?.[0] ?? '';
  return httpApi(prober, timeoutMs, version);
}

/** Lists the ready models. `ready` is false while any other is not, even one the run does not use. */
export async function fetchTritonListing(replica: Replica): Promise<Listing & { ready: boolean }> {
  const api = await openApi(replica);
  const { reply, value } = await api.readiness();
  if (value === null) return { models: null, kind: null, reply, ready: false };

  // The index has a row for each version of a model.
  const index = (await api.index()).value;
  const rows = asList(index?.models).map(asObject);
  const names = new Set(rows.filter((row) => row.state === 'READY').map((row) => asText(row.name)));
  const models = [...names].map((name) => ({ name, parent: null, contextLimit: null }));
  return { models: index && models, kind: 'triton', reply: null, ready: value.ready === true };
}
