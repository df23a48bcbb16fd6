/**
 * The least that a client can do with Node's sockets: one thread, and a stamp for each read. It
 * parses nothing, counts no tokens and understands only the ground-truth server, so what it costs
 * is Node's. Prints one line of JSON per request.
 */
import { readFileSync } from 'node:fs';
import net from 'node:net';
import { performance } from 'node:perf_hooks';

const { port, caFile, requests, rate, arrival, maxConcurrency, inputTokens, outputTokens } =
  JSON.parse(process.argv[2]);
const tls = caFile && (await import('node:tls'));
const secureContext = tls?.createSecureContext({ ca: readFileSync(caFile) });
const body = JSON.stringify({
  model: 'any',
  stream: true,
  stream_options: { include_usage: true },
  max_tokens: outputTokens,
  messages: [{ role: 'user', content: ' token'.repeat(inputTokens) }],
});
const HEAD = `POST /v1/chat/completions HTTP/1.1\r\nhost: 127.0.0.1\r\ncontent-length: ${body.length}`;
const LAST_CHUNK_DIGIT = 0x30;

const buffer = Buffer.alloc(65_536);
const idle = [];
const rows = [];
let dueMs = performance.now();
let begun = 0;
let timer;

function send(stream, key) {
  stream.key = key;
  stream.firstMs = 0;
  stream.sentMs = performance.now();
  stream.socket.write(`${HEAD}\r\nx-request-id: ${key}\r\n\r\n${body}`, 'latin1');
}

function onRead(stream, length) {
  const atMs = performance.now();
  if (stream.firstMs === 0 && buffer.subarray(0, length).includes('Reply#')) stream.firstMs = atMs;
  if (buffer[length - 5] !== LAST_CHUNK_DIGIT) return;

  const { key, sentMs, firstMs } = stream;
  rows.push({ key, ttftMs: firstMs - sentMs, tpotMs: (atMs - firstMs) / (outputTokens - 1) });
  idle.push(stream);
  if (rows.length < requests) return sendDue();
  process.stdout.write(rows.map((row) => JSON.stringify(row)).join('\n'), () => process.exit());
}

function open(key) {
  const stream = { socket: null, key, sentMs: 0.5, firstMs: 0.5 };
  const onread = { buffer, callback: (length) => onRead(stream, length) };
  const options = { host: '127.0.0.1', port, secureContext, onread };
  stream.socket = (tls ?? net).connect(options, () => send(stream, key)).setNoDelay();
}

function sendDue() {
  clearTimeout(timer);
  while (begun < requests && begun - rows.length < maxConcurrency) {
    if (dueMs > performance.now()) {
      timer = setTimeout(sendDue, dueMs - performance.now());
      return;
    }
    const key = String(begun++);
    if (idle.length > 0) send(idle.pop(), key);
    else open(key);
    if (rate) dueMs += ((arrival === 'constant' ? 1 : -Math.log(1 - Math.random())) * 1000) / rate;
  }
}

sendDue();
