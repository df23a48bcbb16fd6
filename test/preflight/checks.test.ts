import { setTimeout as delay } from 'node:timers/promises';
import { createGzip } from 'node:zlib';
import { expect, test } from 'vitest';
import { diagnose } from '../../src/preflight/diagnose/checks.js';
import { DONE, mockServer, sendJson, sendStream, token } from '../support/mock-server.js';
import { preflight } from './harness.js';
import { answer, limitedTo, limitOf, promptOf, refuse, wordsOf } from './servers.js';

/** Returns the value of each check, and the codes of the warnings. */
async function diagnosisOf(handle, options = {}, models = ['demo']) {
  const server = await mockServer(handle, { models });
  const { plan, secrets, settings, findings } = await preflight(
    { url: server.url, ...options },
    { thorough: true },
  );
  const [{ url, ...answers }] = await diagnose(plan, secrets, settings);

  const values = Object.entries(answers).map(([name, { value }]) => [name, value]);
  return { ...Object.fromEntries(values), warnings: findings.map(({ code }) => code) };
}

test('finds nothing wrong with a healthy server', async () => {
  const diagnosis = await diagnosisOf(limitedTo(2048));
  expect(diagnosis).toMatchObject({
    streams: true,
    countsTokens: true,
    keepsOutputLimit: true,
    reachesOutputLimit: true,
    truncatesPrompts: false,
  });
});

test('distinguishes a buffered stream from an unbuffered one', async () => {
  const timed = (timing) => (request, response) =>
    answer(
      request,
      response,
      limitOf(request.body) === 32 && promptOf(request.body).includes('story') ? timing : {},
    );

  expect(await diagnosisOf(timed({ gapMs: 20 }))).toMatchObject({ buffered: false, warnings: [] });
  expect(await diagnosisOf(timed({ firstMs: 100 }))).toMatchObject({
    buffered: true,
    warnings: ['buffered-stream'],
  });
});

test('notices compression that holds a stream back, though a run does not ask for it', async () => {
  const diagnosis = await diagnosisOf(async (request, response) => {
    if (!request.headers['accept-encoding'].includes('gzip'))
      return answer(request, response, { gapMs: 10 });
    const gzip = createGzip();
    gzip.pipe(response.writeHead(200, { 'content-encoding': 'gzip' }));
    await delay(100);
    gzip.end(token(' word').repeat(32) + DONE);
  });
  expect(diagnosis).toMatchObject({ bufferedIfCompressed: true, warnings: ['buffered-stream'] });
});

test("probes with an output limit above the server's minimum", async () => {
  const diagnosis = await diagnosisOf((request, response) =>
    limitOf(request.body) < 4
      ? refuse(response, 400, 'max_tokens must be at least 4')
      : answer(request, response),
  );
  expect(diagnosis).toMatchObject({ truncatesPrompts: false, bufferedIfCompressed: false });
});

test('notices a server that does not stream', async () => {
  const reply = { choices: [{ message: { content: 'a' }, finish_reason: 'stop' }] };
  const diagnosis = await diagnosisOf((_, response) => sendJson(response, 200, reply));
  expect(diagnosis).toMatchObject({ streams: false, buffered: null, keepsOutputLimit: null });
});

test('notices a server that gives no counts, and does not guess at truncation', async () => {
  const diagnosis = await diagnosisOf((_, response) => sendStream(response, [token('a'), DONE]));
  expect(diagnosis).toMatchObject({ countsTokens: false, truncatesPrompts: null });
});

test('notices replies that exceed the limit, and replies that stop short of it', async () => {
  const sending = (tokens) => (request, response) => answer(request, response, { tokens });
  expect((await diagnosisOf(sending(50))).keepsOutputLimit).toBe(false);
  expect((await diagnosisOf(sending(1))).reachesOutputLimit).toBe(false);
});

test("warns of a server that truncates the run's prompts", async () => {
  const cutting = (request, response) =>
    answer(request, response, { input: Math.min(wordsOf(request.body), 256) });

  const cut = await diagnosisOf(cutting, { inputTokens: 1000 });
  expect(cut.truncatesPrompts).toBe(true);
  expect(cut.warnings).toContain('prompts-truncated');

  const fitting = await diagnosisOf(cutting, { inputTokens: 100 }, [
    { id: 'demo', max_model_len: 256 },
  ]);
  expect(fitting.truncatesPrompts).toBe(true);
  expect(fitting.warnings).not.toContain('prompts-truncated');
});
