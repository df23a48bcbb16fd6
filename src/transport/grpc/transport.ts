import { nowUs } from '../../core/clock.js';
import {
  type OutgoingRequest,
  type Receiver,
  type Transport,
  TransportError,
  type TransportSettings,
} from '../../core/transport.js';
import { Dialer } from '../dial.js';
import type { SocketReader } from '../socket/socket.js';
import { GrpcCall } from './call.js';
import { CALLS_PER_CONNECTION, GrpcConnection } from './connection.js';

/** Enough for each call of a full connection, even if the server takes one call a connection. */
const MAX_RESENDS = CALLS_PER_CONNECTION;

interface Waiting {
  readonly request: OutgoingRequest;
  readonly receiver: Receiver;
  /** When it was first handed to the transport. */
  readonly sinceUs: number;
  readonly resends: number;
}

/** gRPC over `node:http2`. It opens another connection before HTTP/2 would queue a call. */
class GrpcTransport implements Transport {
  connectionsOpened = 0;
  private readonly dialer: Dialer;
  private readonly isReused: boolean;
  private readonly connections = new Set<GrpcConnection>();
  /** Connections that accept new calls, least recently used first. */
  private readonly available = new Set<GrpcConnection>();
  private waiting: Waiting[] = [];
  private opening = 0;
  private expectedLimit: number;
  private knownAddresses = 1;
  private isClosed = false;

  constructor(
    private readonly settings: TransportSettings,
    reader: SocketReader,
  ) {
    this.dialer = new Dialer(settings, reader, 'h2');
    this.isReused = settings.target.connectionReuse !== 'never';
    this.expectedLimit = this.isReused ? CALLS_PER_CONNECTION : 1;
  }

  async preconnect(requests: number): Promise<void> {
    await this.dialer.loadTls();
    if (!this.isReused || requests < 1) return;
    // The first connection reveals the server's limit on calls per connection.
    if (this.available.size === 0 && !(await this.open())) return;
    const needed = Math.ceil(requests / this.expectedLimit);
    const addresses = Math.max(1, this.dialer.addresses.size);
    await this.coverAddresses();
    const length = Math.ceil(needed / addresses) * addresses - this.available.size;
    await Promise.all(Array.from({ length }, () => this.open()));
  }

  send(request: OutgoingRequest, receiver: Receiver): void {
    const waiting = { request, receiver, sinceUs: nowUs(), resends: 0 };
    const connection = this.leastBusy();
    if (connection !== null) {
      this.call(connection, waiting, 0);
      this.dialer.addresses.refresh();
      if (this.dialer.addresses.size !== this.knownAddresses) void this.coverAddresses();
    } else {
      this.waiting.push(waiting);
      this.openForWaiting();
    }
  }

  async close(): Promise<void> {
    this.isClosed = true;
    this.dialer.close();
    for (const connection of this.connections) connection.destroy();
    this.failWaiting(this.waiting.length, new Error('The run has ended.'));
  }

  /** Opens a connection to each address that has none, since one connection carries many calls. */
  private async coverAddresses(): Promise<void> {
    const { addresses } = this.dialer;
    this.knownAddresses = addresses.size;
    const covered = new Set([...this.available].map(({ address }) => address));
    const all = Array.from({ length: addresses.size }, () => addresses.next());
    const missing = all.filter((address) => !covered.has(address));
    await Promise.all(missing.map((address) => this.open(address)));
  }

  private leastBusy(): GrpcConnection | null {
    let best: GrpcConnection | null = null;
    for (const connection of this.available) {
      const calls = connection.openCalls;
      if (!connection.isOpen) this.available.delete(connection);
      else if (calls < (best?.openCalls ?? Infinity) && calls < connection.callLimit)
        best = connection;
    }
    return best;
  }

  private call(connection: GrpcConnection, waiting: Waiting, connectUs: number): void {
    const { request, receiver } = waiting;
    this.available.delete(connection);
    if (this.isReused) this.available.add(connection);
    try {
      const onClosed = (): void => {
        if (!this.isReused) connection.destroy();
      };
      const call = new GrpcCall(connection, request, receiver, connectUs);
      call.start(onClosed, () => this.resend(waiting));
    } catch (error) {
      receiver.onError(error);
    }
  }

  /** The time that the refused attempts took counts as waiting for a connection. */
  private resend(refused: Waiting): boolean {
    const { receiver, resends } = refused;
    if (this.isClosed || receiver.abandoned || resends >= MAX_RESENDS) return false;
    receiver.onResend?.();
    this.waiting.push({ ...refused, resends: resends + 1 });
    this.sendWaiting();
    this.openForWaiting();
    return true;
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
      else this.call(connection, next, nowUs() - next.sinceUs);
    }
  }

  /** Opens one connection. If it cannot, the calls that were to use it fail. */
  private async open(address = this.dialer.addresses.next()): Promise<boolean> {
    this.opening++;
    try {
      this.adopt(await this.connect(address).finally(() => this.opening--));
      this.sendWaiting();
      return true;
    } catch (error) {
      this.failWaiting(this.expectedLimit, error);
      return false;
    } finally {
      this.openForWaiting();
    }
  }

  private async connect(preferred: string): Promise<GrpcConnection> {
    const { endpoint, target } = this.settings;
    const connection = await this.dialer.dial(preferred, async (socket, address) => {
      const opened = new GrpcConnection(endpoint.origin, socket, address);
      this.connections.add(opened);
      opened.session.once('close', () => this.connections.delete(opened));
      const settings = opened.awaitSettings(target.connectTimeoutMs);
      if (this.isClosed) opened.destroy();
      await settings;
      return opened;
    });
    this.connectionsOpened++;
    return connection;
  }

  private adopt(connection: GrpcConnection): void {
    if (!connection.isOpen || connection.callLimit === 0) {
      connection.destroy();
      throw new TransportError(
        'connection-reset',
        'The server accepts no calls on a new connection',
      );
    }
    if (this.isReused) this.expectedLimit = connection.callLimit;
    this.available.add(connection);
  }
}

export function openGrpcTransport(settings: TransportSettings, reader: SocketReader): Transport {
  return new GrpcTransport(settings, reader);
}
