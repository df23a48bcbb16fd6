import net from 'node:net';
import { setTimeout as delay, setImmediate as nextTurn } from 'node:timers/promises';
import { expect, onTestFinished, test } from 'vitest';
import { loadBackend } from '../../src/backends/load.js';
import { describeError } from '../../src/engine/exchange/failures.js';
import { openProber } from '../../src/engine/exchange/prober.js';
import { readTarget } from '../../src/options/target.js';
import {
  DONE,
  delta,
  event,
  mockServer,
  sendJson,
  sendStream,
  token,
  usage,
} from '../support/mock-server.js';
import { reader } from '../support/reader.js';

const TURN = {
  conversation: 0,
  turn: 0,
  model: 'm',
  messages: [{ role: 'user', content: 'hi' }],
  prompt: 'hi',
  inputTokens: 1,
  outputTokens: 200,
};

async function openSender(url, options = {}) {
  const { target, secrets } = readTarget({ url, ...options });
  const prober = openProber(target, secrets, target.endpoints[0], reader);
  onTestFinished(() => prober.close());
  const backend = await loadBackend(target, secrets);
  return (timeoutMs = 20_000) => prober.probe(backend, TURN, { timeoutMs });
}

async function probeStream(steps, options) {
  const server = await mockServer((_, response) => sendStream(response, steps));
  return (await openSender(server.url, options))();
}

/** A server that answers each request by writing these pieces, one per tick, with no HTTP library. */
async function rawServer(pieces, { close = false } = {}) {
  const sockets = [];
  const server = net.createServer({ noDelay: true }, (socket) => {
    sockets.push(socket.on('error', () => {}));
    socket.on('data', async () => {
      for (const piece of pieces) {
        socket.write(piece);
        await nextTurn();
      }
      if (close) socket.end();
    });
  });
  await new Promise((resolve) => server.listen(0, '127.0.0.1', resolve));
  onTestFinished(() => {
    for (const socket of sockets) socket.destroy();
    server.close();
  });
  return { url: `127.0.0.1:${server.address().port}`, sockets };
}

const ttftMs = ({ firstUs, sentUs }) => (firstUs - sentUs) / 1000;
const chunk = (text) => `${Buffer.byteLength(text).toString(16)}\r\n${text}\r\n`;
const CHUNKED = 'HTTP/1.1 200 OK\r\ntransfer-encoding: chunked\r\n\r\n';
const BODY = token('a') + token('日') + token('🙂') + DONE;

test.each([
  ['chunks', `${CHUNKED}${chunk(BODY.slice(0, 70))}${chunk(BODY.slice(70))}0\r\n\r\n`, false],
  [
    'hints and trailers',
    `HTTP/1.1 103 Early Hints\r\n\r\n${CHUNKED}${chunk(BODY)}0\r\nx: y\r\n\r\n`,
    false,
  ],
  [
    'a length',
    `HTTP/1.1 200 OK\r\ncontent-length: ${Buffer.byteLength(BODY)}\r\n\r\n${BODY}`,
    false,
  ],
  ['a closed connection', `HTTP/1.0 200 OK\r\n\r\n${BODY}`, true],
])('reads a response with %s alike, whole or a byte at a time', async (_, response, close) => {
  for (const pieces of [
    [response],
    [...Buffer.from(response)].map((byte) => Buffer.from([byte])),
  ]) {
    const server = await rawServer(pieces, { close });
    const send = await openSender(server.url);

    for (let request = 0; request < 3; request++) {
      expect(await send()).toMatchObject({ outcome: 'succeeded', text: 'a日🙂', events: 3 });
      await delay(5);
    }
    expect(server.sockets).toHaveLength(close ? 3 : 1);
  }
});

test('gives an event the time of the read that completed it', async () => {
  const last = token('c');
  const result = await probeStream([
    token('a') + token('b') + last.slice(0, 11),
    [150, last.slice(11) + DONE],
  ]);

  expect(result).toMatchObject({ text: 'abc', events: 3, reads: 2 });
  expect(result.eventsUs[1]).toBe(result.eventsUs[0]);
  expect(result.eventsUs[2] - result.sentUs).toBeGreaterThan(150_000);
});

test.each([
  ['comments', [':\n\n', [20, ': ping\n\n']]],
  ['a null role chunk', [delta({ role: 'assistant', content: null })]],
  ['an empty role chunk', [delta({ role: 'assistant', content: '' })]],
  ['a bare role chunk', [delta({ role: 'assistant' })]],
])('does not count %s as a token', async (_, opening) => {
  const result = await probeStream([...opening, [120, token('a')], [140, token('b')], DONE]);

  expect(result).toMatchObject({ outcome: 'succeeded', text: 'ab', events: 2 });
  expect(ttftMs(result)).toBeGreaterThan(120);
});

test('times tool calls, and counts by usage and not by the limit', async () => {
  const call = delta({ tool_calls: [{ index: 0, function: { arguments: '{' } }] });
  const result = await probeStream([[50, call], [100, call], usage(31), DONE]);

  expect(result).toMatchObject({ outcome: 'succeeded', events: 2, outputTokens: 31 });
  expect(ttftMs(result)).toBeGreaterThan(50);
});

test('reads usage from a last event that has a choice too', async () => {
  const text = (piece) => event({ choices: [{ text: piece }], usage: null });
  const last = event({
    choices: [{ text: '', finish_reason: 'length' }],
    usage: { completion_tokens: 2 },
  });

  const result = await probeStream([text('a'), text('b'), last], { backend: 'openai-completions' });
  expect(result).toMatchObject({
    outcome: 'succeeded',
    events: 2,
    outputTokens: 2,
    finishReason: 'length',
  });
});

test.each([
  ['stream-error', /^boom$/, [token('a'), event({ error: { message: 'boom', code: 500 } }), DONE]],
  ['stream-error', /^boom$/, [event({ error: 'boom' }), token('a'), DONE]],
  ['stream-error', /^boom$/, [token('a'), 'event: error\ndata: boom\n\n', DONE]],
  ['stream-error', /^red$/, [event({ error: '\x1b[31mred\x07\x9b' })]],
  ['truncated', /end marker/, [token('a')]],
  ['truncated', /middle of an event/, [token('a'), 'data: {"cho']],
  ['empty', /no output/, [DONE]],
  ['empty', /no output/, []],
  ['bad-frame', /not json/, [token('a'), 'data: not json\n\n', DONE]],
  ['bad-frame', /<html>/, ['<html>\n</html>\n']],
])('fails a 200 as %s, %s', async (kind, message, steps) => {
  const { outcome, failure } = await probeStream(steps);

  expect([outcome, failure.kind]).toEqual(['failed', kind]);
  expect(failure.message).toMatch(message);
});

test.each([
  ['bad-http', ['SSH-2.0-OpenSSH\r\n\r\n']],
  ['bad-http', [CHUNKED, 'nonsense\r\n']],
  ['truncated', [CHUNKED, chunk(token('a'))]],
  ['connection-reset', []],
  ['http-302', ['HTTP/1.1 302 Found\r\nlocation: /login\r\ncontent-length: 0\r\n\r\n']],
  ['bad-frame', ['HTTP/1.1 200 OK\r\ncontent-encoding: compress\r\n\r\n']],
])('classifies broken HTTP as %s', async (kind, pieces) => {
  const server = await rawServer(pieces, { close: true });
  expect((await (await openSender(server.url))()).failure.kind).toBe(kind);
});

test('has no first token when a server answers a stream with one JSON body', async () => {
  const whole = { choices: [{ message: { content: 'ab' }, finish_reason: 'stop' }] };
  const server = await mockServer((_, response) => sendJson(response, 200, whole));

  const result = await (await openSender(server.url))();
  expect(result).toMatchObject({ outcome: 'succeeded', text: 'ab', firstUs: null, events: 0 });
  expect(result.lastUs).toBeGreaterThan(result.sentUs);
});

test('parses one line of 2 MB that comes in small writes', async () => {
  const bytes = Buffer.from(token('x'.repeat(2_000_000)) + DONE);
  const pieces = Array.from({ length: Math.ceil(bytes.length / 16_384) }, (_, index) =>
    bytes.subarray(index * 16_384, (index + 1) * 16_384),
  );
  expect((await probeStream(pieces)).text).toHaveLength(2_000_000);
});

test.each([
  ['too-large', 200, /8 MiB/],
  ['http-500', 500, /^data: x+…$/],
])('stops an endless body as %s', async (kind, status, message) => {
  const server = await mockServer((_, response) => {
    const flood = () =>
      response.destroyed || response.write('x'.repeat(65_536), () => setImmediate(flood));
    response.writeHead(status).write('data: ', flood);
  });

  const { failure } = await (await openSender(server.url))();
  expect(failure.kind).toBe(kind);
  expect(failure.message).toMatch(message);
});

test.each([
  ['no answer came', () => {}],
  ['the stream did not end', (response) => response.write(token('a'))],
  [
    'no token came',
    (response) => {
      const pings = setInterval(() => response.write(': ping\n\n'), 10);
      response.on('close', () => clearInterval(pings));
    },
  ],
])('applies the one timeout when %s', async (message, misbehave) => {
  const server = await mockServer((_, response) => misbehave(response));

  const { failure } = await (await openSender(server.url))(400);
  expect(failure).toEqual({
    kind: 'timeout',
    message: `Within the --timeout of 400 ms, ${message}`,
  });
});

test('succeeds when the body is left open after its end marker', async () => {
  const server = await mockServer((_, response) => response.write(token('a') + DONE));
  expect((await (await openSender(server.url))()).outcome).toBe('succeeded');
});

test.each([
  ['EMFILE', 'client-descriptors'],
  ['EADDRNOTAVAIL', 'client-ports'],
  ['ENOTFOUND', 'dns'],
])('classifies %s as %s, inside an aggregate with no message too', (code, kind) => {
  const error = Object.assign(new Error(`connect ${code}`), { code });
  expect(describeError(new AggregateError([error, error]))).toEqual({
    kind,
    message: `connect ${code}`,
  });
});
