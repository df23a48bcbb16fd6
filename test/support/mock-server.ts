import http from 'node:http';
import https from 'node:https';
import { setTimeout as delay } from 'node:timers/promises';
import { onTestFinished } from 'vitest';

export const event = (value) => `data: ${JSON.stringify(value)}\n\n`;
export const delta = (value) => event({ choices: [{ index: 0, delta: value }] });
export const token = (text) => delta({ content: text });
export const usage = (output, input = 10) =>
  event({ choices: [], usage: { prompt_tokens: input, completion_tokens: output } });
export const DONE = 'data: [DONE]\n\n';

export function sendJson(response, status, value) {
  response.writeHead(status, { 'content-type': 'application/json' });
  response.end(JSON.stringify(value));
}

/** Streams `steps` and ends. A step is bytes to write now, or `[ms after the start, bytes]`. */
export async function sendStream(response, steps, contentType = 'text/event-stream') {
  const start = performance.now();
  response.writeHead(200, { 'content-type': contentType });
  for (const step of steps) {
    const [atMs, bytes] = Array.isArray(step) ? step : [0, step];
    while (performance.now() - start < atMs) await delay(atMs - (performance.now() - start));
    response.write(bytes);
  }
  response.end();
}

/**
 * A loopback server, closed when the test ends. `handle(request, response)` gets the whole request
 * as `{ method, url, headers, text, body, atMs, index }`; `requests` keeps those that are not GET.
 * With `models`, it answers any `GET .../models` itself, and other GETs with 404.
 */
export async function mockServer(handle, { models = null, tls = null } = {}) {
  const mock = { url: '', port: 0, requests: [], open: 0, peak: 0, connections: 0 };

  const listener = async (incoming, response) => {
    const atMs = performance.now();
    const { method, url, headers } = incoming;
    if (models && method === 'GET') {
      if (!/\/models(\?|$)/.test(url)) return sendJson(response, 404, { detail: 'Not Found' });
      const data = models.map((model) => (typeof model === 'string' ? { id: model } : model));
      return sendJson(response, 200, { object: 'list', data });
    }

    const chunks = await incoming.toArray().catch(() => null);
    if (chunks === null) return;
    const text = Buffer.concat(chunks).toString();
    const body = /^[[{]/.test(text) ? JSON.parse(text) : null;
    const request = { method, url, headers, text, body, atMs, index: mock.requests.length };
    if (method !== 'GET') {
      mock.requests.push(request);
      mock.peak = Math.max(mock.peak, ++mock.open);
      response.on('close', () => mock.open--);
    }
    await handle(request, response);
  };

  const server = tls ? https.createServer(tls, listener) : http.createServer(listener);
  server.on('connection', () => mock.connections++);
  await new Promise((resolve) => server.listen(0, '127.0.0.1', 4096, resolve));
  onTestFinished(() => {
    server.closeAllConnections();
    server.close();
  });

  mock.port = server.address().port;
  mock.url = `${tls ? 'https' : 'http'}://127.0.0.1:${mock.port}`;
  return mock;
}
