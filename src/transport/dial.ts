import { isIP, type TcpNetConnectOpts } from 'node:net';
import type { SecureContext } from 'node:tls';
import { nowUs } from '../core/clock.js';
import { errorCode } from '../core/errors.js';
import { type Stamp, TransportError, type TransportSettings } from '../core/transport.js';
import { AddressRotation } from './addresses.js';
import type { TlsSocket } from './internals/tls-socket.js';
import { NO_LISTENER, type SocketReader, type StampedSocket } from './socket/socket.js';

/** How long one address is tried while others remain. Node's 250 ms is too short on a busy network. */
const ADDRESS_ATTEMPT_MS = 2000;
const MANY_CONNECTIONS = 1000;
const MAX_PROXY_HEAD_BYTES = 16_384;
/** Local resource errors, which are not the fault of the address being tried. */
const RESOURCE_ERRORS = ['EMFILE', 'ENFILE', 'ENOBUFS', 'ENOMEM'];

type Protocol = 'http/1.1' | 'h2';

/** Sets the socket's listener. It is called before any of the server's bytes can be delivered. */
type Attach<Result> = (socket: StampedSocket, address: string) => Result;

function hostAndPort(origin: string): { host: string; port: number } {
  const { hostname, port, protocol } = new URL(origin);
  const host = hostname.replace(/^\[|\]$/g, '');
  return { host, port: Number(port || (protocol === 'https:' ? 443 : 80)) };
}

/** Opens sockets to one endpoint: plain, TLS, to a proxy, or through a proxy's tunnel. */
export class Dialer {
  /** The proxy's addresses if there is one, otherwise the server's. */
  readonly addresses: AddressRotation;
  private readonly isSecure: boolean;
  private readonly server: { host: string; port: number };
  private readonly firstHop: { host: string; port: number };
  private readonly cancels = new Set<(error: Error) => void>();
  private isClosed = false;
  private tls: { TlsSocket: typeof TlsSocket; context: SecureContext } | null = null;
  private session: Buffer | undefined;
  private dialed = 0;
  private readonly localAddresses = new Map<string, string | undefined>();

  constructor(
    private readonly settings: TransportSettings,
    private readonly reader: SocketReader,
    private readonly protocol: Protocol = 'http/1.1',
  ) {
    this.isSecure = settings.endpoint.origin.startsWith('https:');
    this.server = hostAndPort(settings.endpoint.origin);
    this.firstHop = hostAndPort(settings.target.proxy ?? settings.endpoint.origin);
    this.addresses = new AddressRotation(this.firstHop.host, settings.firstAddress);
  }

  /** True when requests go to a proxy without a tunnel, and so need an absolute URL. */
  get isForwarded(): boolean {
    return this.settings.target.proxy !== null && !this.isSecure && this.protocol === 'http/1.1';
  }

  /** Loads what an `https` endpoint needs. It is slow, so call it before the load. */
  async loadTls(): Promise<void> {
    if (!this.isSecure || this.tls !== null) return;
    const { TlsSocket } = await import('./internals/tls-socket.js');
    const { secureContextFor } = await import('./trust.js');
    this.tls ??= { TlsSocket, context: secureContextFor(this.settings.target) };
  }

  /** Connects to `preferred` or, failing that, to another address of the name. */
  async dial<Result>(preferred: string, attach: Attach<Result>): Promise<Result> {
    if (this.isSecure) await this.loadTls();
    const { connectTimeoutMs } = this.settings.target;
    const deadlineUs = nowUs() + connectTimeoutMs * 1000;
    const candidates = await this.step<string[]>(connectTimeoutMs, (resolve, reject) => {
      this.addresses.candidates(preferred).then(resolve, reject);
    });

    const errors: Error[] = [];
    for (const address of candidates) {
      const leftMs = (deadlineUs - nowUs()) / 1000;
      if (leftMs <= 0 && errors.length > 0) break;
      const limitMs = address === candidates.at(-1) ? leftMs : Math.min(leftMs, ADDRESS_ATTEMPT_MS);
      const outcome = await this.connect(address, limitMs).catch((error: Error) => error);
      if (!(outcome instanceof Error)) return this.negotiate(outcome, address, attach);

      if (this.isClosed || RESOURCE_ERRORS.includes(errorCode(outcome) ?? '')) throw outcome;
      this.addresses.failed(address);
      errors.push(outcome);
    }
    const timeout = errors.find((error) => error instanceof TransportError);
    throw timeout ?? (errors.length === 1 ? errors[0] : new AggregateError(errors));
  }

  /** Cancels every connection attempt in progress. */
  close(): void {
    this.isClosed = true;
    for (const cancel of this.cancels) cancel(new Error('The run has ended.'));
  }

  /** Runs one step of connecting, with a timeout. `onFailure` releases its resources. */
  private step<Value>(
    limitMs: number,
    begin: (resolve: (value: Value) => void, reject: (error: Error) => void) => void,
    onFailure?: () => void,
  ): Promise<Value> {
    return new Promise((resolve, reject) => {
      const settle = (): boolean => {
        clearTimeout(timer);
        return this.cancels.delete(fail);
      };
      const fail = (error: Error): void => {
        if (!settle()) return;
        onFailure?.();
        reject(error);
      };
      const timer = setTimeout(() => fail(this.timeoutError()), limitMs);
      this.cancels.add(fail);
      if (this.isClosed) fail(new Error('The run has ended.'));
      else begin((value) => settle() && resolve(value), fail);
    });
  }

  private timeoutError(): TransportError {
    const { host, port } = this.firstHop;
    const seconds = this.settings.target.connectTimeoutMs / 1000;
    const message = `No connection to ${host}:${port} within ${seconds} s`;
    return new TransportError('connect-timeout', message);
  }

  private async connect(address: string, limitMs: number): Promise<StampedSocket> {
    const socket = this.reader.createSocket();
    const { tcp } = socket;
    const route = { host: address, port: this.firstHop.port, ...this.localSide(address) };
    await this.step<void>(
      limitMs,
      // The listener stays, so that the socket is never without one for errors.
      (resolve, reject) => tcp.setNoDelay().on('error', reject).connect(route, resolve),
      () => tcp.destroy(),
    );

    this.addresses.accepted(address);
    if (!this.localAddresses.has(address)) this.localAddresses.set(address, tcp.localAddress);
    try {
      return socket.start();
    } catch (error) {
      tcp.destroy();
      throw error;
    }
  }

  /**
   * Linux gives even ports to `connect` and odd ones to `bind`. Once the even ones are used up, at
   * about 14,000, each `connect` blocks for milliseconds, so a large load binds every other socket.
   */
  private localSide(address: string): Pick<TcpNetConnectOpts, 'localAddress'> {
    const isBound = ++this.dialed >= MANY_CONNECTIONS && this.dialed % 2 === 1;
    return { localAddress: isBound ? this.localAddresses.get(address) : undefined };
  }

  /** Takes a connected socket through the tunnel and the TLS handshake, where they apply. */
  private negotiate<Result>(
    plain: StampedSocket,
    address: string,
    attach: Attach<Result>,
  ): Promise<Result> | Result {
    const isTunnelled = this.settings.target.proxy !== null && !this.isForwarded;
    if (!isTunnelled && !this.isSecure) return attach(plain, address);

    let top = plain;
    plain.setPriority('urgent');
    const begin = (resolve: (result: Result) => void, reject: (error: Error) => void): void => {
      const finish = (): void => {
        top.setPriority('idle');
        resolve(attach(top, address));
      };
      const secure = (): void => {
        top = this.secure(plain, finish, reject);
      };
      if (isTunnelled) this.tunnel(plain, this.isSecure ? secure : finish, reject);
      else secure();
    };
    return this.step(this.settings.target.connectTimeoutMs, begin, () => top.destroy());
  }

  private tunnel(socket: StampedSocket, onOpen: () => void, fail: (error: Error) => void): void {
    let head = '';
    const onBytes = (bytes: Buffer, length: number, stamp: Stamp): void => {
      head += bytes.toString('latin1', 0, length);
      const end = head.indexOf('\r\n\r\n');
      if (end === -1 && head.length < MAX_PROXY_HEAD_BYTES) return;
      if (end === -1 || !/^HTTP\/1\.[01] 2\d\d/.test(head)) {
        fail(new TransportError('proxy', `The proxy refused a tunnel: ${head.split('\r\n')[0]}`));
        return;
      }
      onOpen();
      // An HTTP/2 server may send first, so its bytes can arrive with the proxy's response.
      const early = Buffer.from(head.slice(end + 4), 'latin1');
      if (early.length > 0) socket.listener.onBytes(early, early.length, stamp);
    };
    const onClose = (error: Error | null): void =>
      fail(error ?? new TransportError('proxy', 'The proxy closed the connection'));
    socket.listener = { ...NO_LISTENER, onBytes, onClose };

    const authority = `${new URL(this.settings.endpoint.origin).hostname}:${this.server.port}`;
    const { proxyAuthorization } = this.settings.secrets;
    const credentials = proxyAuthorization ? `proxy-authorization: ${proxyAuthorization}\r\n` : '';
    const request = `CONNECT ${authority} HTTP/1.1\r\nhost: ${authority}\r\n${credentials}\r\n`;
    socket.write(Buffer.from(request, 'latin1'));
  }

  private secure(
    plain: StampedSocket,
    onOpen: () => void,
    fail: (error: Error) => void,
  ): StampedSocket {
    const { TlsSocket, context } = this.tls as NonNullable<Dialer['tls']>;
    const { host } = this.server;
    const socket = new TlsSocket(plain, {
      host,
      servername: isIP(host) === 0 ? host : undefined,
      secureContext: context,
      session: this.session,
      rejectUnauthorized: !this.settings.target.insecure,
      ALPNProtocols: [this.protocol],
    });
    socket.listener = { ...NO_LISTENER, onClose: (error) => fail(error ?? handshakeInterrupted()) };
    socket.tls.once('secureConnect', onOpen).on('session', (session: Buffer) => {
      this.session = session;
    });
    return socket;
  }
}

function handshakeInterrupted(): Error {
  const message = 'The server closed the connection before the TLS handshake had ended';
  return Object.assign(new Error(message), { code: 'ECONNRESET' });
}
