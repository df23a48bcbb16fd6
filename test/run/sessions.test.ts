import { rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { cli, runJson, scratch } from '../support/cli.js';
import { DONE, mockServer, sendJson, sendStream, token, usage } from '../support/mock-server.js';

test('counts sessions over workers, and again from the records alone', async () => {
  const server = await mockServer(({ headers, body }, response) => {
    if (headers['x-id'] === '2-1') return sendJson(response, 500, { error: 'no' });
    const input = 600 * body.messages.length;
    return sendStream(response, [[20, token(`to ${headers['x-id']}`)], usage(1, input), DONE]);
  });
  const { summary, folder } = await runJson([
    ...['--url', server.url, '--model', 'm', '--no-preflight', '--request-id-header', 'x-id'],
    ...['--sessions', 2, '--session-count', 5, '--turns', 3, '--workers', 2],
    ...['--think-time', '1h', '--max-pause', '30ms', '--output-tokens', 1, '--input-tokens', 10],
  ]);

  expect(server.peak).toBeLessThanOrEqual(2);
  const last = server.requests.find(({ headers }) => headers['x-id'] === '4-2').body.messages;
  expect([last[1].content, last[3].content]).toEqual(['to 4-0', 'to 4-1']);
  expect(summary.requests).toEqual({ due: 15, succeeded: 13, failed: 1, cancelled: 0, unsent: 1 });

  const { sessions } = summary;
  expect(sessions).toMatchObject({ started: 5, completed: 4, failed: 1, unfinished: 0 });
  expect([sessions.duration_ms.count, sessions.first_answer_ms.count]).toEqual([4, 5]);
  expect(sessions.first_answer_ms.min).toBeGreaterThanOrEqual(20);
  expect(sessions.duration_ms.min).toBeGreaterThanOrEqual(3 * 20 + 2 * 30);
  expect(
    Object.entries(summary.by_context).map(([name, it]) => [name, it.requests.succeeded]),
  ).toEqual([
    ['0-1k', 5],
    ['1k-2k', 4],
    ['2k-4k', 4],
  ]);

  // The successes had 5, 4 and 4 prompts of 10, 21 and 32 tokens, with 0, 11 and 22 of history.
  expect(summary.tokens.predicted_cached_share).toBeCloseTo(132 / 262, 6);

  for (const file of ['summary.json', 'parts/0/histograms.json']) rmSync(join(folder, file));
  const rebuilt = JSON.parse((await cli(['report', folder, '--json'])).stdout);
  expect([rebuilt.sessions, rebuilt.by_context]).toEqual([sessions, summary.by_context]);
});

test('a recycled session gets a fresh start, and only the first ones start part-way', async () => {
  const dataset = join(scratch(), 'chat.jsonl');
  const messages = ['one', 'two', 'three', 'four', 'five', 'six'].map((content, at) => ({
    role: at % 2 === 0 ? 'user' : 'assistant',
    content,
  }));
  writeFileSync(dataset, `${JSON.stringify({ messages })}\n`);
  const server = await mockServer((_, response) => sendStream(response, [token('x'), DONE]));
  const { summary } = await runJson([
    ...['--url', server.url, '--model', 'm', '--no-preflight', '--dataset', dataset],
    ...['--sessions', 1, '--session-count', 3, '--session-start', '70%', '--history', 'scripted'],
  ]);

  const sent = server.requests.map(({ body }) => body.messages.map(({ content }) => content));
  expect(sent.map((texts) => texts.length)).toEqual([5, 1, 3, 5, 1, 3, 5]);
  expect(sent[0]).toEqual(['one', 'two', 'three', 'four', 'five']);
  expect(sent[3]).toEqual([sent[1][0], 'two', 'three', 'four', 'five']);
  expect(sent[1][0]).toMatch(/^(\w+ ){4}one$/);
  expect(sent[4][0]).not.toBe(sent[1][0]);
  expect([summary.sessions.completed, summary.sessions.duration_ms.count]).toEqual([3, 2]);
  expect(summary.verdict.findings.map(({ code }) => code)).not.toContain('prompts-reused');
});

test('long contexts, which another thread builds, are sent whole with their live replies', async () => {
  const server = await mockServer(({ headers }, response) =>
    sendStream(response, [token(`to ${headers['x-id']}`), DONE]),
  );
  const { summary } = await runJson([
    ...['--url', server.url, '--model', 'm', '--no-preflight', '--request-id-header', 'x-id'],
    ...['--sessions', 2, '--session-count', 3, '--turns', 2, '--input-tokens', 20_000],
    ...['--think-time', 'uniform:0s:80ms', '--workers', 1],
  ]);

  const sent = (id) => server.requests.find(({ headers }) => headers['x-id'] === id).body.messages;
  for (const session of [0, 1, 2]) {
    const [first, reply, second] = sent(`${session}-1`);
    expect([first, reply.content]).toEqual([sent(`${session}-0`)[0], `to ${session}-0`]);
    expect(second.content.split(' ')).toHaveLength(20_000);
  }
  expect(summary.sessions.completed).toBe(3);
  expect(Object.keys(summary.by_context)).toEqual(['16k-32k', '32k-64k']);
});
