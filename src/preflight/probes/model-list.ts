import { asCount, asObject } from '../../backends/frame.js';
import { isJsonObject, type JsonObject } from '../../core/json.js';
import type { Endpoint } from '../../core/plan.js';
import type { SideReply } from '../../core/probe.js';
import type { ServedModel } from '../../core/server-facts.js';
import type { ResponseHeaders } from '../../core/transport.js';
import { type Replica, replyJson, sideTimeoutMs } from '../replica.js';

export const SIMULATOR_KIND = 'loadgen-sim';

/** One replica's model list. */
export interface Listing {
  /** Null when it gave no list. */
  readonly models: readonly ServedModel[] | null;
  readonly kind: string | null;
  /** The reply, which explains a missing list. Null for a Triton server that answered. */
  readonly reply: SideReply | null;
}

const KIND_BY_OWNER = new Map([
  ['vllm', 'vllm'],
  ['sglang', 'sglang'],
  ['llamacpp', 'llama.cpp'],
  ['tensorrt_llm', 'tensorrt-llm'],
  ['library', 'ollama'],
  ['openai', 'openai'],
  ['Triton Inference Server', 'triton'],
]);

/** Where vLLM and SGLang, Anthropic, and several hosted services give the context limit. */
const LIMIT_FIELDS = ['max_model_len', 'max_input_tokens', 'context_length', 'context_window'];

export function tokenCount(value: unknown): number | null {
  return asCount(value) || null;
}

export function kindInHeaders(headers: ResponseHeaders): string | null {
  const { server } = headers;
  return server === SIMULATOR_KIND || server === 'llama.cpp' ? server : null;
}

function listEntries(body: unknown): JsonObject[] | null {
  const list = isJsonObject(body) ? body.data : body;
  if (!Array.isArray(list)) return null;
  return list
    .filter(isJsonObject)
    .filter((entry) => typeof entry.id === 'string' && entry.id !== '');
}

function listedLimit(entry: JsonObject): number | null {
  const slotLimit = asObject(entry.meta).n_ctx;
  const limits = [...LIMIT_FIELDS.map((field) => entry[field]), slotLimit].map(tokenCount);
  return limits.find((limit) => limit !== null) ?? null;
}

function parentOf(entry: JsonObject, names: ReadonlySet<unknown>): string | null {
  const { id, parent, root, features } = entry;
  if (typeof parent === 'string' && parent !== '' && parent !== id) return parent;
  // An adapter may have its base as `root`. So does an alias of the base, but that has a limit.
  if (root !== id && names.has(root) && listedLimit(entry) === null) return String(root);
  // KubeAI, which lists features, names an adapter `<model>_<adapter>`.
  const [prefix] = String(id).split('_');
  return Array.isArray(features) && prefix !== id && names.has(prefix) ? String(prefix) : null;
}

/** The models in an OpenAI-style list, or null when the body is something else. */
export function readModelList(body: unknown): ServedModel[] | null {
  const entries = listEntries(body);
  if (entries === null) return null;

  const byName = new Map(entries.map((entry) => [entry.id, entry]));
  const names = new Set(byName.keys());
  return [...byName.values()].map((entry) => {
    const parent = parentOf(entry, names);
    const contextLimit = listedLimit(entry) ?? listedLimit(byName.get(parent) ?? {});
    return { name: String(entry.id), parent, contextLimit };
  });
}

function kindInList(body: unknown): string | null {
  for (const entry of listEntries(body) ?? []) {
    if (Array.isArray(entry.features)) return 'kubeai';
    const kind = KIND_BY_OWNER.get(String(entry.owned_by));
    if (kind) return kind;
  }
  return null;
}

export function readListing(reply: SideReply): Listing {
  const body = replyJson(reply);
  const kind = kindInHeaders(reply.headers) ?? kindInList(body);
  return { models: readModelList(body), kind, reply };
}

/** A service whose routes have no `/v1` prefix has none on its model list either. */
function listRoute({ route }: Endpoint): string {
  const isBare = /^\/(chat\/completions|completions|responses|embeddings)$/.test(route ?? '');
  return isBare ? '/models' : '/v1/models';
}

export async function fetchListing(replica: Replica): Promise<Listing> {
  const { plan, prober, endpoint } = replica;
  const timeoutMs = sideTimeoutMs(plan);
  const listing = readListing(await prober.fetch({ route: listRoute(endpoint), timeoutMs }));
  if (listing.kind !== 'kubeai' || plan.target.backend !== 'openai-embeddings') return listing;

  // KubeAI lists only the models that generate text, unless it is asked for others.
  const route = `${listRoute(endpoint)}?feature=TextEmbedding`;
  return readListing(await prober.fetch({ route, timeoutMs }));
}

/** The listed model that a name selects. Ollama adds a tag, and SGLang takes `base:adapter`. */
export function findListed(models: readonly ServedModel[], name: string): ServedModel | undefined {
  return (
    models.find((model) => model.name === name) ??
    models.find((model) => model.name === `${name}:latest`) ??
    models.find((model) => `${model.parent}:${model.name}` === name)
  );
}

/** Every model that any replica lists, once. */
export function allListed(listings: readonly Listing[]): ServedModel[] {
  const models = listings.flatMap((listing) => listing.models ?? []);
  return [...new Map(models.map((model) => [model.name, model])).values()];
}
