import { fileURLToPath } from 'node:url';
import { describe, expect, test } from 'vitest';
import { cli, exportedRows, runJson } from '../support/cli.js';
import { hasKernelTimestamps } from '../support/reader.js';
import { startSim } from '../support/sim.js';

const codes = ({ verdict }) => verdict.findings.map(({ code }) => code);
const quantile = (values, share) =>
  values.toSorted((left, right) => left - right)[Math.floor(values.length * share)];

function preloading(name, variables = {}) {
  const path = fileURLToPath(new URL(`../support/${name}.cjs`, import.meta.url));
  return { env: { NODE_OPTIONS: `--require=${JSON.stringify(path)}`, ...variables } };
}

/** A run against the simulator. Each row gains the `error` of its TTFT and of its `e2e`. */
async function audited(timing, flags, options) {
  const sim = await startSim(timing);
  await sim.record();
  const own = ['--url', sim.url, '--no-preflight', '--workers', 1, '--input-tokens', 8];
  const run = await runJson([...own, '--request-id-header', 'x-request-id', ...flags], options);

  const truths = new Map((await sim.requests()).map((truth) => [truth.id, truth]));
  const rows = (await exportedRows(run.folder)).map((row) => {
    const truth = truths.get(`${row.conversation}-0`);
    const trueMs = (atUs) => (atUs - truth.arrival_us) / 1000;
    return {
      ...row,
      error: row.ttft_ms - trueMs(truth.first_token_us),
      e2eError: row.e2e_ms - trueMs(truth.last_token_us),
    };
  });
  return { ...run, rows };
}

const BLOCKED = preloading('block-worker', { BLOCK_MS: 250, RUN_MS: 100 });
const LOAD = ['--rate', 60, '--duration', 2, '--output-tokens'];

describe.skipIf(!hasKernelTimestamps)('with kernel timestamps', () => {
  test('a worker that is blocked for less than a token gap reports the true TTFT', async () => {
    const timing = ['--ttft', '200ms', '--itl', '700ms'];
    const [kernel, user] = await Promise.all(
      ['kernel', 'user'].map((source) =>
        audited(timing, [...LOAD, 3, '--timestamps', source], BLOCKED),
      ),
    );
    const errors = ({ rows }) => rows.map(({ error }) => Math.abs(error));

    expect([kernel, user].map(({ summary }) => summary.client.timestamps)).toEqual([
      'kernel',
      'user',
    ]);
    // The simulator's own record is late when it has no core, which the margin allows for.
    expect(quantile(errors(user), 0.5)).toBeGreaterThan(60);
    expect(quantile(errors(kernel), 0.5)).toBeLessThan(20);
    expect(kernel.summary.client.ttft_error_bound_ms.p50).toBeLessThan(5);
    expect(kernel.summary.client.itl_untimed_share).toBe(0);
  });

  test('a saturated worker samples gaps, says so, and keeps TTFT and the last token', async () => {
    const flags = ['--rate', 30, '--duration', 2.5, '--output-tokens', 40, '--record-events'];
    const { summary, rows } = await audited(
      ['--ttft', '50ms', '--itl', '50ms'],
      flags,
      preloading('busy-worker'),
    );
    const untimed = rows.filter((row) => row.event_times_ms.includes(null));

    expect(summary.client.itl_sampled_share).toBeLessThan(0.7);
    expect(summary.verdict.findings).toContainEqual({
      code: 'gaps-sampled',
      severity: 'info',
      message: expect.stringMatching(/sample of .*lack these times/),
    });
    expect(untimed.length).toBeGreaterThan(rows.length * 0.3);
    expect(summary.latency_ms.itl.count).toBeLessThan(rows.length * 39 * 0.7);
    // A merged read would show as three gaps of nothing and one of 200 ms.
    expect(Math.abs(summary.latency_ms.itl.p50 - 50)).toBeLessThan(10);
    for (const error of ['error', 'e2eError']) {
      expect(
        quantile(
          untimed.map((row) => Math.abs(row[error])),
          0.5,
        ),
      ).toBeLessThan(20);
    }
  });
});

test.each(['auto', 'user'])(
  'a worker that is blocked for longer has its error bounded, and is distrusted (%s)',
  async (source) => {
    const timing = ['--ttft', '100ms', '--itl', '20ms'];
    const { summary, rows } = await audited(timing, [...LOAD, 16, '--timestamps', source], BLOCKED);
    const late = rows.filter(({ error }) => error > 80);

    expect(summary.verdict.trustworthy).toBe(false);
    expect(codes(summary)).toEqual(expect.arrayContaining(['client-limited', 'gaps-sampled']));
    expect(late.length).toBeGreaterThan(10);
    // The error also holds the simulator's own delay in reading the request.
    const covered = late.filter((row) => row.ttft_error_bound_ms >= row.error - 10);
    expect(covered.length).toBeGreaterThan(late.length * 0.8);
  },
);

test('without the optional package a run works and says so, unless kernel timestamps are required', async () => {
  const sim = await startSim(['--ttft', '10ms', '--itl', '10ms']);
  const flags = ['--url', sim.url, '--no-preflight', '--requests', 3, '--output-tokens', 3];
  const [run, refused] = await Promise.all([
    runJson(flags, preloading('no-koffi')),
    cli([...flags, '--timestamps', 'kernel'], preloading('no-koffi')),
  ]);

  expect([run.code, run.summary.requests.succeeded, run.summary.client.timestamps]).toEqual([
    0,
    3,
    'user',
  ]);
  expect(run.stderr).toMatch(
    /timed in user space, because (the optional package koffi|this system)/,
  );
  expect(refused).toMatchObject({ code: 1, stderr: expect.stringMatching(/cannot give kernel/) });
  expect((await sim.stats()).requests).toBe(3);
});

test('opens the connections of an open loop before the load', async () => {
  const sim = await startSim(['--ttft', '500ms', '--itl', '10ms']);
  const load = ['--rate', 200, '--requests', 100, '--max-concurrency', 400, '--output-tokens', 16];
  const { summary } = await runJson(['--url', sim.url, '--no-preflight', ...load]);

  expect(summary.load.peak_concurrency).toBeGreaterThan(64);
  expect([summary.requests.succeeded, summary.latency_ms.connect.max]).toEqual([100, 0]);
});
