import { randomUUID } from 'node:crypto';
import { readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import http from 'node:http';
import net from 'node:net';
import { join } from 'node:path';
import { generate } from 'selfsigned';
import { expect, onTestFinished, test } from 'vitest';
import { cli, runJson, scratch } from '../support/cli.js';
import { DONE, mockServer, sendJson, sendStream, token, usage } from '../support/mock-server.js';
import { reader } from '../support/reader.js';
import { mockTriton, VLLM_MODEL } from '../support/triton.js';

const DIRECT = [
  '--no-preflight',
  '--model',
  'm',
  '--input-tokens',
  20,
  '--output-tokens',
  10,
  '--requests',
  3,
];
const TOKENS = Array.from({ length: 10 }, (_, index) => [index * 10, token('a')]);
const answer = (_, response) => sendStream(response, [...TOKENS, usage(10), DONE]);
const codes = ({ verdict }) => verdict.findings.map(({ code }) => code);

async function secureIdentity() {
  const extensions = [{ name: 'subjectAltName', altNames: [{ type: 7, ip: '127.0.0.1' }] }];
  const made = await generate([{ name: 'commonName', value: randomUUID() }], {
    keyType: 'ec',
    algorithm: 'sha256',
    extensions,
  });
  const caFile = join(scratch(), 'ca.pem');
  writeFileSync(caFile, `${made.private}\n${made.cert}`);
  return { caFile, tls: { key: made.private, cert: made.cert } };
}

async function secureServer(handle = answer) {
  const { caFile, tls } = await secureIdentity();
  return { caFile, server: await mockServer(handle, { tls }) };
}

/** Tunnels CONNECT, and buffers whole replies to plain requests. */
async function bufferingProxy() {
  const seen = [];
  const proxy = http.createServer((request, response) => {
    seen.push(request.headers['proxy-authorization']);
    const onward = http.request(request.url, { method: request.method }, async (reply) => {
      response.end(Buffer.concat(await reply.toArray()));
    });
    request.pipe(onward);
  });
  proxy.on('connect', (request, socket) => {
    seen.push(request.headers['proxy-authorization']);
    const onward = net.connect(Number(request.url.split(':')[1]), '127.0.0.1', () => {
      socket.write('HTTP/1.1 200 OK\r\n\r\n');
      socket.pipe(onward).pipe(socket);
    });
    for (const end of [socket, onward]) end.on('error', () => {});
  });
  await new Promise((resolve) => proxy.listen(0, '127.0.0.1', resolve));
  onTestFinished(() => void proxy.close());
  return { seen, address: `127.0.0.1:${proxy.address().port}` };
}

test('supports HTTPS with a custom CA, insecurely and through a tunnel, and explains a failure', async () => {
  const [{ server, caFile }, proxy] = await Promise.all([secureServer(), bufferingProxy()]);
  const ways = [['--ca-file', caFile], ['--insecure', '--proxy', `u:p@${proxy.address}`], []];
  const [trusted, tunnelled, refused] = await Promise.all(
    ways.map((way) => runJson(['--url', server.url, ...DIRECT, ...way])),
  );

  expect([trusted.summary.client.token_events, tunnelled.summary.client.token_events]).toEqual([
    30, 30,
  ]);
  expect(readFileSync(join(trusted.folder, 'plan.json'), 'utf8')).not.toContain('PRIVATE');
  expect(proxy.seen[0]).toBe('Basic dTpw');
  for (const { summary } of [trusted, tunnelled])
    expect(summary.client.timestamps).toBe(reader.source);
  expect(refused.summary.errors).toMatchObject([{ kind: 'tls', count: 3 }]);
});

test('over TLS, carries large bodies both ways, and detects a truncated reply', async () => {
  const { server, caFile } = await secureServer(({ index }, response) => {
    if (index === 0) return sendStream(response, [token('a'.repeat(3_000_000)), usage(1), DONE]);
    response.writeHead(200).write(token('a'), () => response.socket.destroy());
  });
  const flags = [...DIRECT, '--input-tokens', 200_000, '--ca-file', caFile];
  const { summary } = await runJson(['--url', server.url, ...flags]);

  expect(server.requests[0].text.length).toBeGreaterThan(500_000);
  expect(summary.requests).toMatchObject({ succeeded: 1, failed: 2 });
  expect(summary.errors).toMatchObject([{ kind: 'truncated', count: 2 }]);
});

test('supports gRPC over TLS, on the same timestamps', async () => {
  const { caFile, tls } = await secureIdentity();
  const triton = await mockTriton({ models: { m: VLLM_MODEL }, tls });
  const flags = ['--backend', 'triton-grpc', '--ca-file', caFile, '--max-concurrency', 3];
  const { summary } = await runJson(['--url', triton.url, ...DIRECT, ...flags]);

  expect([summary.requests.succeeded, summary.client.timestamps]).toEqual([3, reader.source]);
  expect(summary.latency_ms.ttft.count).toBe(3);
});

test('opens a connection for each request with --connection-reuse never', async () => {
  const server = await mockServer(answer);
  const { summary } = await runJson([
    '--url',
    server.url,
    ...DIRECT,
    '--connection-reuse',
    'never',
  ]);

  expect([server.connections, summary.client.connections_opened]).toEqual([3, 3]);
  expect(summary.latency_ms.connect.min).toBeGreaterThan(0);
});

test('uses a proxy only when asked, says so, and warns that it buffers', async () => {
  const [server, proxy] = await Promise.all([mockServer(answer), bufferingProxy()]);
  const env = { HTTP_PROXY: `http://${proxy.address}`, http_proxy: `http://${proxy.address}` };

  const direct = await runJson(['--url', server.url, ...DIRECT], { env });
  expect(proxy.seen).toEqual([]);
  expect(codes(direct.summary)).not.toContain('buffered-stream');

  const proxied = await runJson(['--url', server.url, ...DIRECT, '--proxy', proxy.address]);
  expect(proxy.seen).toHaveLength(3);
  expect(proxied.stderr).toContain(`proxy http://${proxy.address}`);
  expect(codes(proxied.summary)).toContain('buffered-stream');
});

test('delivers every secret, and prints and stores none, though the server quotes them', async () => {
  const quote = ({ url, headers, body }) => JSON.stringify([url, headers, body.api_key, 'CANARY1']);
  const server = await mockServer(
    (request, response) =>
      request.index > 5 && request.index % 2
        ? sendJson(response, 401, { error: quote(request) })
        : sendStream(response, [token(quote(request)), usage(1), DONE]),
    { models: ['m'] },
  );
  const args = [
    ...['--url', `http://user:CANARY1@127.0.0.1:${server.port}/openai?api-version=1&key=CANARY2`],
    ...['--header', 'api-key: CANARY3', '--extra-body', '{"api_key":"CANARY4","top_k":3}'],
    ...['--requests', 10, '--record-events', '-v', '--out', 'run'],
  ];
  const { stdout, stderr, cwd, code } = await cli(args, { env: { OPENAI_API_KEY: 'CANARY5' } });

  expect(code).toBe(0);
  expect(server.requests.at(-1)).toMatchObject({
    url: '/openai/v1/chat/completions?api-version=1&key=CANARY2',
    headers: { 'api-key': 'CANARY3', authorization: `Basic ${btoa('user:CANARY1')}` },
    body: { api_key: 'CANARY4', top_k: 3 },
  });
  const files = readdirSync(cwd, { recursive: true })
    .map((name) => join(cwd, name))
    .filter((path) => statSync(path).isFile());
  const everything = [stdout, stderr, ...files.map((path) => readFileSync(path, 'latin1'))].join();
  expect(everything).toContain('[redacted]');
  expect(everything).not.toMatch(new RegExp(`CANARY|${btoa('user:CANARY1')}`));
});

test.each([
  [['--model', 'm'], /--simulate/],
  [['--slo', 'errors=1%'], /--simulate/],
  [['--rat', 5], /--rate/],
  [['--timestamps', 'hardware'], /kernel/],
  [['--connection-reuse', 'always'], /pooled/],
  [['reprot'], /Try loadgen report/],
  [['--shard', '0/2', '--max-concurrency', 2], /--seed/],
  [['--start-at', '2001-01-01T00:00:00Z'], /ago/],
])('refuses %j with exit 2 and nothing on stdout', async (args, message) => {
  expect(await cli([...args, '--json'], { env: { LOADGEN_URL: '' } })).toMatchObject({
    code: 2,
    stdout: '',
    stderr: expect.stringMatching(message),
  });
});

test("trusts an authority in the system's store, beside those that Node is given", async () => {
  const [system, extra] = await Promise.all([secureServer(), secureServer()]);
  const urls = ['--url', system.server.url, '--url', extra.server.url];
  const env = { SSL_CERT_FILE: system.caFile, NODE_EXTRA_CA_CERTS: extra.caFile };
  const { summary } = await runJson([...urls, ...DIRECT, '--requests', 4], { env });

  expect(summary.requests.succeeded).toBe(4);
  expect([system.server.requests.length, extra.server.requests.length]).toEqual([2, 2]);
});
