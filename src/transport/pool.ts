/**
 * undici's Pool, with two changes that reach past its public interface. Its version is therefore
 * pinned, and a test fails if either stops having its effect.
 */
import { createRequire } from 'node:module';
import type { Client, Pool } from 'undici';

// The package's index also loads fetch, WebSocket and mocks, which triples the cost of start-up.
const require = createRequire(import.meta.url);
const UndiciPool: typeof Pool = require('undici/lib/dispatcher/pool.js');
const UndiciClient: typeof Client = require('undici/lib/dispatcher/client.js');
const symbols: Record<
  'kGetDispatcher' | 'kAddClient' | 'kNeedDrain',
  symbol
> = require('undici/lib/dispatcher/pool-base.js');

type Internals = Record<symbol, unknown>;

/** A Pool that keeps its idle clients on a stack. Its own search visits every busy one, twice. */
export function createPool(origin: string, options: Client.Options): Pool {
  const pool = new UndiciPool(origin, options);
  const addClient = (pool as unknown as Internals)[symbols.kAddClient] as (client: Client) => void;
  const idle: Client[] = [];
  const dropped = new WeakSet<Client>();

  function onDrain(this: Client): void {
    idle.push(this);
  }

  /** The Pool forgets a client that could not connect. */
  function onConnectionError(this: Client): void {
    dropped.add(this);
  }

  (pool as unknown as Internals)[symbols.kGetDispatcher] = (): Client => {
    for (let top = idle.at(-1); top !== undefined; top = idle.at(-1)) {
      if (!(top as unknown as Internals)[symbols.kNeedDrain] && !dropped.has(top)) return top;
      idle.pop();
    }
    const client = new UndiciClient(origin, options);
    addClient.call(pool, client);
    client.on('drain', onDrain).on('connectionError', onConnectionError);
    idle.push(client);
    return client;
  };
  return pool;
}
