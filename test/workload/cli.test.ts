import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { cli, exportedRows, runJson, scratch } from '../support/cli.js';
import { DONE, mockServer, sendStream, token, usage } from '../support/mock-server.js';
import { INSTANT, startSim } from '../support/sim.js';
import { writeTokenizer } from '../support/tokenizer.js';
import { jsonl, save, words } from './harness.js';
import { CHATS, SAMPLES } from './samples.js';

/** Its reply depends on the request alone, so that live histories can be compared between runs. */
async function recordingServer() {
  const answer = ({ body }) => `Réponse ${JSON.stringify(body.messages).length}`;
  const server = await mockServer((request, response) => {
    const [first, ...rest] = answer(request);
    return sendStream(response, [token(first), token(rest.join('')), usage(2), DONE]);
  });
  const flags = ['--url', server.url, '--model', 'm', '--model', 'lora', '--no-preflight'];
  return { ...server, answer, flags };
}

async function bodiesWith(workers, args) {
  const server = await recordingServer();
  const { summary } = await runJson([...server.flags, ...args, '--seed', 5, '--workers', workers]);
  const sent = server.requests.map(({ text, headers }) => `${headers['x-session']} ${text}`);
  return { summary, sent: sent.sort() };
}

test("each turn holds the server's earlier replies, under one session and one model", async () => {
  const server = await recordingServer();
  const dataset = save('chats.json', SAMPLES['sharegpt.json']);
  const flags = ['--dataset', dataset, '--multi-turn', '--session-header', 'x-session'];
  await runJson([
    ...server.flags,
    ...flags,
    '--requests',
    5,
    '--max-concurrency',
    3,
    '--workers',
    2,
  ]);

  for (const chat of [CHATS[0], CHATS[2]]) {
    const [first, second] = server.requests.filter((it) => it.body.messages[0].content === chat[0]);
    expect(second.body.messages).toEqual([
      { role: 'user', content: chat[0] },
      { role: 'assistant', content: server.answer(first) },
      { role: 'user', content: chat[2] },
    ]);
    expect(second.headers['x-session']).toBe(first.headers['x-session']);
    expect(second.body.model).toBe(first.body.model);
  }
  expect(new Set(server.requests.map((it) => it.headers['x-session'])).size).toBe(3);
});

test('a seed gives the same bodies with 1 and 3 workers, for every kind of workload', async () => {
  const folder = scratch();
  for (const [name, content] of Object.entries(SAMPLES)) writeFileSync(join(folder, name), content);
  const workloads = [
    ...Object.keys(SAMPLES).map((name) => ({ name, dataset: name, 'trace-times': false })),
    { name: 'synthetic', 'input-tokens': 'lognormal:50:20', 'output-tokens': 'normal:9:3' },
    { name: 'prefixed', 'prefix-tokens': 40, 'prefix-count': 3, 'prompt-pool': 4 },
    { name: 'talk', turns: 'uniform:1:3', 'input-tokens': 9, 'think-time': 'exponential:2ms' },
    { name: 'live', dataset: 'sharegpt.json', 'multi-turn': true },
    { name: 'scripted', dataset: 'sharegpt.json', 'multi-turn': true, history: 'scripted' },
    { name: 'verse', dataset: 'verse.txt', 'input-tokens': 60 },
    { name: 'cut', dataset: 'prompts.csv', 'context-limit': 50, 'too-long': 'cut' },
  ];
  const settings = { workloads, 'session-header': 'x-session', 'model-choice': 'zipf' };
  writeFileSync(join(folder, 'mix.json'), JSON.stringify(settings));
  const mix = ['--config', join(folder, 'mix.json'), '--tokenizer', writeTokenizer(scratch())];
  const args = [...mix, '--requests', 100, '--max-concurrency', 6];
  const trace = ['--dataset', join(folder, 'mooncake.jsonl'), '--trace-speed', 100];

  const [one, three] = [await bodiesWith(1, args), await bodiesWith(3, args)];
  expect(one.sent).toHaveLength(100);
  expect(three.sent).toEqual(one.sent);
  expect(Object.keys(three.summary.by_workload).sort()).toEqual(
    workloads.map((it) => it.name).sort(),
  );
  expect((await bodiesWith(3, trace)).sent).toEqual((await bodiesWith(1, trace)).sent);
});

test.each([
  ['conversations', ['--turns', 4, '--input-tokens', 300, '--output-tokens', 100]],
  ['scripted conversations', ['--turns', 4, '--history', 'scripted', '--output-tokens', 100]],
  ['prefixes', ['--prefix-tokens', 800, '--prefix-count', 5, '--output-tokens', 1]],
])("the predicted share of %s matches the simulator's count", async (_, args) => {
  const sim = await startSim(INSTANT);
  const { summary } = await runJson(['--url', sim.url, '--requests', 40, ...args]);
  const { input, cached, predicted_cached_share: predicted } = summary.tokens;
  expect(predicted).toBeGreaterThan(0.45);
  expect(Math.abs(cached / input - predicted)).toBeLessThan(0.02);
});

test("a run's export replays with its times, lengths and models", async () => {
  const [first, second] = [await recordingServer(), await recordingServer()];
  const shape = [
    '--input-tokens',
    'uniform:20:90',
    '--output-tokens',
    'uniform:1:50',
    '--turns',
    2,
  ];
  const run = await runJson([
    ...first.flags,
    ...shape,
    '--history',
    'scripted',
    '--rate',
    100,
    '--requests',
    12,
  ]);
  const rows = await exportedRows(run.folder);
  const replay = await runJson([...second.flags, '--dataset', save('run.jsonl', jsonl(rows))]);

  const shapes = ({ requests }) =>
    requests
      .map(({ body }) => [
        body.model,
        body.max_tokens,
        body.messages.flatMap((it) => words(it.content)).length,
      ])
      .sort();
  const dueUs = (exported) =>
    exported.map((row) => Math.round(row.due_ms * 1000)).sort((one, other) => one - other);
  expect(shapes(second)).toEqual(shapes(first));
  expect(dueUs(await exportedRows(replay.folder))).toEqual(
    dueUs(rows).map((us) => us - dueUs(rows)[0]),
  );
});

test('a dry run describes the load, sends nothing and shows no secret', async () => {
  const server = await recordingServer();
  const secrets = [
    '--api-key',
    'CANARY1',
    '--header',
    'x-team: CANARY2',
    '--extra-body',
    '{"api_key":"CANARY3"}',
  ];
  const load = ['--rate', 10, '--duration', '1m', '--input-tokens', 100, '--prompt-pool', 150];
  const args = [...server.flags, ...secrets, ...load, '--dry-run'];
  const [text, json] = [await cli(args), await cli([...args, '--json'])];

  expect(JSON.parse(json.stdout)).toMatchObject({
    expected: { requests: 600, input_tokens: 60_000, output_tokens: 76_800, duration_s: 60 },
    repeated_share: 0.75,
    by_model: { m: 300, lora: 300 },
    sample: { url: `${server.url}/v1/chat/completions`, body: { model: 'm', max_tokens: 128 } },
  });
  expect(text.stdout).toMatch(/Requests +about 600\n.*Repeats +75%.*POST http/s);
  expect(JSON.stringify([text, json])).not.toContain('CANARY');
  expect(server.requests).toEqual([]);
});
