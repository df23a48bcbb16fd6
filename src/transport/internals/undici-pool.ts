/**
 * undici's Pool, with changes that reach past its public interface. Its version is therefore
 * pinned, and a test fails if one stops having its effect.
 */
import { createRequire } from 'node:module';
import type { Socket } from 'node:net';
import { Stream } from 'node:stream';
import type { Client, Dispatcher, Pool } from 'undici';

// The package's index also loads fetch, WebSocket and mocks, which triples the cost of start-up.
const require = createRequire(import.meta.url);
const UndiciPool: typeof Pool = require('undici/lib/dispatcher/pool.js');
const UndiciClient: typeof Client = require('undici/lib/dispatcher/client.js');
const symbols: Record<
  'kGetDispatcher' | 'kAddClient',
  symbol
> = require('undici/lib/dispatcher/pool-base.js');
const { kSize }: { kSize: symbol } = require('undici/lib/core/symbols.js');

type Internals = Record<symbol, unknown>;

function hasRequest(client: Client): boolean {
  return (client as unknown as Internals)[kSize] !== 0;
}

/** Allocating this much for each request would make the collector pause the thread often. */
const MAX_ASSEMBLY_BYTES = 4 * 1024 * 1024;
/** Requests are assembled in one reused buffer, and leave in one write. */
let assembly = Buffer.allocUnsafeSlow(128 * 1024);

export interface PooledConnection {
  readonly address: string;
  readonly pooled: PooledSocket;
}

export type Connector = (address: string) => Promise<PooledConnection>;

/**
 * The few members of a socket that undici's HTTP/1.1 client uses. A real `Duplex` would buffer and
 * schedule several callbacks for each read and write.
 */
export class PooledSocket extends Stream {
  destroyed = false;
  errored: Error | null = null;
  private unread: Buffer | null = null;
  private isCorked = false;
  private head = '';

  constructor(private readonly wire: { write(bytes: Buffer): void; destroy(): void }) {
    super();
  }

  /** undici parses the bytes, and runs its callbacks, during this call. */
  feed(bytes: Buffer): void {
    this.unread = bytes;
    this.emit('readable');
  }

  /** undici writes a head as text and then, under a cork, a body as bytes. */
  write(chunk: string | Buffer): boolean {
    if (typeof chunk !== 'string') this.send(this.head, chunk);
    else if (this.isCorked) this.head = chunk;
    else this.wire.write(Buffer.from(chunk, 'latin1'));
    return true;
  }

  cork(): void {
    this.isCorked = true;
  }

  uncork(): void {
    this.isCorked = false;
  }

  read(): Buffer | null {
    const { unread } = this;
    this.unread = null;
    return unread;
  }

  /** undici pauses its parser only as it closes the connection, so these bytes are not needed. */
  unshift(): void {}

  destroy(error: Error | null = null): this {
    if (this.destroyed) return this;
    this.destroyed = true;
    this.errored = error;
    this.wire.destroy();
    process.nextTick(() => {
      if (error !== null && this.listenerCount('error') > 0) this.emit('error', error);
      this.emit('close');
    });
    return this;
  }

  private send(head: string, body: Buffer): void {
    const length = head.length + body.length;
    if (length > assembly.length && length <= MAX_ASSEMBLY_BYTES) {
      assembly = Buffer.allocUnsafeSlow(MAX_ASSEMBLY_BYTES);
    }
    const bytes =
      length <= assembly.length ? assembly.subarray(0, length) : Buffer.allocUnsafe(length);
    bytes.write(head, 0, 'latin1');
    bytes.set(body, head.length);
    this.wire.write(bytes);
  }
}

/** A Pool that keeps idle clients on a stack for each address. Its own search visits every busy one. */
export class AddressPool {
  readonly pool: Pool;
  private readonly idle = new Map<string, Client[]>();
  private chosen: Client | null = null;

  constructor(
    private readonly origin: string,
    private readonly options: Client.Options,
    private readonly connector: Connector,
  ) {
    this.pool = new UndiciPool(origin, { ...options, connect() {} });
    (this.pool as unknown as Internals)[symbols.kGetDispatcher] = () => this.chosen;
  }

  dispatch(
    address: string,
    request: Dispatcher.DispatchOptions,
    handler: Dispatcher.DispatchHandler,
  ): void {
    const idle = this.idleClients(address);
    let client = idle.pop();
    while (client !== undefined && hasRequest(client)) client = idle.pop();
    client ??= this.addClient(address);

    this.chosen = client;
    this.pool.dispatch(request, handler);
    // A request that was refused at once left the client idle, and no `drain` will follow.
    if (!hasRequest(client)) idle.push(client);
  }

  private idleClients(address: string): Client[] {
    let clients = this.idle.get(address);
    if (clients === undefined) {
      clients = [];
      this.idle.set(address, clients);
    }
    return clients;
  }

  private addClient(preferred: string): Client {
    let address = preferred;
    // The Pool forgets a client that could not connect.
    let isDropped = false;
    const client = new UndiciClient(this.origin, {
      ...this.options,
      connect: (_options, done) => {
        this.connector(address).then(
          (connection) => {
            address = connection.address;
            done(null, connection.pooled as unknown as Socket);
          },
          (error: Error) => {
            isDropped = true;
            done(error, null);
          },
        );
      },
    });
    const add = (this.pool as unknown as Internals)[symbols.kAddClient] as (one: Client) => void;
    add.call(this.pool, client);
    return client.on('drain', () => isDropped || this.idleClients(address).push(client));
  }
}
