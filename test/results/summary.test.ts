import { expect, test } from 'vitest';
import { makePlan } from '../../src/options/make-plan.js';
import { RunMetrics } from '../../src/results/metrics/run-metrics.js';
import { summarize } from '../../src/results/metrics/summarize.js';
import { SparseHistogram } from '../../src/results/stats/histogram.js';

/** A success with token events at these milliseconds after it was sent. */
function success(atMs, { dueMs = 0, waitMs = 0, ...rest } = {}) {
  const sentUs = (dueMs + waitMs) * 1000;
  const eventsUs = atMs.map((ms) => sentUs + ms * 1000);
  return {
    ...{ conversation: 0, turn: 0, model: 'm', replica: 0, workload: null, stage: null },
    ...{ outcome: 'succeeded', failure: null, status: 200, finishReason: 'length', text: null },
    ...{ dueUs: dueMs * 1000, clearedUs: sentUs, sentUs, connectUs: 0, firstWaitUs: 50 },
    ...{ firstUs: eventsUs[0], lastUs: eventsUs.at(-1), endUs: eventsUs.at(-1), eventsUs },
    ...{ events: atMs.length, reads: atMs.length, bodyChecksum: 1, cachedTokens: null },
    ...{ inputTokens: 100, inputSource: 'server', promptTokens: 100 },
    ...{ outputTokens: atMs.length, outputSource: 'server', askedTokens: atMs.length },
    ...rest,
  };
}

const failure = (kind, message = 'no') => ({
  ...success([1]),
  outcome: 'failed',
  failure: { kind, message },
});
const times = (count, make) => Array.from({ length: count }, (_, index) => make(index));

async function summaryOf(records, options = {}, journal = {}) {
  const { plan } = await makePlan({ url: 'h', rate: 10, ...options });
  const gaps = new SparseHistogram();
  for (const { eventsUs, outcome } of records) {
    if (outcome === 'succeeded')
      eventsUs.slice(1).map((us, index) => gaps.record(us - eventsUs[index]));
  }
  const metrics = new RunMetrics(plan);
  const loopDelay = new SparseHistogram().toData();
  metrics.addBlock({
    atUs: 0,
    records,
    gaps: [{ labels: records[0], series: gaps.toData() }],
    loopDelay,
    connectionsOpened: 1,
  });

  const last = {
    atUs: 10e6,
    started: records.length,
    unsent: 0,
    waiting: 0,
    open: 0,
    peakOpen: 1,
    lastDueUs: 0,
    cpuUs: 1,
    throttledUs: null,
    end: { stop: null, diskTrouble: null },
    ...journal,
  };
  return summarize(plan, [{ host: { workers: 1, shard: { index: 0, count: 1 } }, last, metrics }]);
}

const codes = (summary) => summary.verdict.findings.map(({ code }) => code);

test('leaves the first token out of the gaps', async () => {
  const { latency_ms } = await summaryOf([success([500, 510, 520])]);
  expect(latency_ms).toMatchObject({
    ttft: { mean: 500 },
    e2e: { mean: 520 },
    itl: { count: 2, mean: 10 },
    tpot: { mean: 10 },
  });
});

test('distinguishes the gap between chunks from the time per token', async () => {
  const summary = await summaryOf([
    success(
      times(10, (index) => 100 + index * 20),
      { outputTokens: 40, askedTokens: 40 },
    ),
  ]);

  expect(summary.tokens.output).toBe(40);
  expect([summary.latency_ms.itl.mean, summary.latency_ms.tpot.mean]).toEqual([20, 4.615]);
  expect(summary.throughput.output_tokens_per_s_per_user).toBeCloseTo(1000 / 4.615, 3);
  expect(codes(summary)).toContain('packed-events');
});

test('has no time per token for one token, and a reason for every null', async () => {
  const summary = await summaryOf([success([100])]);

  expect(summary.latency_ms).toMatchObject({ ttft: { p50: 100 }, tpot: null, itl: null });
  expect(summary.not_measured['latency_ms.tpot']).toMatch(/more than one token/);
  expect(summary.not_measured['throughput.output_tokens_per_s_per_user']).toMatch(/more than one/);
  expect(summary.not_measured['throughput.goodput_rps']).toBeDefined();
});

test('leaves failures out of latency and throughput, and groups them by cause', async () => {
  const empties = times(6, (index) => failure('empty', `request ${index} was empty`));
  const summary = await summaryOf([...times(4, () => success([100])), ...empties]);

  expect(summary.latency_ms.ttft).toMatchObject({ count: 4, p50: 100 });
  expect(summary.throughput.requests_per_s).toBe(40);
  expect(summary.errors).toMatchObject([{ kind: 'empty', count: 6 }]);
});

test('judges an SLO from due, with failed and unsent requests as infinitely slow', async () => {
  const slo = [
    'ttft.p50=500ms',
    'ttft_from_sent.p50=500ms',
    'ttft_from_sent.p90=1',
    'e2e.mean=1h',
    'errors=20%',
  ];
  const records = [...times(8, () => success([100], { waitMs: 900 })), failure('http-500')];
  const summary = await summaryOf(records, { slo }, { waiting: 1 });

  expect(summary.slo).toMatchObject([
    { metric: 'ttft_from_due.p50', limit: 500, value: 1000, met: false },
    { metric: 'ttft_from_sent.p50', value: 100, met: true },
    { metric: 'ttft_from_sent.p90', value: null, met: false, reason: /2 of 10/ },
    { metric: 'e2e_from_due.mean', value: null, met: false },
    { metric: 'errors', limit: 0.2, value: 0.2, met: true },
  ]);
});

test.each([
  ['a healthy run', [], (index) => success([100 + (index % 7), 200], { dueMs: index * 100 })],
  [
    'a growing queue',
    ['server-saturated'],
    (index) => success([100 + index * 20, 9000], { dueMs: index * 100 }),
  ],
  [
    'waits behind the cap',
    ['cap-limited'],
    (index) => success([100, 200], { dueMs: index * 100, waitMs: index * 50 }),
  ],
  [
    'a queue behind the cap',
    ['cap-limited', 'server-saturated'],
    (index) => success([index ? 9000 : 50, 9900], { dueMs: index, waitMs: 5 }),
  ],
  [
    'refusals',
    ['server-saturated'],
    (index) => (index % 10 ? success([100, 200]) : failure('http-429')),
  ],
  [
    'early stops',
    ['short-outputs'],
    () => success([100, 200], { askedTokens: 128, finishReason: 'stop' }),
  ],
  ['a buffering proxy', ['buffered-stream'], () => success([200, 200, 200, 200], { reads: 1 })],
  ['slow reads', ['client-limited'], () => success([100, 200], { firstWaitUs: 20_000 })],
  ['slow reads of a far slower server', [], () => success([9000, 9900], { firstWaitUs: 20_000 })],
  ['late sends', ['client-limited'], () => success([100, 200], { waitMs: 200, clearedUs: 0 })],
  [
    'a lack of ports',
    ['client-limited'],
    (index) => (index ? success([100, 200]) : failure('client-ports')),
  ],
])('finds in %s: %j', async (_, expected, make) => {
  const summary = await summaryOf(times(200, make), { maxConcurrency: 10 });

  expect(codes(summary)).toEqual(expected);
  expect(summary.verdict.trustworthy).toBe(!expected.includes('client-limited'));
});

test('distrusts a run that its CPU quota throttled', async () => {
  const { verdict } = await summaryOf([success([100])], {}, { throttledUs: 3e6 });
  expect(verdict.findings[0]).toMatchObject({
    code: 'client-limited',
    message: /quota stopped it for 3.00 s/,
  });
});

test('gives no total when only some requests were counted', async () => {
  const uncounted = success([1, 2], {
    inputTokens: null,
    inputSource: null,
    outputSource: 'events',
  });
  const { tokens } = await summaryOf([success([1, 2]), uncounted]);
  expect(tokens).toMatchObject({
    input: null,
    input_source: null,
    output: 4,
    output_source: 'mixed',
  });
});
