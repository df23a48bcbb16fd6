import {
  appendFileSync,
  readdirSync,
  readFileSync,
  rmSync,
  statSync,
  writeFileSync,
} from 'node:fs';
import { join } from 'node:path';
import { expect, test, vi } from 'vitest';
import { openSummary } from '../../src/run/finish.js';
import { cli, exportedRows, runJson, scratch, startCli } from '../support/cli.js';
import { DONE, mockServer, sendJson, sendStream, token, usage } from '../support/mock-server.js';

const DIRECT = ['--no-preflight', '--model', 'org/m', '--input-tokens', 20, '--output-tokens', 2];
const REPLY = [token('a'), [5, token('b')], usage(2), DONE];
const answering = () => mockServer((_, response) => sendStream(response, REPLY));
const until = (condition) => vi.waitUntil(condition, { timeout: 30_000 });

function expectToAddUp({ due, succeeded, failed, cancelled, unsent }) {
  expect(succeeded + failed + cancelled + unsent).toBe(due);
}

/** Every tenth request hangs, so that some are always open. */
async function longRun() {
  const server = await mockServer(
    ({ index }, response) => index % 10 > 0 && sendStream(response, REPLY),
  );
  const load = ['--rate', 50, '--duration', 60, '--json', '--out', 'run'];
  const run = startCli(['--url', server.url, ...DIRECT, ...load]);
  await until(() => server.requests.length > 50);
  return { ...run, server, folder: join(run.cwd, 'run') };
}

test('gives a partial result on SIGINT and on SIGTERM', async () => {
  const interrupt = async ([signal, exitCode]) => {
    const run = await longRun();
    run.child.kill(signal);
    const { code, stdout } = await run.exited;

    const summary = JSON.parse(stdout);
    expect([code, summary.status, summary.stop_cause]).toEqual([
      exitCode,
      'partial',
      'interrupted',
    ]);
    const sent = run.server.requests.length;
    expect(summary.requests.due - summary.requests.unsent).toBe(sent);
    expect(summary.requests.cancelled).toBe(Math.ceil(sent / 10));
    expect(JSON.parse(readFileSync(join(run.folder, 'summary.json'), 'utf8'))).toEqual(summary);
  };
  await Promise.all(Object.entries({ SIGINT: 130, SIGTERM: 143 }).map(interrupt));
});

test('exits at once on a second signal', async () => {
  const run = await longRun();
  run.child.kill('SIGINT');
  await until(() => run.output.stderr.includes('second signal'));
  await new Promise((resolve) => setTimeout(resolve, 100));
  run.child.kill('SIGINT');
  expect(await run.exited).toMatchObject({ code: 130, stdout: '' });
});

test('rebuilds the summary after kill -9, dropping a torn tail', async () => {
  const run = await longRun();
  await until(() => statSync(join(run.folder, 'parts/0/worker-0.msgpack')).size > 6000);
  run.child.kill('SIGKILL');
  await run.exited;
  appendFileSync(
    join(run.folder, 'parts/0/worker-0.msgpack'),
    Buffer.from([200, 0, 0, 0, 1, 2, 3, 4, 5]),
  );

  const { code, stdout } = await cli(['report', run.folder, '--json']);
  const summary = JSON.parse(stdout);
  expect([code, summary.status, summary.stop_cause]).toEqual([0, 'partial', 'crashed']);
  expect(summary.requests.succeeded).toBeGreaterThan(10);
  const { succeeded } = summary.requests;
  const untimed = Math.round(summary.client.itl_untimed_share * 2 * succeeded);
  expect(summary.latency_ms.itl.count + untimed).toBe(succeeded);
  expectToAddUp(summary.requests);
  expect(await exportedRows(run.folder)).toHaveLength(summary.requests.succeeded);
});

test('rebuilds from the records the same summary that the histograms gave', async () => {
  const server = await answering();
  const load = ['--max-concurrency', 8, '--requests', 100, '--workers', 2, '--record-events'];
  const { summary, folder } = await runJson(['--url', server.url, ...DIRECT, ...load]);
  rmSync(join(folder, 'summary.json'));
  rmSync(join(folder, 'parts/0/histograms.json'));

  const environment = { env: { MSGPACKR_NATIVE_ACCELERATION_DISABLED: 'true' } };
  expect(JSON.parse((await cli(['report', folder, '--json'], environment)).stdout)).toEqual(
    summary,
  );
  // An event that shared a late read has no time of its own.
  const row = (await exportedRows(folder)).find((row) => row.event_times_ms[0] !== null);
  expect(row.text).toBe('ab');
  expect(row.event_times_ms[0] - row.sent_ms).toBeCloseTo(row.ttft_ms, 3);
});

test('loses one request, and no more, to a stream that never ends', async () => {
  const server = await mockServer(({ index }, response) =>
    index === 7 ? response.write(token('a')) : sendStream(response, REPLY),
  );
  const load = ['--max-concurrency', 20, '--requests', 300, '--timeout', '1500ms'];
  const { summary, code } = await runJson(['--url', server.url, ...DIRECT, ...load]);

  expect([code, summary.status, summary.requests.succeeded]).toEqual([0, 'complete', 299]);
  expect(summary.errors).toMatchObject([{ kind: 'timeout', count: 1 }]);
});

test('reports a run in which everything failed, and exports it', async () => {
  const server = await mockServer((_, response) =>
    sendJson(response, 404, { error: { message: '=no such model' } }),
  );
  const urls = ['--url', server.url, '--url', '127.0.0.1:1'];
  const { summary, code, folder } = await runJson([...urls, ...DIRECT, '--requests', 6]);

  expect(code).toBe(1);
  expect(summary.errors).toEqual([
    {
      kind: 'http-404',
      count: 3,
      message: '=no such model',
      url: expect.stringContaining(server.url),
    },
    {
      kind: 'connection-refused',
      count: 3,
      message: 'connect ECONNREFUSED 127.0.0.1:1',
      url: expect.any(String),
    },
  ]);
  expect([summary.latency_ms.ttft, summary.throughput.requests_per_s]).toEqual([null, null]);
  expect(summary.not_measured['latency_ms.ttft']).toBe('No request succeeded');
  const csv = (await cli(['export', folder, '--format', 'csv'])).stdout.trim().split('\n');
  expect(csv).toHaveLength(7);
  expect(csv[1]).toContain(",http-404,'=no such model,");
});

function dyingBackend(condition) {
  const path = join(scratch(), 'dying.mjs');
  const source = `
    import { isMainThread } from 'node:worker_threads';
    let frames = 0;
    const check = () => !isMainThread && ${condition} && process.exit(7);
    check();
    export default {
      framing: 'sse',
      encode: () => ({ path: '/', body: '{}' }),
      decode(frame, reply) { frames++; check(); reply.text('x'); },
    };`;
  writeFileSync(path, source);
  return ['--backend', path];
}

test('keeps what was measured when a worker dies in the run', async () => {
  const server = await answering();
  const { summary, code } = await runJson([
    '--url',
    server.url,
    ...DIRECT,
    ...dyingBackend('frames > 600'),
    '--rate',
    200,
  ]);

  expect([code, summary.status, summary.stop_cause]).toEqual([1, 'partial', 'broke']);
  expect(summary.requests.succeeded).toBeGreaterThan(40);
  expect(summary.requests.due).toBeGreaterThanOrEqual(server.requests.length);
  expectToAddUp(summary.requests);
});

test('reports a worker that dies at start-up', async () => {
  const server = await answering();
  const { code, stderr } = await cli(['--url', server.url, ...DIRECT, ...dyingBackend('true')]);

  expect([code, server.requests.length]).toEqual([1, 0]);
  expect(stderr).toMatch(/A worker thread ended early/);
  expect(stderr).not.toMatch(/\n +at /);
});

test('still counts every request when the disk fills during the run', async () => {
  const server = await answering();
  const smallFiles = { prefix: ['bash', '-c', 'trap "" XFSZ; ulimit -f 24; exec "$@"', 'bash'] };
  const { summary, folder } = await runJson(
    ['--url', server.url, ...DIRECT, '--max-concurrency', 50, '--requests', 600],
    smallFiles,
  );

  expect(summary.requests.succeeded).toBe(600);
  expect(summary.verdict.findings.map(({ code }) => code)).toContain('records-dropped');

  for (const name of ['summary.json', 'parts/0/histograms.json'])
    rmSync(join(folder, name), { force: true });
  const { requests, errors } = await openSummary(folder);
  expect(requests).toMatchObject({ due: 600, cancelled: 0, lost: 600 - requests.succeeded });
  expect(errors).toEqual([]);
});

test('blames the client for running out of descriptors', async () => {
  const server = await mockServer((_, response) => sendStream(response, [[800, REPLY[0]], DONE]));
  const fewFiles = { prefix: ['bash', '-c', 'ulimit -n 160; exec "$@"', 'bash'] };
  const { summary } = await runJson(
    ['--url', server.url, ...DIRECT, '--rate', 1000, '--requests', 300],
    fewFiles,
  );

  expect(summary.errors.map(({ kind }) => kind)).toEqual(['client-descriptors']);
  expect(summary.verdict.trustworthy).toBe(false);
});

test('refuses a folder in use or unwritable before any load, and leaves it alone', async () => {
  const server = await answering();
  const used = scratch();
  writeFileSync(join(used, 'plan.json'), '{"format": 99}');

  const [full, blocked, newer] = await Promise.all([
    cli(['--url', server.url, ...DIRECT, '--out', used]),
    cli(['--url', server.url, ...DIRECT, '--out', join(used, 'plan.json', 'run')]),
    cli(['report', used]),
  ]);
  expect(full).toMatchObject({
    code: 2,
    stdout: '',
    stderr: expect.stringContaining('never overwritten'),
  });
  expect(blocked).toMatchObject({ code: 2, stderr: expect.stringContaining('Cannot write') });
  expect(newer).toMatchObject({ code: 2, stderr: expect.stringContaining('format 99') });
  expect([server.requests.length, readdirSync(used)]).toEqual([0, ['plan.json']]);
});
