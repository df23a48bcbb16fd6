import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { cli, scratch, startCli } from '../support/cli.js';
import { DONE, mockServer, sendStream, token, usage } from '../support/mock-server.js';
import { allText, namesIn, SMALL, until } from './harness.js';

test('after kill -9 the same command goes on, with fresh prompts and no trial twice', async () => {
  const server = await mockServer((request, response) => {
    // The second trial hangs until the kill.
    if (request.index !== 4) return sendStream(response, [token('a'), token('b'), usage(2), DONE]);
  });
  const cwd = scratch();
  const args = [
    ...['sweep', '--url', server.url, '--model', 'm', '--no-preflight', '--api-key', 'CANARY-KEY'],
    ...[...SMALL, '--requests', 3, '--max-concurrency', '1,2,3', '--json'],
  ];
  const first = startCli(args, { cwd });
  await until(() => server.requests.length >= 5);
  expect((await cli(args, { cwd })).stderr).toContain('[study-running]');
  first.child.kill('SIGKILL');
  await first.exited;

  const { code, stdout, stderr } = await cli(args, { cwd });
  const folder = join(cwd, 'loadgen-runs', ...namesIn(cwd, 'loadgen-runs'));
  const { status, points } = JSON.parse(stdout);
  expect([code, status]).toEqual([0, 'complete']);
  expect(stderr).toContain('with 1 finished trial');
  expect(stderr).toContain(', with report.html.');
  expect(points.map(({ runs }) => runs.length)).toEqual([1, 1, 1]);
  expect(namesIn(folder, 'unfinished')).toEqual(['002-max-concurrency-2.1']);
  expect(new Set(server.requests.map(({ text }) => text)).size).toBe(server.requests.length);
  expect(readFileSync(join(folder, 'sweep.csv'), 'utf8').trim().split('\n')).toHaveLength(4);
  expect(readFileSync(join(folder, 'report.html'), 'utf8')).toContain(
    `href="${points[2].runs[0].folder}/`,
  );
  expect(allText(folder) + stdout + stderr).not.toContain('CANARY');

  const sent = server.requests.length;
  const other = await cli([...args, '--out', folder, '--timeout', 5], { cwd });
  expect([other.code, other.stdout]).toEqual([2, '']);
  expect(other.stderr).toContain('timeout: was unset, and is "5"');

  const checkpoint = join(folder, 'study.json');
  const damaged = readFileSync(checkpoint, 'utf8').replace('"error_share": 0', '"error_share": 1');
  writeFileSync(checkpoint, damaged);
  expect((await cli([...args, '--out', folder], { cwd })).stderr).toContain('[damaged-file]');
  expect([readFileSync(checkpoint, 'utf8'), server.requests.length]).toEqual([damaged, sent]);
});

test('a sweep with no URL says SIMULATED', async () => {
  const { code, stdout } = await cli(['sweep', ...SMALL, '--requests', '1,2']);
  expect(code).toBe(0);
  expect(stdout).toMatch(/SIMULATED\nrequests +requests\/s/);
});

test('a report that could not be written is not said to be saved', async () => {
  const out = join(scratch(), 'study');
  const server = await mockServer((_, response) => {
    mkdirSync(join(out, 'report.html'), { recursive: true });
    sendStream(response, [token('a'), usage(1), DONE]);
  });
  const args = ['sweep', '--url', server.url, '--model', 'm', '--no-preflight', ...SMALL];
  const { stdout, stderr } = await cli([
    ...args,
    '--requests',
    1,
    '--max-concurrency',
    '1,2',
    '--out',
    out,
  ]);

  expect(stderr).toContain('report.html could not be written');
  expect(stdout).toContain(`Saved in ${out}.`);
});
