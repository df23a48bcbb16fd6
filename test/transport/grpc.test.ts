import { once } from 'node:events';
import { constants, createServer } from 'node:http2';
import net from 'node:net';
import { expect, onTestFinished, test, vi } from 'vitest';
import { loadBackend } from '../../src/backends/load.js';
import { NO_SECRETS } from '../../src/core/secrets.js';
import { openGrpcTransport } from '../../src/transport/grpc/transport.js';
import { probe, proberOf, targetOf, turnOf } from '../backends/probe.js';
import { runJson } from '../support/cli.js';
import { mockServer } from '../support/mock-server.js';
import { reader } from '../support/reader.js';
import { generate, mockTriton, refuseCall, sendFrames, VLLM_MODEL } from '../support/triton.js';
import { streamed } from '../support/triton-schema.js';

const GRPC = { backend: 'triton-grpc' };
const start = (options) => mockTriton({ models: { m: VLLM_MODEL }, ...options });

/** Gives a function that sends one more request over the same transport. */
async function sender(url) {
  const target = targetOf(url, GRPC);
  const backend = await loadBackend(target, NO_SECRETS);
  const prober = proberOf(target);
  const send = (options) => prober.probe(backend, turnOf(), { timeoutMs: 30_000, ...options });
  return { send, prober };
}

async function listen(onSocket) {
  const server = net.createServer((socket) => {
    onTestFinished(() => void socket.destroy());
    onSocket(socket.on('error', () => {}));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void server.close());
  return { server, url: `http://127.0.0.1:${server.address().port}` };
}

test.each([
  [4, 30, 8],
  [undefined, 250, 16],
])(
  "a server's limit of %s streams does not cap %i calls",
  async (maxStreams, calls, connections) => {
    const held = [];
    const handle = (...call) => {
      if (held.push(call) === calls)
        for (const [request, stream] of held) generate(request, stream);
    };
    const mock = await start({ maxStreams, handle });
    const { send } = await sender(mock.url);

    const results = await Promise.all(Array.from({ length: calls }, () => send()));

    expect(results.filter((result) => result.outcome === 'succeeded')).toHaveLength(calls);
    expect(mock.peak).toBe(calls);
    expect(mock.sessions).toHaveLength(connections);
  },
);

test('reuses a connection, and records the connect time on the first call only', async () => {
  const mock = await start();
  const { send } = await sender(mock.url);

  expect((await send()).connectUs).toBeGreaterThan(0);
  expect((await send()).connectUs).toBe(0);
  expect(mock.sessions).toHaveLength(1);
});

test('opens ahead as many connections as the calls will need', async () => {
  const target = targetOf((await start({ maxStreams: 4 })).url);
  const transport = openGrpcTransport(
    {
      endpoint: target.endpoints[0],
      target,
      secrets: NO_SECRETS,
    },
    reader,
  );

  await transport.preconnect(10, 10_000);
  await transport.close();
  expect(transport.connectionsOpened).toBe(3);
});

test('opens a connection for each call when reuse is off', async () => {
  const mock = await start();
  const target = targetOf(mock.url, { ...GRPC, connectionReuse: 'never' });
  const [backend, prober] = [await loadBackend(target, NO_SECRETS), proberOf(target)];
  const send = () => prober.probe(backend, turnOf(), { timeoutMs: 30_000 });

  const results = [await send(), ...(await Promise.all([send(), send()]))];

  expect(results.map(({ outcome }) => outcome)).toEqual(Array(3).fill('succeeded'));
  expect(mock.sessions).toHaveLength(3);
  await vi.waitUntil(() => mock.sessions.every((session) => session.destroyed));
});

test('lets a call finish after GOAWAY, and opens a new connection for the next', async () => {
  const handle = (request, stream) => {
    stream.session.goaway();
    return generate(request, stream, { itlMs: 5 });
  };
  const mock = await start({ handle });
  const { send } = await sender(mock.url);

  expect([(await send()).failure, (await send()).failure]).toEqual([null, null]);
  expect(mock.sessions).toHaveLength(2);
});

test('names a status in the head, and one after tokens, with its decoded message', async () => {
  const early = await start({
    handle: (_request, stream) => refuseCall(stream, 8, 'queue is 100% full'),
  });
  const late = await start({
    handle: (_request, stream) => sendFrames(stream, [streamed({ text_output: 'a' })], 13, 'é'),
  });

  expect((await probe(early.url, GRPC)).failure).toEqual({
    kind: 'grpc-8',
    message: 'queue is 100% full',
  });
  expect((await probe(late.url, GRPC)).failure).toEqual({ kind: 'grpc-13', message: 'é' });
});

test('does not retry a refused stream', async () => {
  const mock = await start({
    handle: (_request, stream) => stream.close(constants.NGHTTP2_REFUSED_STREAM),
  });

  expect((await probe(mock.url, GRPC)).failure.kind).toBe('connection-reset');
  expect(mock.requests).toHaveLength(1);
});

test('cancels a call at the server, and keeps the connection', async () => {
  const mock = await start({ itlMs: 50_000 });
  const { send } = await sender(mock.url);

  for (const _ of [1, 2]) expect((await send({ stopAfterEvents: 1 })).outcome).toBe('cancelled');
  await vi.waitFor(() => expect(mock.open).toBe(0), 20_000);
  expect(mock.sessions).toHaveLength(1);
});

test('closing fails the calls that are open', async () => {
  const mock = await start({ handle: () => {} });
  const { send, prober } = await sender(mock.url);

  const result = send();
  await vi.waitFor(() => expect(mock.open).toBe(1), 20_000);
  await prober.close();
  expect((await result).outcome).toBe('failed');
});

test('carries large messages, keys and headers', async () => {
  const text = 'é'.repeat(300_000);
  const mock = await start({
    handle: (_request, stream) => sendFrames(stream, [streamed({ text_output: text }, true)]),
  });
  const secrets = {
    options: { apiKey: 'CANARY' },
    headers: { host: 'inner.example', connection: 'close', 'x-team': 'a' },
  };
  const result = await probe(mock.url, { ...GRPC, secrets, turn: { prompt: text } });

  expect(result.text === text && mock.requests[0].inputs.text_input === text).toBe(true);
  expect(mock.requests[0].headers).toMatchObject({
    ':authority': 'inner.example',
    authorization: 'Bearer CANARY',
    'content-type': 'application/grpc',
    'x-team': 'a',
  });
});

test('explains a closed port, an HTTP/1.1 port and a silent one', async () => {
  const closed = await listen(() => {});
  await once(closed.server.close(), 'close');
  const http1 = await mockServer(() => {});
  const silent = await listen(() => {});
  const notHttp2 = { kind: 'bad-http', message: expect.stringContaining('gRPC port') };

  expect((await probe(closed.url, GRPC)).failure.kind).toBe('connection-refused');
  expect((await probe(http1.url, GRPC)).failure).toEqual(notHttp2);
  expect((await probe(silent.url, { ...GRPC, connectTimeoutMs: 500 })).failure).toEqual(notHttp2);
});

test("tunnels through a proxy whose answer comes with the server's first bytes", async () => {
  const mock = await start();
  const proxy = await listen(async (client) => {
    await once(client, 'data');
    const upstream = net.connect(mock.port, '127.0.0.1').on('error', () => {});
    const [settings] = await once(upstream, 'data');
    client.write(Buffer.concat([Buffer.from('HTTP/1.1 200 OK\r\n\r\n'), settings]));
    client.pipe(upstream).pipe(client);
  });

  expect(await probe(mock.url, { ...GRPC, proxy: proxy.url })).toMatchObject({
    failure: null,
    events: 3,
  });
});

/** A server that starts `accepted` calls on each connection, and refuses the rest by GOAWAY. */
async function retiringServer(accepted) {
  const ran = [];
  const server = createServer();
  server.on('session', (session) => {
    onTestFinished(() => session.destroy());
    let calls = 0;
    session.on('error', () => {});
    session.on('stream', (stream) => {
      stream.on('error', () => {}).resume();
      if (++calls > accepted) return;
      if (calls === accepted) session.goaway(constants.NGHTTP2_NO_ERROR, stream.id);
      ran.push(stream.id);
      sendFrames(stream, [[5, streamed({ text_output: 'a' }, true)]]);
    });
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void server.close());
  return { ran, url: `http://127.0.0.1:${server.address().port}` };
}

test('resends the calls that a GOAWAY refused, so that each runs once', async () => {
  const { ran, url } = await retiringServer(3);
  const { send } = await sender(url);

  const results = await Promise.all(Array.from({ length: 10 }, () => send()));

  expect(results.map(({ failure }) => failure)).toEqual(Array(10).fill(null));
  expect(ran).toHaveLength(10);
  expect(results.map(({ resends }) => resends).sort()).toEqual([0, 0, 0, 1, 1, 1, 2, 2, 2, 3]);
  expect(results[9].connectUs).toBeGreaterThan(results[0].connectUs);
});

test('stops resending to a server that refuses every call and hangs up', async () => {
  const SETTINGS = Buffer.from('000000040000000000', 'hex');
  const GOAWAY_BEFORE_ANY = Buffer.from('0000080700000000000000000000000000', 'hex');
  const { url } = await listen((socket) => {
    socket.write(SETTINGS);
    socket.on('data', (bytes) => bytes.includes('text_input') && socket.end(GOAWAY_BEFORE_ANY));
  });

  const { failure, resends } = await probe(url, GRPC);
  expect([failure.kind, resends]).toEqual(['connection-reset', 16]);
});

test('a run counts its resends, and fails no request', async () => {
  const { ran, url } = await retiringServer(5);
  const load = '--no-preflight --model m --requests 40 --max-concurrency 8 --workers 1';
  const { summary } = await runJson(['--url', url, '--backend', 'triton-grpc', ...load.split(' ')]);

  expect([summary.requests.succeeded, ran.length]).toEqual([40, 40]);
  expect(summary.client.resends).toBeGreaterThan(0);
  expect(summary.verdict.findings.map(({ code }) => code)).toContain('requests-resent');
});
