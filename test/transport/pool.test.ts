import { request } from 'undici';
import { expect, onTestFinished, test, vi } from 'vitest';
import { createPool } from '../../src/transport/pool.js';
import { mockServer } from '../support/mock-server.js';

test("reuses idle connections without undici's own search", async () => {
  const server = await mockServer((_, response) => response.end('ok'));
  const pool = createPool(server.url, {});
  onTestFinished(() => pool.destroy());
  const prototype = Object.getPrototypeOf(pool);
  const search = Object.getOwnPropertySymbols(prototype).find(
    ({ description }) => description === 'get dispatcher',
  );
  const scan = vi.spyOn(prototype, search);
  const ask = async () => (await request(server.url, { dispatcher: pool })).body.text();

  for (let round = 0; round < 3; round++) {
    expect(await Promise.all(Array.from({ length: 20 }, ask))).toEqual(Array(20).fill('ok'));
    await vi.waitUntil(() => pool.stats.free === 20);
  }
  expect([server.connections, scan.mock.calls.length]).toEqual([20, 0]);
});
