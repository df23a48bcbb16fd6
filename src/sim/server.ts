import { once } from 'node:events';
import { type AddressInfo, createServer, isIPv6 } from 'node:net';
import { nowUs } from '../core/clock.js';
import { EXIT, errorCode, errorMessage, type UserError, userError } from '../core/errors.js';
import { isJsonObject, tryParseJson } from '../core/json.js';
import { printable } from '../io/text.js';
import { BATCH_ROUTES } from './batch-request.js';
import { type Handler, SimConnection } from './connection.js';
import { Fleet } from './fleet.js';
import { HttpError } from './http-error.js';
import { renderMetrics } from './metrics.js';
import type { SimSettings } from './settings.js';

type RouteEntry = readonly [method: string, suffix: string, handle: Handler];

/** The kernel caps this at its own limit. Node's default of 511 would drop a connection burst. */
const BACKLOG = 65_535;
const DEFAULT_LOG_LIMIT = 200_000;
const MAX_LOG_LIMIT = 1_000_000;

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
  const isInteger = typeof limit === 'number' && Number.isInteger(limit);
  if (isInteger && limit >= 0 && limit <= MAX_LOG_LIMIT) return limit;
  throw new HttpError(400, `Send no body, or {"limit": N} with N from 0 to ${MAX_LOG_LIMIT}.`);
}

/** Answers with what `act` returns, or with an empty object. */
function json(act: (body: Buffer) => unknown): Handler {
  return (request, connection) => connection.sendJson(200, act(request.body) ?? {});
}

function serverRoutes(fleet: Fleet, settings: SimSettings): RouteEntry[] {
  const { accounting } = fleet;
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
    ['POST', '/v1/audio/transcriptions', fleet.complete.bind(fleet, 'transcriptions')],
    ...BATCH_ROUTES.map((route): RouteEntry => ['POST', route, fleet.complete.bind(fleet, route)]),
    ['GET', '/v1/models', json(() => listModels(settings))],
    ['GET', '/health', (_, connection) => connection.send(200, 'text/plain', '')],
    ['GET', '/metrics', metrics],
    ['POST', '/reset_prefix_cache', json(clearCaches)],
    ['GET', '/sim/stats', json(() => accounting.stats())],
    ['GET', '/sim/requests', json(() => accounting.requestLog())],
    ['POST', '/sim/reset', json(() => accounting.reset())],
    ['POST', '/sim/record', json((body) => accounting.record(readLogLimit(body)))],
  ];
}

/** Routes by the end of the path, so that any gateway prefix works. */
function makeHandler(fleet: Fleet, settings: SimSettings): Handler {
  const routes = serverRoutes(fleet, settings);
  const readyUs = nowUs() + settings.startupUs;

  return (request, connection, arrivalUs) => {
    const route = routes.find(([, suffix]) => request.path.endsWith(suffix));
    if (route === undefined) return connection.sendJson(404, { detail: 'Not Found' });

    const [method, suffix, handle] = route;
    if (request.method !== method)
      return connection.sendJson(405, { detail: 'Method Not Allowed' });
    if (arrivalUs < readyUs && !suffix.startsWith('/sim/')) {
      throw new HttpError(503, 'The model is still loading.');
    }
    handle(request, connection, arrivalUs);
  };
}

function cannotListen(error: unknown, { host, port }: SimSettings): UserError {
  const isBusy = errorCode(error) === 'EADDRINUSE';
  const explanation = isBusy
    ? {
        problem: `Port ${port} on ${printable(host)} is already in use.`,
        fix: 'Choose another with --port, or let --port 0 pick a free one.',
      }
    : {
        problem: `The simulator cannot listen on ${printable(host)}, port ${port}.`,
        evidence: printable(errorMessage(error)),
        fix: 'Give --host an address of this machine, and --port a port that you may use.',
      };
  return userError(isBusy ? 'port-in-use' : 'cannot-listen', explanation, EXIT.failed);
}

/** Serves in this process until it ends, and returns the URL. */
export async function serveSimulator(settings: SimSettings): Promise<string> {
  const fleet = new Fleet(settings);
  const handle = makeHandler(fleet, settings);
  const server = createServer({ noDelay: true }, (socket) => {
    fleet.accounting.countConnection();
    new SimConnection(socket, handle);
  });

  server.listen({ host: settings.host, port: settings.port, backlog: BACKLOG });
  await once(server, 'listening').catch((error: unknown) => {
    throw cannotListen(error, settings);
  });
  // A failed accept loses one connection, which its client reports; the open ones carry on.
  server.on('error', () => {});

  const { address, port } = server.address() as AddressInfo;
  return `http://${isIPv6(address) ? `[${address}]` : address}:${port}`;
}
