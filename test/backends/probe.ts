import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { onTestFinished } from 'vitest';
import { splitRoute } from '../../src/backends/catalog.js';
import { loadBackend } from '../../src/backends/load.js';
import { DEFAULT_DIALECT } from '../../src/core/dialect.js';
import { NO_SECRETS } from '../../src/core/secrets.js';
import { openProber } from '../../src/engine/exchange/prober.js';
import { scratch } from '../support/cli.js';
import { mockServer } from '../support/mock-server.js';
import { reader } from '../support/reader.js';

/** Has every character that could break out of JSON, a URL, a template or a replacement pattern. */
export const PROMPT = 'Say "hi" & {{model}} = 100% + $& \\ ?#\n naïve 🙂';

export const turnOf = (fields = {}) => {
  const { prompt = PROMPT } = fields;
  return {
    conversation: 0,
    turn: 0,
    model: 'm',
    messages: [{ role: 'user', content: prompt }],
    prompt,
    inputTokens: null,
    outputTokens: 3,
    ...fields,
  };
};

export function targetOf(url, fields = {}) {
  const { origin, pathname } = new URL(url);
  const { base, route } = splitRoute(pathname);
  return {
    endpoints: [{ origin, base, route, query: '' }],
    backend: 'openai-chat',
    models: [{ name: 'm', weight: null }],
    stream: true,
    ignoreEos: null,
    extraBody: {},
    caCertificates: null,
    insecure: false,
    proxy: null,
    connectTimeoutMs: 20_000,
    ...fields,
    dialect: { ...DEFAULT_DIALECT, ...fields.dialect },
  };
}

/** A prober that is closed when the test ends. */
export function proberOf(target, secrets = NO_SECRETS) {
  const prober = openProber(target, secrets, target.endpoints[0], reader);
  onTestFinished(() => prober.close());
  return prober;
}

/** One request through the real request path. The other fields are the target's. */
export async function probe(url, { turn, secrets, timeoutMs = 20_000, ...fields } = {}) {
  const target = targetOf(url, fields);
  const allSecrets = { ...NO_SECRETS, ...secrets };
  const backend = await loadBackend(target, allSecrets);
  return proberOf(target, allSecrets).probe(backend, turnOf(turn), { timeoutMs });
}

/** Probes a server that answers with `pieces`, one write each. Adds the `request` received. */
export async function replay(pieces, { route = '', status = 200, ...fields } = {}) {
  const mock = await mockServer(async (_request, response) => {
    response.writeHead(status);
    for (const piece of pieces) {
      response.write(piece);
      await nextTurn();
    }
    response.end();
  });
  return { ...(await probe(mock.url + route, fields)), request: mock.requests[0] };
}

/** The request that a back end makes, without a server. A JSON body is parsed into `json`. */
export async function encoded({ route = '', turn, secrets, ...fields }) {
  const target = targetOf(`http://127.0.0.1${route}`, fields);
  const backend = await loadBackend(target, { ...NO_SECRETS, ...secrets });
  const request = backend.encode(turnOf(turn));
  return { ...request, json: /^[[{]/.test(request.body) ? JSON.parse(request.body) : null };
}

export function fileWith(name, content) {
  const path = join(scratch(), name);
  writeFileSync(path, content);
  return path;
}
