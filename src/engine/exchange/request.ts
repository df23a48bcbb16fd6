import { carriedTurn } from '../../backends/messages/plain.js';
import type { Backend, Framing, WireRequest } from '../../core/backend.js';
import type { Endpoint, Secrets } from '../../core/plan.js';
import { revealed } from '../../core/secrets.js';
import type { OutgoingRequest, Transport, TransportSettings } from '../../core/transport.js';
import type { Turn } from '../../core/turn.js';
import { requestPath } from '../../core/url.js';
import type { SocketReader } from '../../transport/socket/socket.js';

type Headers = Readonly<Record<string, string>>;

function addLowerCased(into: Record<string, string>, headers: Headers | undefined): void {
  for (const name in headers) into[name.toLowerCase()] = headers[name] as string;
}

/** Adds the API key, the secret query and the user's headers, which override all others. */
export function addSecrets(
  wire: WireRequest,
  secrets: Secrets,
  backend?: Backend,
): OutgoingRequest {
  const { query } = secrets;
  const path = revealed(wire.path, secrets);
  const { apiKey } = secrets.options;
  const body = typeof wire.body === 'string' ? Buffer.from(wire.body) : (wire.body ?? null);
  const headers: Record<string, string> = { 'user-agent': 'loadgen' };
  // Without this a proxy may compress the stream, and hold tokens back to do so.
  if (backend?.framing !== 'grpc') headers['accept-encoding'] = 'identity';
  if (body !== null) headers['content-type'] = 'application/json';
  addLowerCased(headers, wire.headers);
  if (apiKey !== undefined) {
    addLowerCased(headers, backend?.authorize?.(apiKey) ?? { authorization: `Bearer ${apiKey}` });
  }
  addLowerCased(headers, secrets.headers);
  return {
    method: wire.method ?? 'POST',
    path: query === '' ? path : `${path}${path.includes('?') ? '&' : '?'}${query}`,
    headers,
    body,
  };
}

/** Encodes a turn and resolves its path. The result contains no secrets. */
export function encodeTurn(backend: Backend, endpoint: Endpoint, turn: Turn): WireRequest {
  const wire = backend.encode(carriedTurn(backend, turn));
  return {
    method: wire.method,
    path: requestPath(endpoint, wire.path),
    headers: turn.headers === undefined ? wire.headers : { ...wire.headers, ...turn.headers },
    body: turn.verbatim?.text ?? wire.body,
  };
}

/** Loads only the transport that the framing needs. */
export async function openTransport(
  framing: Framing,
  settings: TransportSettings,
  reader: SocketReader,
): Promise<Transport> {
  return framing === 'grpc'
    ? (await import('../../transport/grpc/transport.js')).openGrpcTransport(settings, reader)
    : (await import('../../transport/http/transport.js')).openHttpTransport(settings, reader);
}
