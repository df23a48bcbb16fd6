import { expect, onTestFinished, test, vi } from 'vitest';
import { Dialer } from '../../src/transport/dial.js';
import { HttpConnection } from '../../src/transport/http/connection.js';
import { AddressPool } from '../../src/transport/internals/undici-pool.js';
import { targetOf } from '../backends/probe.js';
import { mockServer } from '../support/mock-server.js';
import { reader } from '../support/reader.js';

test("reuses idle connections without undici's own search", async () => {
  const server = await mockServer((_, response) => response.end());
  const target = targetOf(server.url);
  const dialer = new Dialer({ endpoint: target.endpoints[0], target, secrets: {} }, reader);
  const clients = new AddressPool(server.url, {}, (preferred) =>
    dialer.dial(preferred, (socket, address) => new HttpConnection(socket, address, () => null)),
  );
  const { pool } = clients;
  onTestFinished(() => pool.destroy());
  const prototype = Object.getPrototypeOf(pool);
  const search = Object.getOwnPropertySymbols(prototype).find(
    ({ description }) => description === 'get dispatcher',
  );
  const scan = vi.spyOn(prototype, search);
  const ask = (path = '/') =>
    new Promise((resolve) => {
      const handler = {
        onRequestStart() {},
        onResponseStart: (_, status) => resolve(status),
        onResponseError: (_, error) => resolve(error.code),
      };
      clients.dispatch('127.0.0.1', { method: 'GET', path }, handler);
    });

  for (let round = 0; round < 3; round++) {
    expect(await Promise.all(Array.from({ length: 20 }, () => ask()))).toEqual(Array(20).fill(200));
    await vi.waitUntil(() => pool.stats.free === 20);
    expect(await ask('no path')).toBe('UND_ERR_INVALID_ARG');
  }
  expect([server.connections, scan.mock.calls.length]).toEqual([20, 0]);
});
