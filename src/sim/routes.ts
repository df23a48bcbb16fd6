import { nowUs } from '../core/clock.js';
import { isJsonObject, tryParseJson } from '../core/json.js';
import type { Handler } from './connection.js';
import type { Fleet } from './fleet.js';
import { renderMetrics } from './metrics.js';
import { Refusal } from './refusal.js';
import type { SimSettings } from './settings.js';

type Endpoint = readonly [method: string, pathEnd: string, handle: Handler];

const DEFAULT_LOG_LIMIT = 200_000;
const LARGEST_LOG_LIMIT = 1_000_000;

function listModels({ models, adapters, contextTokens }: SimSettings): object {
  const created = Math.floor(Date.now() / 1000);
  const card = (id: string, parent: string | null) => ({
    id,
    object: 'model',
    created,
    owned_by: 'loadgen-sim',
    root: id,
    parent,
    max_model_len: parent === null ? contextTokens : null,
  });
  const data = [
    ...models.map((id) => card(id, null)),
    ...adapters.map((id) => card(id, models[0])),
  ];
  return { object: 'list', data };
}

function readLogLimit(body: Buffer): number {
  const given = body.length === 0 ? {} : tryParseJson(body.toString());
  const limit = isJsonObject(given) ? (given.limit ?? DEFAULT_LOG_LIMIT) : null;
  const isWhole = typeof limit === 'number' && Number.isInteger(limit);
  if (isWhole && limit >= 0 && limit <= LARGEST_LOG_LIMIT) return limit;
  throw new Refusal(400, `Send no body, or {"limit": N} with N from 0 to ${LARGEST_LOG_LIMIT}.`);
}

/** Answers with what `act` returns, or with an empty object. */
function json(act: (body: Buffer) => unknown): Handler {
  return (request, connection) => connection.sendJson(200, act(request.body) ?? {});
}

function serverEndpoints(fleet: Fleet, settings: SimSettings): Endpoint[] {
  const metrics: Handler = (_, connection) => {
    const text = renderMetrics(fleet.members, settings.models[0]);
    connection.send(200, 'text/plain; version=0.0.4; charset=utf-8', text);
  };
  const clearCaches = (): void => {
    for (const { replica } of fleet.members) replica.cache.clear();
  };
  return [
    ['POST', '/v1/chat/completions', fleet.complete.bind(fleet, 'chat')],
    ['POST', '/v1/completions', fleet.complete.bind(fleet, 'completions')],
    ['GET', '/v1/models', json(() => listModels(settings))],
    ['GET', '/health', (_, connection) => connection.send(200, 'text/plain', '')],
    ['GET', '/metrics', metrics],
    ['POST', '/reset_prefix_cache', json(clearCaches)],
  ];
}

function ledgerEndpoints({ ledger }: Fleet): Endpoint[] {
  return [
    ['GET', '/sim/stats', json(() => ledger.stats())],
    ['GET', '/sim/requests', json(() => ledger.requestLog())],
    ['POST', '/sim/reset', json(() => ledger.reset())],
    ['POST', '/sim/record', json((body) => ledger.record(readLogLimit(body)))],
  ];
}

/** Routes by the end of the path, so that any gateway prefix works. */
export function makeHandler(fleet: Fleet, settings: SimSettings): Handler {
  const endpoints = [...serverEndpoints(fleet, settings), ...ledgerEndpoints(fleet)];
  const readyUs = nowUs() + settings.startupUs;

  return (request, connection, arrivalUs) => {
    const endpoint = endpoints.find(([, pathEnd]) => request.path.endsWith(pathEnd));
    if (endpoint === undefined) return connection.sendJson(404, { detail: 'Not Found' });

    const [method, pathEnd, handle] = endpoint;
    if (request.method !== method)
      return connection.sendJson(405, { detail: 'Method Not Allowed' });
    if (arrivalUs < readyUs && !pathEnd.startsWith('/sim/')) {
      throw new Refusal(503, 'The model is still loading.');
    }
    handle(request, connection, arrivalUs);
  };
}
