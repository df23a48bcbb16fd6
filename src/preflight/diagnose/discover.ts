/** Finds what a server does offer, when the route that was tried is not it. */
import { BACKEND_NAMES, splitRoute } from '../../backends/catalog.js';
import { isJsonObject, type JsonObject } from '../../core/json.js';
import type { SideReply } from '../../core/probe.js';
import type { ServedModel } from '../../core/server-facts.js';
import { readListing } from '../probes/model-list.js';
import { type Replica, replyJson, serverRoot } from '../replica.js';

const LOOK_TIMEOUT_MS = 1000;

/** One API that the server has. */
export interface Offer {
  /** What `--url` should end in. */
  readonly path: string;
  readonly backend: string;
  readonly models: readonly ServedModel[] | null;
  /** The URL that showed it. */
  readonly seenAt: string;
}

export interface Discovery {
  /** The likeliest first. */
  readonly offers: readonly Offer[];
  /** The POST routes in the server's own description of itself, from its root. */
  readonly postPaths: readonly string[];
}

/**
 * Servers that are known by one field of one route. Only these fixed routes are ever asked for, and
 * only by GET: guessing is unsafe, since DeepSpeed-MII shuts down on `GET /terminate`.
 */
const SIGNS = [
  { route: '/api/tags', field: 'models', backend: 'ollama' },
  { route: '/v2', field: 'extensions', backend: 'triton' },
  { route: '/info', field: 'max_total_tokens', backend: 'tgi' },
  { route: '/get_model_info', field: 'model_path', backend: 'sglang' },
] as const;

/** Where gateways are known to keep an OpenAI-style API. */
const GATEWAY_ROOTS = ['/openai', '/api'];

function replyObject(reply: SideReply): JsonObject {
  const body = replyJson(reply);
  return isJsonObject(body) ? body : {};
}

async function lookForList(replica: Replica, api: string): Promise<Offer[]> {
  const reply = await replica.get(`${api}/models`, LOOK_TIMEOUT_MS);
  const { models } = readListing(reply);
  if (models === null) return [];
  const path = api.endsWith('/v1') ? api.slice(0, -'/v1'.length) : `${api}/chat/completions`;
  return [{ path, backend: 'openai-chat', models, seenAt: reply.url }];
}

async function lookForSigns(replica: Replica, root: string): Promise<Offer[]> {
  const looks = SIGNS.map(async ({ route, field, backend }) => {
    const reply = await replica.get(root + route, LOOK_TIMEOUT_MS);
    return field in replyObject(reply)
      ? [{ path: root, backend, models: null, seenAt: reply.url }]
      : [];
  });
  return (await Promise.all(looks)).flat();
}

async function readDescription(replica: Replica, root: string): Promise<Discovery> {
  const reply = await replica.get(`${root}/openapi.json`, LOOK_TIMEOUT_MS);
  const { paths } = replyObject(reply);
  const postPaths = Object.entries(isJsonObject(paths) ? paths : {})
    .filter(([path, methods]) => path.startsWith('/') && isJsonObject(methods) && 'post' in methods)
    .map(([path]) => root + path);

  const offers = BACKEND_NAMES.flatMap((backend) =>
    postPaths
      .filter((path) => !path.includes('{') && splitRoute(path).backend === backend)
      .map((path) => ({ path, backend, models: null, seenAt: reply.url })),
  );
  return { offers, postPaths };
}

export async function discover(replica: Replica): Promise<Discovery> {
  const { base } = replica.endpoint;
  const roots = [...new Set([serverRoot(replica.endpoint), ''])];
  const apis = [...new Set([...[...roots, ...GATEWAY_ROOTS].map((root) => `${root}/v1`), base])];

  const [lists, signs, descriptions] = await Promise.all([
    Promise.all(apis.map((api) => lookForList(replica, api))),
    Promise.all(roots.map((root) => lookForSigns(replica, root))),
    Promise.all(roots.map((root) => readDescription(replica, root))),
  ]);
  return {
    offers: [
      ...lists.flat().slice(0, 1),
      ...descriptions.flatMap(({ offers }) => offers),
      ...signs.flat(),
    ],
    postPaths: descriptions.flatMap(({ postPaths }) => postPaths),
  };
}
