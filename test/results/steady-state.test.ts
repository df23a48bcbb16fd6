import { expect, test } from 'vitest';
import {
  findSteadyState,
  reportedWindow,
  trimmedWindow,
} from '../../src/results/analysis/steady-state.js';
import { readWindow } from '../../src/results/analysis/window.js';
import { batchingRun, queueRun, record, runOf } from './modelled-run.js';

async function shareJudged(reason, settings) {
  let count = 0;
  for (let seed = 0; seed < 40; seed++) {
    const state = await findSteadyState(queueRun({ seed, ...settings }));
    if ((state.reason ?? 'steady') === reason) count++;
  }
  return count / 40;
}

const EIGHTY_A_SECOND = { slots: 8, serviceMs: 100, requests: 1500 };

test.each([20, 60, 70])('finds a window at %d/s on a server that can do 80/s', async (rate) => {
  expect(await shareJudged('steady', { ...EIGHTY_A_SECOND, rate })).toBeGreaterThanOrEqual(0.95);
});

test.each([90, 120, 400])('says that the queue grew at %d/s on that server', async (rate) => {
  const share = await shareJudged('queue-grew', { ...EIGHTY_A_SECOND, rate });
  expect(share).toBeGreaterThanOrEqual(0.95);
});

test('calls a run that ends while the server is filling too short, and not overloaded', async () => {
  const settings = { slots: 400, serviceMs: 4000, rate: 50, requests: 400 };
  expect(await shareJudged('too-short', settings)).toBe(1);
});

test.each([
  [100, 30, undefined],
  [200, 30, undefined],
  [200, 12, 'too-short'],
  [400, 30, 'queue-grew'],
])('on a batching server at %d/s for %d s, the reason is %s', async (rate, seconds, reason) => {
  for (let seed = 0; seed < 12; seed++) {
    expect((await findSteadyState(batchingRun({ seed, rate, seconds }))).reason).toBe(reason);
  }
});

test('steady throughput is the rate that a batching server keeps up with', async () => {
  for (let seed = 0; seed < 12; seed++) {
    const run = batchingRun({ seed, rate: 200, seconds: 30 });
    const { value } = (await readWindow(run, (await findSteadyState(run)).window)).rate('requests');
    expect(Math.abs(value / 200 - 1)).toBeLessThan(0.05);
  }
});

test("leaves out a closed loop's first wave and its drain", async () => {
  const run = queueRun({ ...EIGHTY_A_SECOND, clients: 32 });
  const { window } = await findSteadyState(run);
  expect(window.fromUs).toBeGreaterThan(200_000);
  expect(window.fromUs).toBeLessThan(2e6);
  expect(window.toUs).toBeLessThan(run.lastDueUs - 350_000);
  expect(window.toUs).toBeGreaterThan(run.lastDueUs - 1e6);
});

test('leaves out a cold start that lasts far longer than a request', async () => {
  const records = Array.from({ length: 3000 }, (_, index) =>
    record(index * 10_000, index * 10_000, index < 600 ? 200_000 : 100_000),
  );
  const { window } = await findSteadyState(runOf(records));
  expect(window.fromUs / 1e6).toBeCloseTo(6, 0);
});

test('sees a queue of requests that were never sent, and so have no record', async () => {
  const records = Array.from({ length: 100 }, (_, index) =>
    record(index * 10_000, index * 100_000, 100_000),
  );
  const journal = Array.from({ length: 20 }, (_, index) => ({
    ...{ atUs: (index + 1) * 500_000, unsent: 0 },
    ...{ started: (index + 1) * 5, waiting: (index + 1) * 45 },
  }));
  const run = { ...runOf(records, { journals: [journal] }), lastDueUs: 10e6 };
  expect((await findSteadyState(run)).reason).toBe('queue-grew');
});

test('claims none for staged load, or without a success', async () => {
  const failed = [record(0, 0, 10, { outcome: 'failed' })];
  expect((await findSteadyState(runOf(failed))).reason).toBe('no-successes');
  const staged = runOf([record(0, 0, 10)], { load: { stages: [{}, {}] } });
  expect((await findSteadyState(staged)).reason).toBe('load-varies');
});

test.each([1, 4])(
  'every window of a server that serves 20/s in %d s gives 20/s',
  async (latencyS) => {
    const records = Array.from({ length: 400 }, (_, index) =>
      record(index * 50_000, index * 50_000, latencyS * 1e6),
    );
    // After a warm-up the window starts at 0, before any measured request has ended.
    const run = runOf(records, { load: { warmupMs: 6000 } });
    const { window } = await findSteadyState(run);
    const stored = { from_s: window.fromUs / 1e6, to_s: window.toUs / 1e6 };
    expect(await reportedWindow(run, stored)).toEqual(window);

    for (const chosen of [window, trimmedWindow(20, latencyS)]) {
      expect((await readWindow(run, chosen)).rate('requests').value).toBeCloseTo(20, 0);
    }
  },
);
