import { setTimeout as delay } from 'node:timers/promises';
import zlib from 'node:zlib';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { loadBackend } from '../../src/backends/load.js';
import { openProber } from '../../src/engine/exchange/prober.js';
import { makePlan } from '../../src/options/make-plan.js';
import { probeTurn } from '../../src/preflight/probes/probe-turn.js';
import { Decompressor } from '../../src/transport/http/decompressor.js';
import { DONE, mockServer, token, usage } from '../support/mock-server.js';

const REPLY = [token('a'), token('b'), token('c'), usage(3), DONE];
const GZIPPED = zlib.gzipSync(REPLY.join(''));
const CODINGS = [
  ['gzip', zlib.createGzip],
  ['deflate', zlib.createDeflate],
  ['br', zlib.createBrotliCompress],
  ['zstd', zlib.createZstdCompress],
].filter(([, create]) => create);

/** Sends two requests on one prober, and returns the second's result. */
async function ask(handle, options = {}) {
  const server = await mockServer(handle);
  const { plan, secrets } = await makePlan({ url: server.url, model: 'demo', ...options });
  const prober = openProber(plan.target, secrets, plan.target.endpoints[0]);
  const backend = await loadBackend(plan.target, secrets);
  const send = () => prober.probe(backend, probeTurn('demo', 'hi', 3), { timeoutMs: 20_000 });
  await send();
  const result = await send();
  await prober.close();
  return { ...result, server };
}

const sending = (status, coding, body) => (_, response) =>
  response.writeHead(status, { 'content-encoding': coding }).end(body);

test('asks for no compression unless a header does', async () => {
  const asked = async (options) =>
    (await ask(sending(200, 'identity', REPLY.join('')), options)).server.requests[0].headers;

  expect((await asked())['accept-encoding']).toBe('identity');
  expect((await asked({ header: 'Accept-Encoding: gzip' }))['accept-encoding']).toBe('gzip');
});

test.each(CODINGS)('reads a %s stream that is flushed after each event', async (coding, create) => {
  const result = await ask(async (_, response) => {
    const encoder = create();
    encoder.pipe(response.writeHead(200, { 'content-encoding': coding.toUpperCase() }));
    for (const piece of REPLY) {
      encoder.write(piece);
      await new Promise((resolve) => encoder.flush(resolve));
    }
    encoder.end();
  });
  expect(result).toMatchObject({ outcome: 'succeeded', text: 'abc', events: 3, outputTokens: 3 });
});

test('gives each byte the time of the read that made it decodable, wherever reads end', async () => {
  const decodable = (length) =>
    zlib.gunzipSync(GZIPPED.subarray(0, length), { finishFlush: zlib.constants.Z_SYNC_FLUSH });
  const cuts = fc.uniqueArray(fc.integer({ min: 1, max: GZIPPED.length - 1 }));

  const keepsTimes = async (inner) => {
    const ends = [...inner.sort((one, other) => one - other), GZIPPED.length];
    const times = [];
    const endUs = await new Promise((onEnd, onError) => {
      const onData = (_, start, end, { atUs }) => times.push(...Array(end - start).fill(atUs));
      const body = new Decompressor('gzip', { onData, onEnd, onError }, null);
      const stamp = {};
      for (const [read, end] of ends.entries()) {
        body.onData(GZIPPED, ends[read - 1] ?? 0, end, Object.assign(stamp, { atUs: end }));
      }
      body.onEnd(9999);
    });

    const lengths = ends.map((end) => decodable(end).length);
    const expected = [...REPLY.join('')].map((_, at) => ends[lengths.findIndex((it) => it > at)]);
    expect([times, endUs]).toEqual([expected, 9999]);
  };
  await fc.assert(fc.asyncProperty(cuts, keepsTimes), { seed: 1, numRuns: 30 });
});

test.each([
  ['http-429', 'Slow down', 429, 'gzip', zlib.gzipSync('{"error":{"message":"Slow down"}}')],
  ['http-502', 'no body', 502, 'gzip', ''],
  ['bad-frame', 'incorrect header check', 200, 'gzip', REPLY.join('')],
  ['bad-frame', 'compressed with gzip, br', 200, 'gzip, br', GZIPPED],
  ['truncated', 'unexpected end', 200, 'gzip', GZIPPED.subarray(0, 60)],
  ['too-large', '', 200, 'gzip', zlib.gzipSync(`data: ${'a'.repeat(9 * 2 ** 20)}`)],
])('a compressed reply fails as %s: %s', async (kind, words, ...reply) => {
  const { failure } = await ask(sending(...reply));
  expect(failure).toEqual({ kind, message: expect.stringContaining(words) });
});

test('ignores padding after the compressed data', async () => {
  const { outcome } = await ask(sending(200, 'gzip', Buffer.concat([GZIPPED, Buffer.alloc(9)])));
  expect(outcome).toBe('succeeded');
});

test('keeps the tokens that came before a connection broke', async () => {
  const result = await ask(async (_, response) => {
    const start = zlib.gzipSync(token('a'), { finishFlush: zlib.constants.Z_SYNC_FLUSH });
    response.writeHead(200, { 'content-encoding': 'gzip' }).write(start);
    await delay(0);
    response.socket.end();
  });
  expect(result).toMatchObject({ failure: { kind: 'truncated' }, text: 'a' });
});
