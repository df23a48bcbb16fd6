import { asCount, asObject } from '../../backends/frame.js';
import { loadBackend } from '../../backends/load.js';
import { taskOf } from '../../core/batch.js';
import { isJsonObject, type JsonObject } from '../../core/json.js';
import type { Endpoint } from '../../core/plan.js';
import type { SideReply, SideRequest } from '../../core/probe.js';
import type { ServedModel } from '../../core/server-facts.js';
import type { ResponseHeaders } from '../../core/transport.js';
import { type Replica, replyJson, sideTimeoutMs } from '../replica.js';
import { probeTurn } from './probe-turn.js';

export const SIMULATOR_KIND = 'loadgen-sim';
const MAX_PAGES = 100;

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

/** Where vLLM, SGLang and several hosted services give the context limit. */
const LIMIT_FIELDS = ['max_model_len', 'context_length', 'context_window'];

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
    // Anthropic and LiteLLM list a limit that the output does not count towards.
    const inputLimit = tokenCount(entry.max_input_tokens ?? byName.get(parent)?.max_input_tokens);
    return { name: String(entry.id), parent, contextLimit, ...(inputLimit && { inputLimit }) };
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

/** Anthropic wants its version header and its own key header on every route. */
async function listAccess({ plan, secrets }: Replica): Promise<Partial<SideRequest>> {
  if (plan.target.backend !== 'anthropic') return {};
  const backend = await loadBackend(plan.target, secrets);
  return { backend, headers: backend.encode(probeTurn('', '', 1)).headers };
}

/** The id after which Anthropic's list goes on, or null on its last page. */
function nextPage(reply: SideReply): string | null {
  const { has_more: hasMore, last_id: lastId } = asObject(replyJson(reply));
  return hasMore === true && typeof lastId === 'string' ? lastId : null;
}

/** Reads every page. Part of a list counts as none, since it would show served models as missing. */
async function fetchPages(replica: Replica, route: string): Promise<Listing> {
  const request = { ...(await listAccess(replica)), timeoutMs: sideTimeoutMs(replica.plan) };
  const first = await replica.prober.fetch({ ...request, route });
  const pages = [readListing(first)];

  for (let after = nextPage(first); after !== null; ) {
    const query = new URLSearchParams({ after_id: after });
    const reply = await replica.prober.fetch({ ...request, route: `${route}?${query}` });
    const page = readListing(reply);
    if (page.models === null || pages.push(page) > MAX_PAGES) return { ...page, models: null };
    after = nextPage(reply);
  }
  const [listing] = pages as [Listing];
  return pages.length === 1 ? listing : { ...listing, models: allListed(pages) };
}

export async function fetchListing(replica: Replica): Promise<Listing> {
  const { plan, endpoint } = replica;
  const listing = await fetchPages(replica, listRoute(endpoint));
  const task = taskOf(plan.target);
  if (listing.kind !== 'kubeai' || task === undefined) return listing;

  // KubeAI lists only the models that generate text, unless it is asked for others.
  const feature = task === 'rerank' ? 'Reranking' : 'TextEmbedding';
  return fetchPages(replica, `${listRoute(endpoint)}?feature=${feature}`);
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
