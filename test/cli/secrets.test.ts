import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { readRecords } from '../../src/results/store/damage.js';
import { cli, scratch } from '../support/cli.js';
import { DONE, mockServer, sendJson, sendStream, token, usage } from '../support/mock-server.js';

const TEMPLATE = {
  path: '/chat?ticket=CANARY-route',
  headers: { Authorization: 'Bearer CANARY/template', 'X-Org': 'CANARY-org' },
  body: { prompt: '{{prompt}}', licence: 'CANARY-licence' },
  framing: 'sse',
  text: 'choices.0.delta.content',
};
const BODY = { temperature: 0.25, hf_token: 'CANARY-hf', vendor: { login: 'CANARY"login' } };
const QUERY = 'api-version=2024-10-21&code=CANARY%2Bcode&jwt=CANARY-jwt';

/** Fails every fourth request, and quotes the whole request in every reply, escaped as PHP does. */
function quotingServer() {
  const handle = ({ url, headers, body, index }, response) => {
    const cookie = headers.cookie?.split('=').at(-1);
    const { prompt, messages, ...fields } = body;
    const seen = [cookie, headers.authorization, decodeURIComponent(url), fields, headers['x-org']];
    const quote = JSON.stringify(seen).replaceAll('/', '\\/');
    if (index < 4 || index % 4 > 0) return sendStream(response, [token(quote), usage(1), DONE]);
    sendJson(response, 500, { error: { message: `${headers['x-team']} ${quote}` } });
  };
  return mockServer(handle, { models: ['m'] });
}

function filesIn(folder) {
  const entries = readdirSync(folder, { recursive: true, withFileTypes: true });
  const files = entries.filter((entry) => entry.isFile());
  return files.map(({ parentPath, name }) => readFileSync(join(parentPath, name), 'latin1'));
}

test('every secret reaches the server, and no output of any command', async () => {
  const server = await quotingServer();
  const template = join(scratch(), 'template.json');
  writeFileSync(template, JSON.stringify(TEMPLATE));
  const target = [
    ...['--url', `${server.url}?${QUERY}`, '--model', 'm', '--extra-body', JSON.stringify(BODY)],
    ...['--header', 'Cookie: a=1; sid=CANARY-sid', '--header', 'X-Team: CANARY'],
  ];
  const load = ['--requests', 8, '--max-concurrency', 1, '--input-tokens', 4, '--record-events'];
  const custom = [...target, '--backend', template];
  const routes = 'endpoint=/v1/chat/completions?t=CANARY-a,/v1/chat/completions?t=CANARY-b';
  const cwd = scratch();
  const runAll = (commands) => Promise.all(commands.map((args) => cli(args, { cwd })));

  const ran = await runAll([
    [...custom, ...load, '-v', '--out', 'run'],
    [...custom, '--dry-run'],
    ['sweep', ...target, ...load, '--no-preflight', '--vary', routes, '--out', 'sweep'],
    ['k8s', 'render', '--image', 'i', '--pods', 2, '--rate', 9, ...target],
    ['vllm', '--base-url', ...target.slice(1), '--print-command'],
  ]);
  const refused = await runAll([['--apikey=CANARY'], ['--rate', '--api-key=CANARY']]);
  const read = await runAll([['export', 'run', '--format', 'jsonl']]);
  expect([...ran, ...read].filter(({ code }) => code !== 0)).toEqual([]);
  expect(refused.map(({ code }) => code)).toEqual([2, 2]);

  const printed = [...ran, ...refused, ...read].map(({ stdout, stderr }) => stdout + stderr);
  const records = [];
  for await (const record of readRecords(join(cwd, 'run'))) records.push(JSON.stringify(record));
  const everything = [...printed, ...filesIn(cwd), ...records].join('\n');
  expect(everything.match(/.{0,60}CANARY.{0,20}/g)).toBeNull();

  const report = readFileSync(join(cwd, 'run', 'report.html'), 'utf8');
  expect(report).toMatch(/api-version=2024-10-21.*temperature.{1,8}0\.25/s);
  for (const { url, body } of server.requests) {
    expect(body).toMatchObject(BODY);
    expect(url).toMatch(/code=CANARY%2Bcode&(ticket=CANARY-route|t=CANARY-[ab])&jwt=CANARY-jwt$/);
  }
}, 120_000);
