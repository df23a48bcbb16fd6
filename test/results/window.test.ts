import { expect, test } from 'vitest';
import { drawNormal, keyedRandom } from '../../src/core/random.js';
import { wholeRun } from '../../src/results/analysis/stored-run.js';
import { readWindow } from '../../src/results/analysis/window.js';
import { judgeSlo } from '../../src/results/metrics/slo.js';
import { SparseHistogram } from '../../src/results/stats/histogram.js';
import { percentileOf, studentT } from '../../src/results/stats/statistics.js';
import { record, runOf } from './modelled-run.js';

test.each([
  [0.95, 1, 12.706],
  [0.95, 2, 4.303],
  [0.95, 9, 2.262],
  [0.99, 4, 4.604],
  [0.9, 30, 1.697],
])("Student's t at %d with %d degrees is %d", (confidence, degrees, tabled) => {
  expect(studentT(confidence, degrees)).toBeCloseTo(tabled, 2);
});

/** Log-normal latencies around 100 ms, each correlated with the one before. */
function correlatedRun(seed, correlation) {
  const random = keyedRandom(seed, 'wander');
  let level = drawNormal(random);
  const records = Array.from({ length: 2000 }, (_, index) => {
    level = correlation * level + Math.sqrt(1 - correlation ** 2) * drawNormal(random);
    return record(index * 1000, index * 1000, 100_000 * Math.exp(level / 2));
  });
  return runOf(records);
}

test.each([0, 0.95])(
  'intervals hold the true percentile at correlation %d',
  async (correlation) => {
    const truth = { 50: 100, 90: 100 * Math.exp(1.2816 / 2) };
    const held = { 50: 0, 90: 0 };
    for (let seed = 0; seed < 100; seed++) {
      const run = correlatedRun(seed, correlation);
      const metrics = await readWindow(run, wholeRun(run));
      for (const percent of [50, 90]) {
        const { low, high } = metrics.percentile('e2e', percent);
        if (low <= truth[percent] && truth[percent] <= high) held[percent]++;
        if (percent === 50) expect(high / low).toBeLessThan(correlation ? 2.2 : 1.15);
      }
    }
    expect(held[50]).toBeGreaterThanOrEqual(90);
    expect(held[90]).toBeGreaterThanOrEqual(88);
  },
);

test('holds the requests due in the window, and counts failures as misses', async () => {
  const records = Array.from({ length: 300 }, (_, index) =>
    record(index * 10_000, index * 10_000, 50_000, index % 10 ? {} : { outcome: 'failed' }),
  );
  const plan = { goodput: [{ metric: 'e2e_from_due', limitMs: 50 }] };
  const metrics = await readWindow(runOf(records, { plan }), { fromUs: 1e6, toUs: 2e6 });

  expect(metrics.group.counts).toMatchObject({ succeeded: 90, failed: 10 });
  expect(metrics.rate('requests').value).toBeCloseTo(90);
  expect(metrics.attainment().value).toBe(0.9);
  expect(metrics.percentile('e2e', 99)).toEqual({ value: 50, low: 50, high: Infinity });
  expect(metrics.percentile('e2e', 95, { countMisses: true }).value).toBe(Infinity);
  const slo = { metric: 'errors', statistic: null, limit: 0.05 };
  expect(judgeSlo(slo, metrics.group, metrics.unrecorded)).toMatchObject({
    value: 0.1,
    met: false,
  });
});

test('splits requests, token gaps and unsent requests among the batches', async () => {
  const records = Array.from({ length: 100 }, (_, index) =>
    record(index * 10_000, index * 10_000, 50_000),
  );
  // After the first second, 100 requests a second are due and never sent.
  const journal = [0, 100].map((waiting, at) => ({
    atUs: (at + 1) * 1e6,
    started: 100,
    waiting,
    unsent: 0,
  }));
  const gaps = new SparseHistogram();
  gaps.record(4000, 7);
  const run = {
    ...runOf(records, { journals: [journal] }),
    lastDueUs: 2e6,
    blocks: () => [{ records, gaps: [{ series: gaps.toData() }] }],
  };
  const metrics = await readWindow(run, { fromUs: 3e5, toUs: 1.3e6 }, { groupsPerBatch: true });

  expect(metrics.batchGroups.map((group) => group.recorded)).toEqual([
    10, 10, 10, 10, 10, 10, 10, 0, 0, 0,
  ]);
  expect(metrics.batchUnsent).toEqual([0, 0, 0, 0, 0, 0, 0, 10, 10, 10]);
  expect(metrics.batchGroups.findIndex((group) => group.series.itl.count === 7)).toBe(1);
  expect(metrics.errorShare().value).toBe(0.3);
});

test('takes nearest-rank percentiles of sorted values', () => {
  const values = Array.from({ length: 100 }, (_, index) => index + 1);
  expect([0, 7, 50, 99.5].map((percent) => percentileOf(values, percent))).toEqual([1, 7, 50, 100]);
  expect(percentileOf([], 50)).toBeNull();
});
