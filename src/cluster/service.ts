/** The coordinator's HTTP server. It requires the run's token and limits request sizes. */
import { createHash, timingSafeEqual } from 'node:crypto';
import { once } from 'node:events';
import { createServer, type IncomingMessage, type Server, type ServerResponse } from 'node:http';
import { errorMessage, type UserError } from '../core/errors.js';
import { isJsonObject, type JsonObject, tryParseJson } from '../core/json.js';
import { versionOf } from '../core/version.js';
import { printable } from '../io/text.js';
import { readInteger } from '../io/values.js';
import { readBounded, VERSION_HEADER } from './coordinator-client.js';
import { type FileChunk, type FileEntry, isSafeName } from './file-copy.js';
import { clusterError, serializeError } from './protocol.js';

const MAX_MESSAGE_BYTES = 4 * 1024 * 1024;
const MAX_FILE_BYTES = 64 * 1024 ** 3;
const MAX_CONNECTIONS = 8192;
const MESSAGE_TIMEOUT_MS = 60_000;

/** Handlers by path. Each returns a Buffer or a JSON value. */
export type Routes = Readonly<Record<string, (message: ApiRequest) => unknown>>;

export interface ServiceSettings {
  readonly token: string;
  readonly addresses: readonly string[];
  readonly port: number;
  onWrongToken(address: string): void;
}

export function badMessage(what: string): UserError {
  return clusterError('bad-message', { problem: `The coordinator refused a message: ${what}.` });
}

/** An authenticated request, with parsers for the three kinds of body. */
export class ApiRequest {
  constructor(
    readonly query: URLSearchParams,
    private readonly bytes: Buffer,
  ) {}

  json(): JsonObject {
    const value = tryParseJson(this.bytes.toString());
    if (isJsonObject(value)) return value;
    throw badMessage('it is not a JSON object');
  }

  /** Parses a request from `CoordinatorClient.upload`. */
  upload(): { name: string; chunk: FileChunk } {
    const { query, bytes } = this;
    const name = safeName(query.get('name'));
    const number = (key: string): number => readInteger(key, query.get(key), 0, MAX_FILE_BYTES);
    const wholeSize = query.has('size') ? number('size') : null;
    return { name, chunk: { offset: number('offset'), bytes, wholeSize } };
  }

  /** Parses a request from `CoordinatorClient.download`. */
  download(): { file: FileEntry; offset: number } {
    const { file, offset } = this.json();
    const { name, size, version } = isJsonObject(file) ? file : ({} as JsonObject);
    return {
      file: { name: safeName(name), size: readInteger('size', size, 0), version: String(version) },
      offset: readInteger('offset', offset, 0),
    };
  }
}

function safeName(name: unknown): string {
  if (typeof name === 'string' && isSafeName(name)) return name;
  throw badMessage('its file name is not allowed');
}

function isEqualInConstantTime(first: string, second: string): boolean {
  const digest = (text: string): Buffer => createHash('sha256').update(text).digest();
  return timingSafeEqual(digest(first), digest(second));
}

/** The status and error for a request that is rejected before its body is read, or null. */
function checkHeaders(
  request: IncomingMessage,
  settings: ServiceSettings,
): [number, UserError] | null {
  if (!isEqualInConstantTime(request.headers.authorization ?? '', `Bearer ${settings.token}`)) {
    settings.onWrongToken(request.socket.remoteAddress ?? 'an unknown address');
    const problem = "The coordinator refused the token: it is not this run's.";
    return [401, clusterError('wrong-token', { problem })];
  }
  const [ours, theirs] = [versionOf('loadgen'), String(request.headers[VERSION_HEADER])];
  if (ours !== theirs) {
    const problem = `The image has loadgen ${ours}, and this is loadgen ${printable(theirs, 40)}.`;
    const fix = 'Build the image from the version that you run.';
    return [409, clusterError('version-mismatch', { problem, fix })];
  }
  const isTooLong = Number(request.headers['content-length']) > MAX_MESSAGE_BYTES;
  return isTooLong ? [413, badMessage('it is longer than 4 MiB')] : null;
}

async function handleRequest(
  request: IncomingMessage,
  response: ServerResponse,
  routes: Routes,
  settings: ServiceSettings,
): Promise<void> {
  const refuse = (status: number, error: unknown): void => {
    response.writeHead(status).end(JSON.stringify(serializeError(error)));
  };
  const refusal = checkHeaders(request, settings);
  if (refusal !== null) return refuse(...refusal);

  // A truncated request gets no response, so that the client retries it.
  const bytes = await readBounded(request, MAX_MESSAGE_BYTES).catch(() => null);
  if (bytes === null) return void response.destroy();
  try {
    const { pathname, searchParams: query } = new URL(request.url ?? '', 'http://coordinator');
    const route = routes[pathname];
    if (route === undefined) return refuse(404, badMessage('there is no such route'));
    const reply = await route(new ApiRequest(query, bytes));
    response.end(Buffer.isBuffer(reply) ? reply : JSON.stringify(reply ?? {}));
  } catch (error) {
    refuse(400, error);
  }
}

/** Starts listening, and returns a function that closes the server. */
export async function serve(routes: Routes, settings: ServiceSettings): Promise<() => void> {
  const servers = [...new Set(settings.addresses)].map((address): Server => {
    const server = createServer(
      { requestTimeout: MESSAGE_TIMEOUT_MS, keepAliveTimeout: MESSAGE_TIMEOUT_MS },
      (request, response) => void handleRequest(request, response, routes, settings),
    );
    server.maxConnections = MAX_CONNECTIONS;
    return server.listen(settings.port, address);
  });
  const close = (): void => {
    for (const server of servers) server.close().closeAllConnections();
  };

  await Promise.all(servers.map((server) => once(server, 'listening'))).catch((error: unknown) => {
    close();
    const problem = `The coordinator cannot listen on port ${settings.port}.`;
    throw clusterError('cannot-listen', { problem, evidence: errorMessage(error) });
  });
  return close;
}
