import type { Socket } from 'node:net';
import type { buildConnector, Dispatcher, Pool } from 'undici';
import { nowUs } from '../core/clock.js';
import type {
  OutgoingRequest,
  Receiver,
  ResponseHeaders,
  Transport,
  TransportSettings,
} from '../core/transport.js';
import { Connection } from './connection.js';
import { Dialer } from './dial.js';
import { inbox } from './inbox.js';
import { createPool } from './pool.js';

/** vLLM and others close idle connections after 5 s; a request that crosses that close is lost. */
const KEEP_ALIVE_MS = 4000;
const WARM_BATCH = 64;
const ABANDONED = new Error('The request was abandoned.');

/** The call that undici is writing. It names no socket, but writes in the same tick. */
let starting: Call | null = null;

/** Passes undici's callbacks on, with the stamps of the reads that caused them. */
class Call implements Dispatcher.DispatchHandler {
  private readonly receiver: Receiver;
  private controller: Dispatcher.DispatchController | null = null;
  private connection: Connection | null = null;

  constructor(receiver: Receiver) {
    this.receiver = receiver;
  }

  onRequestStart(controller: Dispatcher.DispatchController): void {
    this.controller = controller;
    if (this.receiver.abandoned) controller.abort(ABANDONED);
    else starting = this;
  }

  onWrite(connection: Connection): void {
    this.connection = connection;
    connection.receiver = this.receiver;
    this.receiver.onSent(nowUs(), connection.connectUs, () => this.controller?.abort(ABANDONED));
    connection.connectUs = 0;
  }

  onResponseStart(_controller: unknown, status: number, headers: ResponseHeaders): void {
    if (status < 200) return;
    this.connection?.startBody(/chunked\s*$/i.test(String(headers['transfer-encoding'])));
    this.receiver.onHead(status, headers);
  }

  onResponseData(_controller: unknown, bytes: Buffer): void {
    this.connection?.onChunkData(bytes, 0, bytes.length);
  }

  onResponseEnd(): void {
    const connection = this.connection as Connection;
    connection.endReply();
    this.receiver.onEnd(connection.atUs);
  }

  onResponseError(_controller: unknown, error: Error): void {
    this.connection?.endReply();
    this.receiver.onError(error);
  }
}

function beforeWrite(connection: Connection): void {
  starting?.onWrite(connection);
  starting = null;
}

/** HTTP/1.1 through an undici Pool, on sockets whose reads are stamped before they are parsed. */
class HttpTransport implements Transport {
  connectionsOpened = 0;
  private readonly settings: TransportSettings;
  private readonly dialer: Dialer;
  private readonly pool: Pool;
  private spares: Connection[] = [];

  constructor(settings: TransportSettings) {
    this.settings = settings;
    this.dialer = new Dialer(settings);
    // No limit on connections, whose queue would be a second, hidden cap; and no timeouts of
    // undici's, since the exchange holds the one deadline.
    this.pool = createPool(settings.endpoint.origin, {
      connect: (_options, done) => this.connect(done),
      headersTimeout: 0,
      bodyTimeout: 0,
      keepAliveTimeout: KEEP_ALIVE_MS,
      keepAliveMaxTimeout: 60_000,
    });
  }

  async warm(requests: number): Promise<void> {
    setTimeout(() => this.dropSpares(), KEEP_ALIVE_MS).unref();
    // In batches, which fit a small accept queue; and not for so long that the first ones expire.
    const deadlineUs = nowUs() + (KEEP_ALIVE_MS * 1000) / 2;
    while (this.spares.length < requests && nowUs() < deadlineUs) {
      const length = Math.min(WARM_BATCH, requests - this.spares.length);
      const batch = Promise.all(
        Array.from({ length }, async () => this.spares.push(await this.open())),
      );
      const late = new Promise((resolve) => setTimeout(resolve, 1000, null).unref());
      if ((await Promise.race([batch.catch(() => null), late])) === null) return;
    }
  }

  send(request: OutgoingRequest, receiver: Receiver): void {
    const outgoing = this.dialer.isForwarded ? this.forProxy(request) : request;
    this.pool.dispatch(outgoing as Dispatcher.DispatchOptions, new Call(receiver));
  }

  async close(): Promise<void> {
    this.dialer.close();
    this.dropSpares();
    await this.pool.destroy(ABANDONED);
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

  private async open(): Promise<Connection> {
    const connection = new Connection(beforeWrite);
    connection.attach(await this.dialer.dial({ listener: connection, buffer: inbox.readBuffer }));
    this.connectionsOpened++;
    return connection;
  }

  private dropSpares(): void {
    for (const spare of this.spares) spare.stream.destroy();
    this.spares = [];
  }

  private connect(done: buildConnector.Callback): void {
    const startUs = nowUs();
    const spare = this.spares.pop();
    if (spare?.isOpen) {
      queueMicrotask(() => done(null, spare.stream as Socket));
      return;
    }

    spare?.stream.destroy();
    this.open().then(
      (connection) => {
        connection.connectUs = nowUs() - startUs;
        done(null, connection.stream as Socket);
      },
      (error: Error) => done(error, null),
    );
  }
}

export function openHttpTransport(settings: TransportSettings): Transport {
  return new HttpTransport(settings);
}
