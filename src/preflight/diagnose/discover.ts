/** Detects which APIs a server has, after a probe went to the wrong route. */

import { BACKEND_NAMES, splitRoute } from '../../backends/catalog.js';
import { asObject } from '../../backends/frame.js';
import type { ServedModel } from '../../core/server-facts.js';
import { readListing } from '../probes/model-list.js';
import { type Replica, replyJson, serverRoot } from '../replica.js';

const DISCOVERY_TIMEOUT_MS = 1000;

export interface DetectedApi {
  /** What `--url` should end in. */
  readonly path: string;
  readonly backend: string;
  readonly models: readonly ServedModel[] | null;
  /** The URL whose reply revealed this API. */
  readonly seenAt: string;
}

export interface Discovery {
  /** The likeliest first. */
  readonly apis: readonly DetectedApi[];
  /** The POST routes in the server's OpenAPI document, as absolute paths. */
  readonly postPaths: readonly string[];
}

/**
 * Servers that one field of one route identifies. Only these fixed routes are requested, and only
 * by GET: guessing is unsafe, since DeepSpeed-MII shuts down on `GET /terminate`.
 */
const SIGNATURES = [
  { route: '/api/tags', field: 'models', backend: 'ollama' },
  { route: '/v2', field: 'extensions', backend: 'triton' },
  { route: '/info', field: 'max_total_tokens', backend: 'tgi' },
  { route: '/get_model_info', field: 'model_path', backend: 'sglang' },
] as const;

/** Where gateways are known to keep an OpenAI-style API. */
const GATEWAY_ROOTS = ['/openai', '/api'];

async function detectByModelList(replica: Replica, api: string): Promise<DetectedApi[]> {
  const reply = await replica.get(`${api}/models`, DISCOVERY_TIMEOUT_MS);
  const { models } = readListing(reply);
  if (models === null) return [];
  const path = api.endsWith('/v1') ? api.slice(0, -'/v1'.length) : `${api}/chat/completions`;
  return [{ path, backend: 'openai-chat', models, seenAt: reply.url }];
}

async function detectBySignature(replica: Replica, root: string): Promise<DetectedApi[]> {
  const lookups = SIGNATURES.map(async ({ route, field, backend }) => {
    const reply = await replica.get(root + route, DISCOVERY_TIMEOUT_MS);
    const isMatch = field in asObject(replyJson(reply));
    return isMatch ? [{ path: root, backend, models: null, seenAt: reply.url }] : [];
  });
  return (await Promise.all(lookups)).flat();
}

async function detectByOpenApi(replica: Replica, root: string): Promise<Discovery> {
  const reply = await replica.get(`${root}/openapi.json`, DISCOVERY_TIMEOUT_MS);
  const { paths } = asObject(replyJson(reply));
  const postPaths = Object.entries(asObject(paths))
    .filter(([path, methods]) => path.startsWith('/') && 'post' in asObject(methods))
    .map(([path]) => root + path);

  const apis = BACKEND_NAMES.flatMap((backend) =>
    postPaths
      .filter((path) => !path.includes('{') && splitRoute(path).backend === backend)
      .map((path) => ({ path, backend, models: null, seenAt: reply.url })),
  );
  return { apis, postPaths };
}

export async function discover(replica: Replica): Promise<Discovery> {
  const { base } = replica.endpoint;
  const roots = [...new Set([serverRoot(replica.endpoint), ''])];
  const bases = [...new Set([...[...roots, ...GATEWAY_ROOTS].map((root) => `${root}/v1`), base])];

  const [lists, signatures, descriptions] = await Promise.all([
    Promise.all(bases.map((path) => detectByModelList(replica, path))),
    Promise.all(roots.map((root) => detectBySignature(replica, root))),
    Promise.all(roots.map((root) => detectByOpenApi(replica, root))),
  ]);
  const described = descriptions.flatMap(({ apis }) => apis);
  const apis = [...lists.flat().slice(0, 1), ...described, ...signatures.flat()];
  return { apis, postPaths: descriptions.flatMap(({ postPaths }) => postPaths) };
}
