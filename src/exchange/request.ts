import type { Backend, Framing, WireRequest } from '../core/backend.js';
import type { Endpoint, Secrets, Target } from '../core/plan.js';
import type { OutgoingRequest, Transport } from '../core/transport.js';
import type { Turn } from '../core/turn.js';
import { requestPath } from '../core/url.js';

type Headers = Readonly<Record<string, string>>;

function lowerCased(headers: Headers | undefined): Headers | undefined {
  if (headers === undefined) return undefined;
  return Object.fromEntries(
    Object.entries(headers).map(([name, value]) => [name.toLowerCase(), value]),
  );
}

/** Adds what no back end knows: the keys and the user's headers, which win over all others. */
export function addSecrets(
  wire: WireRequest,
  secrets: Secrets,
  backend?: Backend,
): OutgoingRequest {
  const { apiKey, query } = secrets;
  const body = typeof wire.body === 'string' ? Buffer.from(wire.body) : (wire.body ?? null);
  const bearer = apiKey === null ? undefined : { authorization: `Bearer ${apiKey}` };
  return {
    method: wire.method ?? 'POST',
    path: query === '' ? wire.path : `${wire.path}${wire.path.includes('?') ? '&' : '?'}${query}`,
    headers: {
      'user-agent': 'loadgen',
      ...(body !== null && { 'content-type': 'application/json' }),
      ...lowerCased(wire.headers),
      ...(apiKey !== null && backend?.authorize ? lowerCased(backend.authorize(apiKey)) : bearer),
      ...secrets.headers,
    },
    body,
  };
}

/** A turn as the back end encodes it, with its final path. It holds no key yet. */
export function encodeTurn(backend: Backend, endpoint: Endpoint, turn: Turn): WireRequest {
  const wire = backend.encode(turn);
  return {
    method: wire.method,
    path: requestPath(endpoint, wire.path),
    headers: turn.headers === undefined ? wire.headers : { ...wire.headers, ...turn.headers },
    body: wire.body,
  };
}

/** Loads only the transport that the framing needs. */
export async function openTransport(
  framing: Framing,
  endpoint: Endpoint,
  target: Target,
  secrets: Secrets,
): Promise<Transport> {
  const settings = { endpoint, target, secrets };
  if (framing === 'grpc') return (await import('../transport/grpc.js')).openGrpcTransport(settings);
  return (await import('../transport/http.js')).openHttpTransport(settings);
}
