import { cpSync, mkdirSync, readdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test, vi } from 'vitest';
import { readCapacitySettings } from '../../src/study/capacity/settings.js';
import { digestOf, runIdentity } from '../../src/study/identity.js';
import { cli, scratch, startCli } from '../support/cli.js';
import { DONE, mockServer, sendStream, token, usage } from '../support/mock-server.js';
import { FIXTURES, readJson, readText, released, words } from './fixtures.js';

// No command has --out, so each must also find its study by the hash in the default folder's name.
const STUDIES = readJson(FIXTURES, 'unfinished/commands.json');

test.for(Object.keys(STUDIES))('%s of the release is resumed', async (title) => {
  const { name, command, finished } = STUDIES[title];
  const stored = join(FIXTURES, 'unfinished', name);
  const cwd = released('inputs');
  const folder = join(cwd, 'loadgen-runs', name);
  cpSync(stored, folder, { recursive: true });
  const before = readJson(stored, 'study.json');

  const { child, exited } = startCli([...words(command), '--json'], { cwd });
  // How long a capacity search goes on depends on the host, so it is stopped after one more trial.
  const isStopped = before.kind === 'capacity';
  if (isStopped) {
    const hasGrown = () => readJson(folder, 'study.json').digest !== before.digest;
    await vi.waitUntil(() => child.exitCode !== null || hasGrown(), { timeout: 50_000 });
    child.kill('SIGINT');
  }
  const { code, stdout, stderr } = await exited;

  expect(stderr).toMatch(new RegExp(`Resuming \\S*${name}, .* with ${finished} finished trial`));
  expect(stderr).not.toContain('other-study');
  expect(readdirSync(join(cwd, 'loadgen-runs'))).toEqual([name]);
  expect(JSON.parse(stdout)).toMatchObject({ study: before.kind, seed: before.seed });
  if (!isStopped) expect([code, JSON.parse(stdout).status], stderr).toEqual([0, 'complete']);

  const after = readJson(folder, 'study.json');
  expect(after.steps).toMatchObject(before.steps);
  expect(Object.keys(after.steps).length).toBeGreaterThan(Object.keys(before.steps).length);
  const trials = readdirSync(join(stored, 'trials'));
  expect(stdout).toContain(`trials/${trials.sort().at(-1)}`);
  for (const trial of trials) {
    const summary = join('trials', trial, 'summary.json');
    expect(readText(folder, summary)).toBe(readText(stored, summary));
  }
});

test('a study of the release keeps reading its dataset as the release did', async () => {
  const reply = (_, response) => sendStream(response, [token('a'), usage(1), DONE]);
  const server = await mockServer(reply);
  const cwd = scratch();
  const calls = [{ id: 'c', type: 'function', function: { name: 'f', arguments: '{}' } }];
  const row = {
    ...{ session_id: 's', output_length: 1, image: 'missing.png' },
    tools: [{ type: 'function', function: { name: 'f' } }],
    messages: [
      { role: 'user', content: 'Weather?' },
      { role: 'assistant', content: null, tool_calls: calls },
      { role: 'tool', tool_call_id: 'c', content: 'Sunny' },
    ],
  };
  writeFileSync(join(cwd, 'rows.jsonl'), `${JSON.stringify(row)}\n`.repeat(2));

  // The release's checkpoint as it stands before the first trial ends, for this server and file.
  const given = { url: server.url, model: 'm', dataset: 'rows.jsonl', requests: '2' };
  const plan = { ...runIdentity(given), 'max-concurrency': '1,2' };
  const stored = readJson(
    FIXTURES,
    'unfinished',
    STUDIES['a sweep over a dataset'].name,
    'study.json',
  );
  mkdirSync(join(cwd, 'study'));
  const checkpoint = { ...stored, plan, steps: {}, digest: digestOf({}) };
  writeFileSync(join(cwd, 'study/study.json'), JSON.stringify(checkpoint));

  const flags = `--url ${server.url} --model m --dataset rows.jsonl --requests 2 --no-preflight`;
  const command = `sweep ${flags} --max-concurrency 1,2 --workers 1 --out study`;
  const { code, stderr } = await cli(words(command), { cwd });

  expect(code, stderr).toBe(0);
  expect(stderr).toContain('An earlier release began this study');
  const messages = [
    { role: 'user', content: 'Weather?' },
    { role: 'assistant', content: JSON.stringify(calls) },
    { role: 'user', content: 'Sunny' },
  ];
  const sent = server.requests.map(({ body }) => [body.messages, body.tools]);
  expect(sent).toEqual(Array(4).fill([messages, undefined]));
});

test('a capacity search of the release is checked against its own reading of the dataset', async () => {
  const dataset = join(scratch(), 'rows.jsonl');
  // Today these rows are sessions with arrival times. To the release they were prompts.
  const row = { session_id: 's', turns: [{ text: 'Hello', timestamp: 0 }], prompt: 'Hello' };
  writeFileSync(dataset, `${JSON.stringify(row)}\n`);
  const options = { simulate: true, dataset, slo: 'errors=1%', out: scratch() };
  await expect(readCapacitySettings(options, {})).rejects.toThrow('its own arrival times');

  const { name } = STUDIES['a sweep over a dataset'];
  cpSync(join(FIXTURES, 'unfinished', name, 'study.json'), join(options.out, 'study.json'));
  const { plan } = await readCapacitySettings(options, {});

  expect(plan.workload.parts[0].dataset).toMatchObject({ isTextOnly: true, replay: null });
});

test('a new capacity search takes dated rows of text, as the release did', async () => {
  const dataset = join(scratch(), 'rows.jsonl');
  writeFileSync(
    dataset,
    `${JSON.stringify({ session_id: 's', timestamp: 0, text_input: 'Hello' })}\n`,
  );
  const { plan } = await readCapacitySettings({ simulate: true, dataset, slo: 'errors=1%' }, {});

  expect(plan.workload.parts[0].dataset).toMatchObject({ sessions: 'mooncake', replay: null });
});

test('--history live on a Bailian trace is noted as idle, since the release took it', async () => {
  const dataset = join(scratch(), 'rows.jsonl');
  const row = { chat_id: 1, parent_chat_id: -1, timestamp: 0, input_length: 16, output_length: 1 };
  writeFileSync(dataset, `${JSON.stringify({ ...row, hash_ids: [1] })}\n`);
  const flags = words('--simulate --history live --dry-run --dataset');
  const { code, stderr } = await cli([...flags, dataset]);

  expect(code, stderr).toBe(0);
  expect(stderr).toMatch(/--history has no effect on a Bailian trace/);
});
