import { setTimeout as delay } from 'node:timers/promises';
import type { Dispatcher } from 'undici';
import { nowUs } from '../../core/clock.js';
import { errorCode } from '../../core/errors.js';
import type {
  OutgoingRequest,
  ReadPriority,
  Receiver,
  RequestHandle,
  ResponseHeaders,
  Transport,
  TransportSettings,
} from '../../core/transport.js';
import { Dialer } from '../dial.js';
import { AddressPool } from '../internals/undici-pool.js';
import type { SocketReader } from '../socket/socket.js';
import { type ConnectionUser, HttpConnection } from './connection.js';
import { type BodyReceiver, contentCoding, Decompressor } from './decompressor.js';
import { KEEP_ALIVE_MS, SpareConnections } from './spare-connections.js';

/** Connections that are being opened at once before the load: few enough for a small accept queue. */
const PRECONNECT_CONCURRENCY = 64;
/** A server that has taken no connection for this long is at its limit. */
const PRECONNECT_STALL_MS = 2500;
const ABANDONED = new Error('The request was abandoned.');

/** The call being written. undici does not identify its socket, but writes in the same tick. */
let starting: Call | null = null;

function takeStarting(): Call | null {
  const call = starting;
  starting = null;
  return call;
}

/** Passes undici's callbacks on, with the times of the reads that caused them. */
class Call implements Dispatcher.DispatchHandler, ConnectionUser, RequestHandle {
  connectUs = 0;
  roundTripUs: number | null = null;
  private controller: Dispatcher.DispatchController | null = null;
  /** Null before the write, and after the reply's end. */
  private connection: HttpConnection | null = null;
  body: BodyReceiver;

  constructor(private readonly receiver: Receiver) {
    this.body = receiver;
  }

  abort(): void {
    this.controller?.abort(ABANDONED);
  }

  readNow(): void {
    this.connection?.socket.readNow();
  }

  unsentBytes(): number {
    return this.connection?.socket.unsentBytes() ?? 0;
  }

  isWriting(): boolean {
    return this.connection?.socket.isWriting() ?? false;
  }

  setPriority(priority: ReadPriority): void {
    this.connection?.socket.setPriority(priority);
  }

  onRequestStart(controller: Dispatcher.DispatchController): void {
    this.controller = controller;
    if (this.receiver.abandoned) controller.abort(ABANDONED);
    else starting = this;
  }

  onWritten(connection: HttpConnection, atUs: number, writeUs: number): void {
    this.connection = connection;
    this.connectUs = connection.connectUs;
    this.roundTripUs = connection.socket.roundTripUs ?? null;
    this.receiver.onSent(atUs, writeUs, this);
  }

  onResponseStart(_controller: unknown, status: number, headers: ResponseHeaders): void {
    if (status < 200) return;
    this.receiver.onHead(status, headers);

    const coding = contentCoding(headers);
    if (coding !== null) this.body = new Decompressor(coding, this.receiver, this);
    const isChunked = /chunked\s*$/i.test(String(headers['transfer-encoding']));
    this.connection?.startBody(isChunked, this.body);
  }

  onResponseData(_controller: unknown, bytes: Buffer): void {
    this.connection?.onBodyData(bytes);
  }

  onResponseEnd(): void {
    const atUs = this.connection?.atUs ?? nowUs();
    this.release();
    this.body.onEnd(atUs);
  }

  onResponseError(_controller: unknown, error: Error): void {
    this.release();
    this.body.onError(error);
  }

  private release(): void {
    this.connection?.endReply();
    this.connection = null;
  }
}

/** HTTP/1.1 through an undici Pool, on stamped sockets. */
class HttpTransport implements Transport {
  connectionsOpened = 0;
  private readonly dialer: Dialer;
  private readonly pool: AddressPool;
  private readonly spares = new SpareConnections();
  private readonly isReused: boolean;

  constructor(
    private readonly settings: TransportSettings,
    reader: SocketReader,
  ) {
    this.dialer = new Dialer(settings, reader);
    this.isReused = settings.target.connectionReuse !== 'never';
    // No limit on connections, whose queue would be a second, hidden cap; and no timeouts of
    // undici's, since the exchange holds the one deadline.
    const options = {
      pipelining: this.isReused ? 1 : 0,
      headersTimeout: 0,
      bodyTimeout: 0,
      keepAliveTimeout: KEEP_ALIVE_MS,
      keepAliveMaxTimeout: 60_000,
    };
    this.pool = new AddressPool(settings.endpoint.origin, options, (address) =>
      this.connect(address),
    );
  }

  async preconnect(requests: number, withinMs: number): Promise<void> {
    await this.dialer.loadTls();
    if (!this.isReused || requests < 1) return;
    const { addresses } = this.dialer;
    const deadlineUs = nowUs() + withinMs * 1000;
    let openedUs = nowUs();
    let left = this.spares.expect(requests);
    if (left < 1) return;

    const openSpare = async (): Promise<void> => {
      left--;
      try {
        this.spares.add(await this.open(addresses.next()));
        openedUs = nowUs();
      } catch (error) {
        left = Number.NEGATIVE_INFINITY;
        // The run's own files need descriptors too.
        if (/^E[MN]FILE$/.test(errorCode(error) ?? '')) this.spares.dropAll();
      }
    };
    const openAll = async (): Promise<void> => {
      // The first gives the addresses, and a TLS session that the others can resume.
      await openSpare();
      // One for each address at least, so that any that does not answer is found before the load.
      if (left >= 0 && addresses.size > 1) left = Math.max(left, addresses.size);
      const openers = Array.from({ length: PRECONNECT_CONCURRENCY }, async () => {
        while (left > 0) await openSpare();
      });
      await Promise.all(openers);
    };

    const opening = openAll().then(() => true);
    const isOutOfTime = (): boolean =>
      nowUs() > Math.min(deadlineUs, openedUs + PRECONNECT_STALL_MS * 1000);
    while (!(await Promise.race([opening, delay(20, false)])) && !isOutOfTime());
    left = Number.NEGATIVE_INFINITY;
  }

  send(request: OutgoingRequest, receiver: Receiver): void {
    const outgoing = this.dialer.isForwarded ? this.forProxy(request) : request;
    const address = this.dialer.addresses.next();
    this.pool.dispatch(address, outgoing as Dispatcher.DispatchOptions, new Call(receiver));
  }

  async close(): Promise<void> {
    this.dialer.close();
    this.spares.dropAll();
    await this.pool.pool.destroy(ABANDONED);
  }

  private forProxy(request: OutgoingRequest): OutgoingRequest {
    const { endpoint, secrets } = this.settings;
    const credentials = secrets.proxyAuthorization;
    return {
      ...request,
      path: endpoint.origin + request.path,
      headers: { ...request.headers, ...(credentials && { 'proxy-authorization': credentials }) },
    };
  }

  private open(preferred: string): Promise<HttpConnection> {
    return this.dialer.dial(preferred, (socket, address) => {
      this.connectionsOpened++;
      return new HttpConnection(socket, address, takeStarting);
    });
  }

  private async connect(address: string): Promise<HttpConnection> {
    const spare = this.spares.take(address);
    if (spare !== null) return spare;

    const startUs = nowUs();
    const connection = await this.open(address);
    connection.connectUs = nowUs() - startUs;
    return connection;
  }
}

export function openHttpTransport(settings: TransportSettings, reader: SocketReader): Transport {
  return new HttpTransport(settings, reader);
}
