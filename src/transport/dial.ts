import net, { type OnReadOpts, type Socket, type TcpNetConnectOpts } from 'node:net';
import type { ConnectionOptions, SecureContext } from 'node:tls';
import { TransportError, type TransportSettings } from '../core/transport.js';
import { type ReadListener, readDirectly } from './direct-read.js';

/** Node's default of 250 ms gives up on every address but the last, on a busy network. */
const ADDRESS_ATTEMPT_MS = 2000;
const MANY_CONNECTIONS = 1000;

type Protocol = 'http/1.1' | 'h2';

interface Reading {
  readonly listener: ReadListener;
  readonly buffer: Buffer;
}

function onreadOf({ listener, buffer }: Reading): OnReadOpts {
  const callback = (length: number): boolean => {
    listener.onRead(length);
    return true;
  };
  return { buffer, callback };
}

function address(origin: string): { host: string; port: number } {
  const { hostname, port, protocol } = new URL(origin);
  const host = hostname.replace(/^\[|\]$/g, '');
  return { host, port: Number(port || (protocol === 'https:' ? 443 : 80)) };
}

/** Node ignores `onread` for TLS on a socket that is already open, as a tunnel is. */
function imitateOnread(socket: Socket, { buffer, callback }: OnReadOpts): void {
  const into = buffer as Buffer;
  socket.on('data', (bytes: Buffer) => {
    for (let at = 0; at < bytes.length; at += into.length) callback(bytes.copy(into, 0, at), into);
  });
}

/** Opens sockets to one endpoint: plain, TLS, to a proxy, or TLS through a proxy's tunnel. */
export class Dialer {
  private readonly settings: TransportSettings;
  private readonly protocol: Protocol;
  private readonly isSecure: boolean;
  private readonly server: { host: string; port: number };
  private readonly firstHop: { host: string; port: number };
  private readonly opening = new Set<Socket>();
  private context: SecureContext | null = null;
  private dialed = 0;
  private localAddress: string | undefined;
  private session: Buffer | undefined;

  constructor(settings: TransportSettings, protocol: Protocol = 'http/1.1') {
    this.settings = settings;
    this.protocol = protocol;
    this.isSecure = settings.endpoint.origin.startsWith('https:');
    this.server = address(settings.endpoint.origin);
    this.firstHop = address(settings.target.proxy ?? settings.endpoint.origin);
  }

  /** True when requests go to a proxy as they are, and must name the whole URL. */
  get isForwarded(): boolean {
    return this.settings.target.proxy !== null && !this.isSecure && this.protocol === 'http/1.1';
  }

  /** With `reading`, the socket reads into that buffer, which makes no garbage. */
  async dial(reading?: Reading): Promise<Socket> {
    const onread = reading && onreadOf(reading);
    const route: TcpNetConnectOpts = {
      ...this.firstHop,
      ...this.localSide(),
      autoSelectFamily: true,
      autoSelectFamilyAttemptTimeout: ADDRESS_ATTEMPT_MS,
    };
    const direct = (socket: Socket): Socket => {
      if (reading !== undefined) readDirectly(socket, reading.listener);
      return socket;
    };
    if (this.isSecure && this.settings.target.proxy === null)
      return direct(await this.secure({ ...route, onread }));

    const plain = net.connect({ ...route, onread: this.isSecure ? undefined : onread });
    await this.opened(plain.setNoDelay(), 'connect');
    this.localAddress ??= plain.localAddress;
    if (this.settings.target.proxy !== null && !this.isForwarded) await this.tunnel(plain);
    if (!this.isSecure) return direct(plain);

    const socket = await this.secure({ socket: plain });
    if (onread !== undefined) imitateOnread(socket, onread);
    return socket;
  }

  /** Ends every attempt that is under way. */
  close(): void {
    for (const socket of this.opening) socket.destroy(new Error('The run has ended.'));
  }

  /**
   * Linux gives even ports to `connect` and odd ones to `bind`. Once the even ones are used up, at
   * about 14,000, each `connect` blocks for milliseconds, so a large load binds every other socket.
   */
  private localSide(): Pick<TcpNetConnectOpts, 'localAddress' | 'family'> {
    const { localAddress } = this;
    if (++this.dialed < MANY_CONNECTIONS || this.dialed % 2 === 0 || !localAddress) return {};
    return { localAddress, family: net.isIP(localAddress) };
  }

  /** Waits for one step of opening, within the connect timeout. */
  private opened(socket: Socket, step: 'connect' | 'data' | 'secureConnect'): Promise<unknown> {
    const { connectTimeoutMs } = this.settings.target;
    const { host, port } = this.firstHop;
    return new Promise((resolve, reject) => {
      const timer = setTimeout(() => {
        const message = `No connection to ${host}:${port} within ${connectTimeoutMs / 1000} s`;
        socket.destroy(new TransportError('connect-timeout', message));
      }, connectTimeoutMs);
      const settle = (): void => {
        clearTimeout(timer);
        this.opening.delete(socket);
      };

      this.opening.add(socket);
      // It stays: the socket is never without a listener for errors.
      socket.on('error', (error) => {
        settle();
        reject(error);
      });
      socket.once(step, (value: unknown) => {
        settle();
        resolve(value);
      });
    });
  }

  private async tunnel(socket: Socket): Promise<void> {
    const authority = `${new URL(this.settings.endpoint.origin).hostname}:${this.server.port}`;
    const { proxyAuthorization } = this.settings.secrets;
    const credentials = proxyAuthorization ? `proxy-authorization: ${proxyAuthorization}\r\n` : '';
    const hungUp = (): void =>
      void socket.destroy(new TransportError('proxy', 'The proxy hung up'));
    socket.once('end', hungUp);
    socket.write(`CONNECT ${authority} HTTP/1.1\r\nhost: ${authority}\r\n${credentials}\r\n`);

    let head = '';
    while (!head.includes('\r\n\r\n') && head.length < 16_384) {
      head += ((await this.opened(socket, 'data')) as Buffer).toString('latin1');
    }
    socket.off('end', hungUp);
    if (/^HTTP\/1\.[01] 2\d\d/.test(head)) {
      // An HTTP/2 server may speak first, and its bytes can come with the proxy's answer.
      const early = head.slice(head.indexOf('\r\n\r\n') + 4);
      if (early !== '') socket.pause().unshift(Buffer.from(early, 'latin1'));
      return;
    }

    socket.destroy();
    throw new TransportError('proxy', `The proxy refused a tunnel: ${head.split('\r\n')[0]}`);
  }

  private async secure(way: ConnectionOptions & { onread?: OnReadOpts }): Promise<Socket> {
    const tls = await import('node:tls');
    const { caCertificates, insecure } = this.settings.target;
    this.context ??= tls.createSecureContext({ ca: caCertificates ?? undefined });

    const { host } = this.server;
    const socket = tls.connect({
      ...way,
      host,
      servername: net.isIP(host) === 0 ? host : undefined,
      secureContext: this.context,
      session: this.session,
      rejectUnauthorized: !insecure,
      ALPNProtocols: [this.protocol],
    });
    socket.on('session', (session: Buffer) => {
      this.session = session;
    });
    await this.opened(socket.setNoDelay(), 'secureConnect');
    this.localAddress ??= socket.localAddress;
    return socket;
  }
}
