import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { cli, scratch, startCli } from '../support/cli.js';
import { DONE, mockServer, sendStream, token, usage } from '../support/mock-server.js';
import { allText, namesIn, readJson, until } from './harness.js';

const RUN = {
  model: 'm',
  'max-concurrency': 1,
  requests: 1,
  'input-tokens': 4,
  'output-tokens': 2,
};
const TUNE = ['tune', 'tune.json', '--json'];

function folderWith(file) {
  const cwd = scratch();
  writeFileSync(join(cwd, 'tune.json'), JSON.stringify({ objective: 'ttft.p50', ...file }));
  return cwd;
}

function isRunning(pid) {
  const stat = `/proc/${pid}/stat`;
  return existsSync(stat) && !readFileSync(stat, 'utf8').includes(') Z ');
}

test('no shell interprets a value, and the server is restored after a crash and an interrupt', async () => {
  const odd = '$(touch pwned); x';
  const write = ['sh', '-c', 'printf %s "$MODE" > state; [ "$MODE" != stuck ] || sleep 60'];
  const state = () => readFileSync(join(cwd, 'state'), 'utf8');
  const server = await mockServer(
    (_, response) => sendStream(response, [token('a'), token('b'), usage(2), DONE]),
    { models: ['m'] },
  );
  const file = (modes) => ({
    server: {
      save: ['cat', 'state'],
      apply: write,
      restore: ['cp', '{original}', 'state'],
      env: { MODE: '{mode}' },
    },
    space: { mode: modes },
    run: { ...RUN, url: server.url },
    objective: 'ttft.p50',
  });
  const cwd = folderWith(file([odd, 'stuck']));
  writeFileSync(join(cwd, 'state'), 'first');

  const killed = startCli(TUNE, { cwd });
  const seen = new Set();
  await until(() => seen.add(state()).has('stuck'));
  killed.child.kill('SIGKILL');
  await killed.exited;
  expect([seen.has(odd), existsSync(join(cwd, 'pwned')), state()]).toEqual([true, false, 'stuck']);

  // A study in another folder must not mistake the changed config for the original.
  writeFileSync(join(cwd, 'tune.json'), JSON.stringify(file(['stuck'])));
  const next = startCli(TUNE, { cwd });
  await until(() => next.output.stderr.includes('mode=stuck') && state() === 'stuck');
  next.child.kill('SIGINT');
  const { code, stdout, stderr } = await next.exited;
  expect(stderr).toContain('left the server changed');
  expect([code, state()]).toEqual([130, 'first']);
  expect(JSON.parse(stdout)).toMatchObject({ status: 'partial', restored: true });
});

const SERVER = `
  const [port, mode] = process.argv.slice(1);
  const worker = require('node:child_process').spawn('sleep', ['60'], { detached: mode !== 'oom', stdio: 'ignore' });
  require('node:fs').appendFileSync('pids', process.pid + ' ' + worker.pid + ' ');
  console.log('key ' + process.env.HF_TOKEN);
  if (mode === 'oom') { console.error('CUDA out of memory'); process.exit(1); }
  require('node:http').createServer((request, response) => {
    if (request.method === 'GET') return response.end('{"data":[{"id":"m"}]}');
    response.writeHead(200, { 'content-type': 'text/event-stream' });
    response.end(process.env.REPLY);
  }).listen(port, '127.0.0.1');
`;

function started(modes, more = {}) {
  const env = { HF_TOKEN: 'CANARY-TOKEN', REPLY: token('a') + token('b') + usage(2) + DONE };
  return folderWith({
    server: { start: [process.execPath, '-e', SERVER, '{port}', '{mode}'], env, ...more },
    space: { mode: modes },
    run: RUN,
  });
}

const pidsIn = (cwd) => readFileSync(join(cwd, 'pids'), 'utf8').trim().split(' ');

test('a setting that runs out of memory is recorded with its log, and no process is left', async () => {
  const cwd = started(['good', 'oom']);
  const { code, stdout } = await cli([...TUNE, '--out', 'study'], { cwd });
  const { trials, winner } = JSON.parse(stdout);
  expect([code, winner.settings, trials[1].failure.kind]).toEqual([
    0,
    { mode: 'good' },
    'out-of-memory',
  ]);
  expect(readFileSync(join(cwd, 'study', trials[1].log), 'utf8')).toContain('CUDA out of memory');
  expect(namesIn(cwd, 'study', 'best')).toEqual(['start.sh']);
  expect(readJson(cwd, 'study', 'result.json').winner).toEqual(winner);
  expect(allText(join(cwd, 'study'))).not.toContain('CANARY');
  expect(pidsIn(cwd).filter(isRunning)).toEqual([]);
});

test('kill -9 also ends the started server and its children', async () => {
  const cwd = started(['good']);
  const { child } = startCli(TUNE, { cwd });
  await until(() => existsSync(join(cwd, 'pids')) && pidsIn(cwd).length === 2);
  child.kill('SIGKILL');
  await expect(until(() => !pidsIn(cwd).some(isRunning))).resolves.toBe(true);
});

test('a server that never comes up counts as hung, and the search goes on', async () => {
  const cwd = folderWith({
    server: { start: ['sleep', '{seconds}'], env: { PORT: '{port}' }, 'start-timeout': '200ms' },
    space: { seconds: [50, 60] },
    run: RUN,
  });
  const { code, stdout } = await cli(TUNE, { cwd });
  expect(JSON.parse(stdout).trials.map(({ failure }) => failure.kind)).toEqual(['hung', 'hung']);
  expect(code).toBe(1);
});
