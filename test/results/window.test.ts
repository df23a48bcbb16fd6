import { expect, test } from 'vitest';
import { drawNormal, keyedRandom } from '../../src/core/random.js';
import { wholeRun } from '../../src/results/analysis/stored-run.js';
import { readWindow } from '../../src/results/analysis/window.js';
import { judgeSlo } from '../../src/results/metrics/slo.js';
import { studentT } from '../../src/results/stats/statistics.js';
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

/** Latencies whose logarithm is normal about 100 ms, each remembering the one before. */
function wanderingRun(seed, memory) {
  const random = keyedRandom(seed, 'wander');
  let level = drawNormal(random);
  const records = Array.from({ length: 2000 }, (_, index) => {
    level = memory * level + Math.sqrt(1 - memory ** 2) * drawNormal(random);
    return record(index * 1000, index * 1000, 100_000 * Math.exp(level / 2));
  });
  return runOf(records);
}

test.each([0, 0.95])('intervals hold the true percentile at correlation %d', async (memory) => {
  const truth = { 50: 100, 90: 100 * Math.exp(1.2816 / 2) };
  const held = { 50: 0, 90: 0 };
  for (let seed = 0; seed < 100; seed++) {
    const run = wanderingRun(seed, memory);
    const tally = await readWindow(run, wholeRun(run));
    for (const percent of [50, 90]) {
      const { low, high } = tally.percentile('e2e', percent);
      if (low <= truth[percent] && truth[percent] <= high) held[percent]++;
      if (percent === 50) expect(high / low).toBeLessThan(memory ? 2.2 : 1.15);
    }
  }
  expect(held[50]).toBeGreaterThanOrEqual(90);
  expect(held[90]).toBeGreaterThanOrEqual(88);
});

test('holds the requests due in the window, and counts failures as misses', async () => {
  const records = Array.from({ length: 300 }, (_, index) =>
    record(index * 10_000, index * 10_000, 50_000, index % 10 ? {} : { outcome: 'failed' }),
  );
  const plan = { goodput: [{ metric: 'e2e_from_due', limitMs: 50 }] };
  const tally = await readWindow(runOf(records, { plan }), { fromUs: 1e6, toUs: 2e6 });

  expect(tally.group.counts).toMatchObject({ succeeded: 90, failed: 10 });
  expect(tally.rate('requests').value).toBeCloseTo(90);
  expect(tally.attainment().value).toBe(0.9);
  expect(tally.percentile('e2e', 99)).toEqual({ value: 50, low: 50, high: Infinity });
  expect(tally.percentile('e2e', 95, { countMisses: true }).value).toBe(Infinity);
  const slo = { metric: 'errors', statistic: null, limit: 0.05 };
  expect(judgeSlo(slo, tally.group, tally.unrecorded)).toMatchObject({ value: 0.1, met: false });
});
