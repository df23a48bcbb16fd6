import dns from 'node:dns';
import { once } from 'node:events';
import http from 'node:http';
import { expect, onTestFinished, test, vi } from 'vitest';
import { loadBackend } from '../../src/backends/load.js';
import { NO_SECRETS } from '../../src/core/secrets.js';
import { Exchange } from '../../src/engine/exchange/exchange.js';
import { Reply } from '../../src/engine/exchange/reply.js';
import { addSecrets, encodeTurn, openTransport } from '../../src/engine/exchange/request.js';
import { targetOf, turnOf } from '../backends/probe.js';
import { DONE, token } from '../support/mock-server.js';
import { reader } from '../support/reader.js';

/** Only Linux answers on every address of 127/8. */
const onLinux = test.runIf(process.platform === 'linux');
const until = (condition) => vi.waitUntil(condition, { timeout: 30_000 });

/** A server on each address, all on one port. `idleMs` closes connections that send nothing. */
async function startPods(addresses, { idleMs = 0 } = {}) {
  const pods = { port: 0, requests: addresses.map(() => 0), connections: 0, open: 0 };
  for (const [index, address] of addresses.entries()) {
    const server = http.createServer((request, response) => {
      pods.requests[index]++;
      request.resume().on('end', () => response.end(token('a') + DONE));
    });
    server.on('connection', (socket) => {
      pods.connections++;
      pods.open++;
      socket.on('close', () => pods.open--);
      if (idleMs) setTimeout(() => socket.bytesRead === 0 && socket.destroy(), idleMs);
    });
    await once(server.listen(pods.port, address), 'listening');
    onTestFinished(() => {
      server.closeAllConnections();
      server.close();
    });
    pods.port = server.address().port;
  }
  return pods;
}

async function clientOf(port, addresses, fields = {}) {
  const lookup = vi.spyOn(dns, 'lookup').mockImplementation((_name, _options, done) =>
    done(
      null,
      addresses.map((address) => ({ address, family: address.includes(':') ? 6 : 4 })),
    ),
  );
  onTestFinished(() => lookup.mockRestore());
  const target = targetOf(`http://pods.test:${port}`, fields);
  const [endpoint] = target.endpoints;
  const backend = await loadBackend(target, NO_SECRETS);
  const transport = await openTransport('sse', { endpoint, target, secrets: NO_SECRETS }, reader);
  onTestFinished(() => transport.close());

  const send = async () => {
    const request = addSecrets(encodeTurn(backend, endpoint, turnOf()), NO_SECRETS);
    const settings = { timeoutMs: 20_000, redact: String };
    const seen = await new Promise((resolve) =>
      new Exchange(new Reply(backend, turnOf(), false), settings, resolve).start(
        transport,
        request,
      ),
    );
    await new Promise(setImmediate);
    return seen;
  };
  const sendInTurn = async (count) => {
    const results = [];
    while (results.length < count) results.push(await send());
    return results;
  };
  return { transport, send, sendInTurn };
}

const ADDRESSES = ['127.0.0.2', '127.0.0.3', '127.0.0.4'];

onLinux('spreads even a single stream of requests over every address that accepts', async () => {
  const pods = await startPods(ADDRESSES);
  const client = await clientOf(pods.port, ['127.0.0.9', ...ADDRESSES]);
  await client.transport.preconnect(1, 20_000);

  const results = await client.sendInTurn(30);

  expect(pods.requests).toEqual([10, 10, 10]);
  expect(results.map(({ connectUs }) => connectUs)).toEqual(Array(30).fill(0));
});

onLinux('takes in an address that the name gains during the run', async () => {
  const pods = await startPods(ADDRESSES);
  const addresses = ADDRESSES.slice(0, 1);
  const client = await clientOf(pods.port, addresses);
  await client.sendInTurn(3);
  addresses.splice(0, 1, ...ADDRESSES.slice(1));

  await until(async () => (await client.send()) && pods.requests[2] > 0);
  const [gone] = pods.requests;
  await client.sendInTurn(10);
  expect(pods.requests[0]).toBe(gone);
  expect(Math.min(...pods.requests.slice(1))).toBeGreaterThanOrEqual(5);
});

test('keeps to the first family that accepts, on one connection', async () => {
  const pods = await startPods(['127.0.0.1']);
  const client = await clientOf(pods.port, ['::1', '127.0.0.1']);

  await client.sendInTurn(5);
  expect([pods.requests, pods.connections]).toEqual([[5], 1]);
});

onLinux('names every address that refused', async () => {
  const pods = await startPods(['127.0.0.1']);
  const { failure } = await (await clientOf(pods.port, ADDRESSES)).send();

  expect(failure.kind).toBe('connection-refused');
  for (const address of ADDRESSES) expect(failure.message).toContain(address);
});

test('opens a connection for each request when reuse is off, and records the connect time', async () => {
  const pods = await startPods(['127.0.0.1']);
  const client = await clientOf(pods.port, ['127.0.0.1'], { connectionReuse: 'never' });
  await client.transport.preconnect(10, 20_000);

  const results = await client.sendInTurn(6);

  expect(
    results.filter(({ outcome, connectUs }) => outcome === 'succeeded' && connectUs > 0),
  ).toHaveLength(6);
  expect(pods.connections).toBe(6);
  await until(() => pods.open === 0);
});

test('loses no request to a server that closes connections which were opened ahead', async () => {
  const pods = await startPods(['127.0.0.1'], { idleMs: 1000 });
  const client = await clientOf(pods.port, ['127.0.0.1']);
  await client.transport.preconnect(100, 20_000);
  expect(client.transport.connectionsOpened).toBe(101);
  await until(() => pods.connections === 101 && pods.open === 0);

  const results = await Promise.all(Array.from({ length: 20 }, client.send));
  expect(results.map(({ outcome }) => outcome)).toEqual(Array(20).fill('succeeded'));
});
