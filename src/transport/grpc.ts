import { type ClientHttp2Session, connect } from 'node:http2';
import type { Socket } from 'node:net';
import { nowUs } from '../core/clock.js';
import {
  type OutgoingRequest,
  type Receiver,
  type Transport,
  TransportError,
  type TransportSettings,
} from '../core/transport.js';
import { Dialer } from './dial.js';
import { GrpcCall } from './grpc-call.js';

/**
 * The most calls on one connection, even where the server allows more. Calls on a connection share
 * a TCP window and often one server thread, which separate users would not.
 */
const CALLS_PER_CONNECTION = 100;
/** So large that flow control never holds a reply back. */
const WINDOW_BYTES = 2 ** 30;
/** Node resets streams once a connection buffers this many megabytes. Its default is 10. */
const SESSION_MEGABYTES = 4096;

interface Waiting {
  readonly request: OutgoingRequest;
  readonly receiver: Receiver;
  readonly sinceUs: number;
}

interface Connection {
  readonly session: ClientHttp2Session;
  calls: number;
  /** The server may change its limit at any time. */
  limit: number;
}

/** Resolves once the server's settings have come, since they hold its limit on streams. */
function startSession(
  origin: string,
  socket: Socket,
  timeoutMs: number,
): Promise<ClientHttp2Session> {
  return new Promise((resolve, reject) => {
    const session = connect(origin, {
      createConnection: () => socket,
      maxSessionMemory: SESSION_MEGABYTES,
      settings: { enablePush: false, initialWindowSize: WINDOW_BYTES },
    });
    const refuse = (): void => {
      clearTimeout(timer);
      session.destroy();
      const message = `${origin} did not answer in HTTP/2. Check that this is the gRPC port (8001 on Triton), and whether it needs https://`;
      reject(new TransportError('bad-http', message));
    };
    const timer = setTimeout(refuse, timeoutMs);

    // These stay: once the session is open, each call hears of a failure through its own stream.
    session.on('error', refuse).on('close', refuse);
    session.once('remoteSettings', () => {
      clearTimeout(timer);
      session.setLocalWindowSize(WINDOW_BYTES);
      resolve(session);
    });
  });
}

/** gRPC over `node:http2`. It opens another connection before HTTP/2 would queue a call. */
class GrpcTransport implements Transport {
  connectionsOpened = 0;
  private readonly settings: TransportSettings;
  private readonly dialer: Dialer;
  private readonly sockets = new Set<Socket>();
  /** Those that take new calls. */
  private readonly connections = new Set<Connection>();
  private waiting: Waiting[] = [];
  private opening = 0;
  private expectedLimit = CALLS_PER_CONNECTION;
  private isClosed = false;

  constructor(settings: TransportSettings) {
    this.settings = settings;
    this.dialer = new Dialer(settings, 'h2');
  }

  async warm(requests: number): Promise<void> {
    // The first connection tells how many calls each will take.
    if (requests < 1 || !(await this.open())) return;
    const length = Math.ceil(requests / this.expectedLimit) - this.connections.size;
    await Promise.all(Array.from({ length }, () => this.open()));
  }

  send(request: OutgoingRequest, receiver: Receiver): void {
    const connection = this.leastBusy();
    if (connection !== null) {
      this.call(connection, request, receiver, 0);
    } else {
      this.waiting.push({ request, receiver, sinceUs: nowUs() });
      this.openForWaiting();
    }
  }

  async close(): Promise<void> {
    this.isClosed = true;
    this.dialer.close();
    for (const socket of this.sockets) socket.destroy();
    this.failWaiting(this.waiting.length, new Error('The run has ended.'));
  }

  private leastBusy(): Connection | null {
    let best: Connection | null = null;
    for (const connection of this.connections) {
      const { session, calls, limit } = connection;
      if (session.closed || session.destroyed) this.connections.delete(connection);
      else if (calls < limit && (best === null || calls < best.calls)) best = connection;
    }
    return best;
  }

  private call(
    connection: Connection,
    request: OutgoingRequest,
    receiver: Receiver,
    connectUs: number,
  ): void {
    try {
      new GrpcCall(receiver).start(
        connection.session,
        request,
        connectUs,
        () => connection.calls--,
      );
      connection.calls++;
    } catch (error) {
      receiver.onError(error);
    }
  }

  private openForWaiting(): void {
    while (!this.isClosed && this.opening * this.expectedLimit < this.waiting.length)
      void this.open();
  }

  private failWaiting(count: number, error: unknown): void {
    for (const { receiver } of this.waiting.splice(0, count)) receiver.onError(error);
  }

  private sendWaiting(): void {
    const { waiting } = this;
    this.waiting = [];
    for (const next of waiting) {
      if (next.receiver.abandoned) continue;
      const connection = this.leastBusy();
      if (connection === null) this.waiting.push(next);
      else this.call(connection, next.request, next.receiver, nowUs() - next.sinceUs);
    }
  }

  /** Opens one connection. If it cannot, the calls that were to use it fail. */
  private async open(): Promise<boolean> {
    this.opening++;
    try {
      this.adopt(await this.connect().finally(() => this.opening--));
      this.sendWaiting();
      return true;
    } catch (error) {
      this.failWaiting(this.expectedLimit, error);
      return false;
    } finally {
      this.openForWaiting();
    }
  }

  private async connect(): Promise<ClientHttp2Session> {
    const { endpoint, target } = this.settings;
    const socket = await this.dialer.dial();
    this.sockets.add(socket);
    socket.once('close', () => this.sockets.delete(socket));
    if (this.isClosed) socket.destroy();

    const session = await startSession(endpoint.origin, socket, target.connectTimeoutMs);
    this.connectionsOpened++;
    return session;
  }

  private adopt(session: ClientHttp2Session): void {
    const connection: Connection = { session, calls: 0, limit: 0 };
    const readLimit = (): void => {
      const allowed = session.remoteSettings.maxConcurrentStreams ?? CALLS_PER_CONNECTION;
      connection.limit = Math.min(allowed, CALLS_PER_CONNECTION);
      this.expectedLimit = Math.max(1, connection.limit);
    };
    readLimit();
    if (connection.limit === 0 || session.closed || session.destroyed) {
      session.destroy();
      throw new TransportError('connection-reset', 'The server takes no calls on a new connection');
    }
    session.on('remoteSettings', readLimit);
    this.connections.add(connection);
  }
}

export function openGrpcTransport(settings: TransportSettings): Transport {
  return new GrpcTransport(settings);
}
