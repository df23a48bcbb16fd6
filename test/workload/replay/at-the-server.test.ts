import { expect, test } from 'vitest';
import { runJson } from '../../support/cli.js';
import { DONE, mockServer, sendStream, token, usage } from '../../support/mock-server.js';
import { words } from '../harness.js';
import { range, saveFolder, wekaRequest, wekaTrace } from './recordings.js';

const SESSIONS = 3;
const SLOW_MS = 120;
/** Each request is known by its output limit. */
const [ASK, FAST, SLOW, SLOW_AGAIN, JOIN] = [11, 12, 13, 14, 15];
const RESULT = { input_types: ['tool_result'] };

const request = (t, ids, out, more = {}) => wekaRequest(t, ids, { out, api_time: 0.01, ...more });
const TRACE = wekaTrace([
  request(0.5, range(1, 4), ASK),
  { type: 'subagent', t: 0.55, requests: [request(0.55, [20, 21, 22], FAST)] },
  {
    type: 'subagent',
    t: 0.56,
    requests: [
      request(0.56, [20, 21, 30], SLOW),
      request(0.6, [20, 21, 30, 31], SLOW_AGAIN, RESULT),
    ],
  },
  request(0.67, range(1, 7), JOIN, RESULT),
]);
/** What each request waits for, and the recorded pause after the last of those. */
const WAITS = [
  [FAST, [ASK], 40],
  [SLOW, [ASK], 50],
  [SLOW_AGAIN, [SLOW], 30],
  [JOIN, [FAST, SLOW_AGAIN], 60],
];

const limitOf = ({ body }) => body.max_tokens ?? body.max_completion_tokens;
const textOf = ({ body }) => body.messages.flatMap(({ content }) => words(content));

async function play(dataset, ...runs) {
  const server = await mockServer((received, response) => {
    const delayMs = limitOf(received) === SLOW ? SLOW_MS : 0;
    received.endMs = received.atMs + delayMs;
    return sendStream(response, [[delayMs, token('a')], usage(1), DONE]);
  });
  const flags = ['--url', server.url, '--model', 'm', '--no-preflight', '--dataset', dataset];
  const load = ['--sessions', SESSIONS, '--session-count', SESSIONS, '--seed', 5];
  const results = await Promise.all(
    runs.map((own) => runJson([...flags, ...load, '--session-header', 'x-session', ...own])),
  );

  const sessions = new Map();
  for (const received of server.requests) {
    const id = received.headers['x-session'];
    sessions.set(id, { ...sessions.get(id), [limitOf(received)]: received });
  }
  const completed = results.reduce((sum, { summary }) => sum + summary.sessions.completed, 0);
  return {
    sessions: [...sessions.values()],
    completed,
    bodies: server.requests.map((it) => it.text).sort(),
  };
}

function checkSession(sent) {
  for (const [step, after, pauseMs] of WAITS) {
    const readyMs = Math.max(...after.map((earlier) => sent[earlier].endMs));
    expect(sent[step].atMs - readyMs, `the pause before ${step}`).toBeGreaterThan(pauseMs - 2);
  }

  expect(sent[JOIN].body.messages.slice(0, 2)).toEqual(sent[ASK].body.messages);
  expect(textOf(sent[SLOW]).slice(0, 32)).toEqual(textOf(sent[FAST]).slice(0, 32));
  expect(textOf(sent[SLOW]).slice(32, 48)).not.toEqual(textOf(sent[FAST]).slice(32, 48));
  expect(textOf(sent[JOIN])).toHaveLength(7 * 16 + 5);

  const [reply, result] = sent[JOIN].body.messages.slice(2);
  expect(reply).toMatchObject({ role: 'assistant', tool_calls: [{ type: 'function' }] });
  expect(result).toMatchObject({ role: 'tool', tool_call_id: reply.tool_calls[0].id });
}

test('order, joins, pauses, prefixes and tool messages hold with 1 and 3 workers and 2 shards', async () => {
  // The third session is the first one recycled.
  const dataset = saveFolder({
    'a.json': JSON.stringify(TRACE, null, 2),
    'b.json': JSON.stringify(TRACE),
  });
  const runs = await Promise.all([
    play(dataset, ['--workers', 1]),
    play(dataset, ['--workers', 3]),
    play(dataset, ['--shard', '0/2', '--workers', 1], ['--shard', '1/2', '--workers', 1]),
  ]);

  for (const { sessions, completed, bodies } of runs) {
    expect([sessions.length, completed, bodies.length]).toEqual([SESSIONS, SESSIONS, SESSIONS * 5]);
    sessions.forEach(checkSession);
    expect(new Set(sessions.map((sent) => textOf(sent[ASK]).slice(0, 12).join())).size).toBe(
      SESSIONS,
    );
    expect(bodies).toEqual(runs[0].bodies);
  }
});
