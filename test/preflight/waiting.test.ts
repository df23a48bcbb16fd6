import { expect, test, vi } from 'vitest';
import { mockServer, sendJson } from '../support/mock-server.js';
import { choose, closedUrl, failure, preflight } from './harness.js';
import { answer, chatServer, refuse } from './servers.js';

const holdingServer = () => mockServer(() => {}, { models: ['demo'] });

/** It answers 503 to its first requests. */
function startingServer(refusals) {
  let requests = 0;
  return mockServer((request, response) => {
    if (++requests <= refusals) return refuse(response, 503, 'Loading model');
    if (request.method === 'POST') return answer(request, response);
    return sendJson(response, 200, { data: [{ id: 'demo', max_model_len: 900 }] });
  });
}

test('waits without preflight too', async () => {
  const server = await startingServer(2);
  expect((await choose({ url: server.url }, 50_000)).target.models[0].name).toBe('demo');
  expect(server.requests).toEqual([]);
});

test('learns the limit of a server that comes up between the list and the probe', async () => {
  const { plan } = await preflight({ url: (await startingServer(1)).url, model: 'demo' });
  expect(plan.server.contextLimit).toBe(900);
});

test('waits for a server to load its model, and notes the chosen model once', async () => {
  const server = await startingServer(2);
  const { notes, statuses } = await preflight({ url: server.url }, { waitMs: 50_000 });

  expect(notes).toEqual([expect.stringContaining('demo')]);
  expect(statuses).toEqual([expect.stringContaining('not ready. Waiting')]);
});

test('gives up when --wait is over, and not before', async () => {
  const startMs = performance.now();
  const error = await failure({ url: await closedUrl() }, { waitMs: 200 });

  expect(performance.now() - startMs).toBeGreaterThanOrEqual(200);
  expect(error.fix).toContain('200 ms of --wait');
});

test('does not wait for an error that waiting cannot fix', async () => {
  const server = await mockServer((_, response) => refuse(response, 404, 'no such model'), {
    models: ['demo'],
  });
  expect((await failure({ url: server.url, model: 'dem' }, { waitMs: 600_000 })).code).toBe(
    'model-not-served',
  );
});

test("holds a probe to the run's timeout", async () => {
  const error = await failure({ url: (await holdingServer()).url, timeout: '300ms' });
  expect(error).toMatchObject({ code: 'probe-timeout', exitCode: 1 });
});

test('reports a slow probe, and cancels it on a signal', async () => {
  const server = await holdingServer();
  const stop = new AbortController();
  const statuses = [];
  const running = failure({ url: server.url }, { signal: stop.signal, statuses });

  await vi.waitFor(() => expect(statuses[0]).toContain(`Waiting for ${server.url}`), 30_000);
  stop.abort('interrupted');
  expect(await running).toBe('interrupted');
  await vi.waitFor(() => expect(server.open).toBe(0), 30_000);
});

test('stops waiting for a server on a signal', async () => {
  const stop = new AbortController();
  const statuses = [];
  const running = failure(
    { url: await closedUrl() },
    { signal: stop.signal, statuses, waitMs: 600_000 },
  );

  await vi.waitFor(() => expect(statuses).toHaveLength(1), 30_000);
  stop.abort('interrupted');
  expect(await running).toBe('interrupted');
});

test('reports a wrong name at once, while another model is still held', async () => {
  const handle = ({ body }, response) =>
    body.model === 'dmeo' && refuse(response, 404, 'no such model');
  const server = await mockServer(handle, { models: ['cold', 'demo'] });
  expect(
    (await failure({ url: server.url, model: ['cold', 'dmeo'], maxConcurrency: 8 })).fix,
  ).toContain('--model demo');
});

test('sends its probes together, but never more than the cap', async () => {
  const model = ['a', 'b', 'c'];
  const held = [];
  const releaseAtFour = (request, response) => {
    if (held.push(() => answer(request, response)) === 4) for (const release of held) release();
  };
  const together = await mockServer(releaseAtFour, { models: model });
  await preflight({ url: together.url, model, rate: 10 });
  expect(together.peak).toBe(4);

  const capped = await chatServer(undefined, { models: model, firstMs: 20 });
  await preflight({ url: capped.url, model, maxConcurrency: 1 });
  expect(capped.peak).toBe(1);
});
