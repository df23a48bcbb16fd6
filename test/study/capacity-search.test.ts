import { expect, test } from 'vitest';
import { readSlo } from '../../src/options/parsers/results.js';
import { renderCapacity } from '../../src/study/capacity/report.js';
import { capacityGate, capacityOf, fleetFor } from '../../src/study/capacity/result.js';
import { nextStep } from '../../src/study/capacity/search.js';
import { earlyStopWatch } from '../../src/study/capacity/watch.js';
import { answerAfter, judgeQueue, searchQueue } from './queue-model.js';

/** It serves 40 requests a second. */
const EVEN = { slots: 8, serviceS: 0.2, ttftS: 0.1 };
const TIGHT = ['ttft.p99=500ms'];

test('a growing queue is a miss long before it breaks the SLO', async () => {
  const verdict = await judgeQueue(EVEN, ['ttft.p99=60s'], 41, 10, 1);
  expect(verdict).toMatchObject({
    met: false,
    sure: true,
    binding: 'queue-growth',
    slo: [{ met: true }],
  });
  expect(verdict.queue_growth).toBeCloseTo(0.025, 2);
  expect(await judgeQueue(EVEN, ['ttft.p99=60s'], 39.9, 10, 1)).toMatchObject({
    met: true,
    sure: true,
  });
});

test('names the SLO that is furthest past its limit', async () => {
  const verdict = await judgeQueue(
    EVEN,
    ['ttft.p99=90ms', 'e2e.p50=100ms', 'errors=0%'],
    10,
    10,
    1,
  );
  expect(verdict.binding).toBe('e2e_from_due.p50');
});

test('finds slots over service time in a few trials', async () => {
  const { rate, low, high, points } = await searchQueue(EVEN, TIGHT, 1);
  expect(rate).toBeGreaterThan(39);
  expect(low).toBeLessThanOrEqual(40);
  expect(high).toBeGreaterThan(40);
  expect(points.length).toBeLessThan(8);
});

test('under random arrivals it runs longer at the boundary, and the interval contains the true capacity', async () => {
  // Found by simulating long runs of arrivals at this queue.
  const truth = 13.8;
  const server = { slots: 4, serviceS: 0.25, ttftS: 0.05, burstiness: 1 };
  for (const seed of [1, 2]) {
    const { rate, low, high, points } = await searchQueue(server, ['ttft.p90=500ms'], seed);
    expect(Math.abs(rate / truth - 1)).toBeLessThan(0.05);
    expect([low < truth, truth < high]).toEqual([true, true]);
    expect(points.at(-1).planned_s).toBe(90);
  }
});

test("the client's limit gives the server no upper bound", async () => {
  const { rate, high, above } = await searchQueue(EVEN, TIGHT, 1, { clientLimit: 20 });
  expect(rate).toBeLessThanOrEqual(20);
  expect([high, above.client_limited]).toEqual([null, true]);
});

test('keeps within the minimum and maximum rate', async () => {
  const capped = await searchQueue(EVEN, TIGHT, 1, { maxLoad: 25 });
  expect(Math.max(...capped.points.map(({ load }) => load))).toBe(25);
  expect([capped.rate, capped.high]).toEqual([25, null]);

  const hopeless = await searchQueue(EVEN, ['ttft.p99=50ms'], 1, { minLoad: 3 });
  expect([hopeless.below, hopeless.above.load]).toEqual([null, 3]);
});

test('a search of concurrency ends on adjacent values', () => {
  const search = {
    isConcurrency: true,
    start: 2,
    minLoad: 1,
    maxLoad: 4096,
    precision: 0.03,
    baseS: 10,
    idleS: 1,
    neededSamples: 30,
    lastStage: 'settle',
  };
  const points = [];
  for (let step = nextStep(search, points); step; step = nextStep(search, points)) {
    points.push({
      ...step,
      met: step.load <= 13,
      sure: true,
      samples: 50,
      served_rps: 9,
      service_s: 1,
      queue_growth: null,
      chance_share: 0,
    });
  }
  expect(points.map(({ load }) => load)).toEqual(expect.arrayContaining([13, 14]));
  expect(points.length).toBeLessThan(10);
});

test('stops a hopeless trial, but not for one burst', () => {
  const watch = () =>
    earlyStopWatch({ slos: TIGHT.map((slo) => readSlo('--slo', slo)), load: { rate: null } });
  const progress = (fast, slow) => ({
    phase: 'load',
    succeeded: fast + slow,
    failed: 0,
    open: 5,
    recent: { ttft_from_due: [...Array(fast).fill(100), ...Array(slow).fill(2000)] },
  });
  expect(watch()(progress(200, 20))).toBeNull();
  expect(watch()(progress(20, 20))).toBe('ttft_from_due.p99');
});

test("sizes replicas from the interval's low end, and prices them", () => {
  const capacity = { capacity_rps: 40, interval_rps: [36, 42] };
  expect(fleetFor(capacity, 200, 2, 2.5)).toEqual({
    target_rps: 200,
    replicas: 12,
    interval_replicas: [10, 12],
    cost_per_hour: 30,
  });
  expect(fleetFor({ capacity_rps: 40, interval_rps: [null, 42] }, 200, 1, null)).toBeNull();
});

test('replies of varied lengths at a light load are not a growing queue', async () => {
  const server = { slots: 8, serviceS: 0.5, ttftS: 0.05, spread: 0.7 };
  let growing = 0;
  for (let seed = 1; seed <= 40; seed++) {
    if (!(await judgeQueue(server, TIGHT, 4, 7.5, seed)).met) growing++;
  }
  expect(growing).toBeLessThan(3);
});

test('"at least" is the low end, and clear misses bound a search that the client cut short', async () => {
  const trial = async (load, verdict) => {
    const judged = await judgeQueue(EVEN, TIGHT, load, 6, 1);
    return {
      ...judged,
      load,
      stage: 'narrow',
      planned_s: 6,
      backlog_share: 0,
      figures: {},
      ...verdict,
    };
  };
  const points = [
    await trial(2.6, {}),
    await trial(9.6, { sure: false }),
    await trial(9.9, { met: false, sure: false, client_limited: true }),
    await trial(10.3, { met: false }),
    await trial(11, { met: false }),
  ];
  const trials = points.map((result) => ({ result, load_s: 6 }));
  const found = { boundary: answerAfter(points, TIGHT), trials, idle: null, end: 'done' };
  const capacity = capacityOf(found, { search: 'rate', maxLoad: 100 });
  const gate = capacityGate(found, capacity);
  const text = renderCapacity({
    ...capacity,
    gate,
    fleet: null,
    cost_per_million_output_tokens: null,
  });

  expect(capacity).toMatchObject({
    capacity_rps: 2.6,
    interval_rps: [2.6, 10.3],
    binding: 'ttft_from_due.p99',
  });
  expect(text).toContain('at least 2.60 requests/s (interval 2.60 to 10.3)');
  expect(text).toContain('it is at most 10.3');
  expect(text).toContain('INCONCLUSIVE. The client reached its limit');
});

test('no trial passes on a TPOT that leaves streams out, and the search is inconclusive', async () => {
  const server = { ...EVEN, findings: [{ code: 'tpot-unmeasured' }] };
  const slos = ['tpot.p50=10s'];
  expect(await judgeQueue(EVEN, slos, 10, 10, 1)).toMatchObject({ met: true });
  expect(await judgeQueue(server, TIGHT, 10, 10, 1)).toMatchObject({ met: true });

  const verdict = await judgeQueue(server, slos, 10, 10, 1);
  expect(verdict).toMatchObject({ met: false, binding: 'tpot.p50', slo: [{ value: null }] });
  const point = { ...verdict, load: 10 };
  const found = { boundary: answerAfter([point], slos), trials: [], end: 'done' };
  expect(capacityGate(found, capacityOf(found, { search: 'rate', maxLoad: 100 }))).toMatchObject({
    outcome: 'inconclusive',
    reasons: [expect.stringContaining('tpot could not be measured')],
  });
});
