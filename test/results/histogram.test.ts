import fc from 'fast-check';
import { build } from 'hdr-histogram-js';
import { expect, test } from 'vitest';
import { LatencyHistogram, SparseHistogram } from '../../src/results/stats/histogram.js';

const SEEDED = { seed: 11, numRuns: 100 };
const duration = fc.oneof(fc.nat(5000), fc.nat(2 ** 31 - 1), fc.integer({ min: 0, max: 2 ** 35 }));

function filled(series, values) {
  for (const value of values) series.record(value);
  return series;
}

test("finds the bucket that the library's own arithmetic finds", () => {
  const property = fc.property(fc.integer({ min: 0, max: 2 ** 33 }), fc.nat(33), (value, bits) => {
    const us = Math.floor(value / 2 ** bits);
    const [series, plain] = [new LatencyHistogram(), build({ numberOfSignificantValueDigits: 3 })];
    series.record(us);
    expect(series.toData().buckets).toEqual([plain.lowestEquivalentValue(us), 1]);
  });
  fc.assert(property, { seed: 2, numRuns: 300 });
});

test('merged histograms equal one histogram of all the values', () => {
  const property = fc.property(fc.array(fc.array(duration), { maxLength: 5 }), (parts) => {
    const merged = new LatencyHistogram();
    parts.forEach((values, index) => {
      const part = filled(index % 2 === 0 ? new LatencyHistogram() : new SparseHistogram(), values);
      merged.merge(JSON.parse(JSON.stringify(part.toData())));
    });
    expect(merged.toData()).toEqual(filled(new LatencyHistogram(), parts.flat()).toData());
  });
  fc.assert(property, SEEDED);
});

test("percentiles are nearest-rank to 0.1%, and the library's own", () => {
  const property = fc.property(
    fc.array(duration, { minLength: 1 }),
    fc.integer({ min: 1, max: 100 }),
    (values, percent) => {
      const exact = values.toSorted((first, second) => first - second)[
        Math.ceil((percent * values.length) / 100) - 1
      ];
      const found = filled(new LatencyHistogram(), values).percentileUs(percent);
      const plain = build();
      for (const value of values) plain.recordValue(value);

      expect(found).toBeGreaterThanOrEqual(exact);
      expect(found).toBeLessThanOrEqual(Math.min(exact * 1.001, Math.max(...values)));
      expect(found).toBe(Math.min(plain.getValueAtPercentile(percent), Math.max(...values)));
    },
  );
  fc.assert(property, SEEDED);
});

test('keeps what is not a duration out, and has no figures when empty', () => {
  const series = filled(new LatencyHistogram(), [
    Number.NaN,
    Number.POSITIVE_INFINITY,
    -0.001,
    null,
  ]);
  expect(series.statistics()).toBeNull();
  expect(filled(series, [10_000]).statistics()).toMatchObject({ count: 1, mean: 10, p99: 10 });
});

test('counts past 32 bits', () => {
  const series = new LatencyHistogram();
  series.merge({
    count: 2 ** 33 + 1,
    sum: 5 * 2 ** 33 + 9,
    min: 5,
    max: 9,
    buckets: [5, 2 ** 33, 9, 1],
  });
  expect([series.percentileUs(99), series.percentileUs(100)]).toEqual([5, 9]);
});

test('gives the same buckets and percentiles before and after it outgrows its list', () => {
  const values = fc.sample(fc.noBias(fc.nat(2 ** 24)), { seed: 5, numRuns: 20_000 });
  const [series, plain] = [new LatencyHistogram(), build()];
  for (const [index, value] of values.entries()) {
    series.record(value);
    plain.recordValue(value);
    if (index % 2000 !== 1999) continue;

    const copy = new LatencyHistogram();
    copy.merge(filled(new SparseHistogram(), values.slice(0, index + 1)).toData());
    expect(series.toData()).toEqual(copy.toData());
    expect(series.percentileUs(50)).toBe(plain.getValueAtPercentile(50));
  }
  expect(series.toData().buckets.length / 2).toBeGreaterThan(4096);
});

test('takes memory for its samples, and none for its range', () => {
  const used = () => process.memoryUsage().heapUsed + process.memoryUsage().arrayBuffers;
  const before = used();
  const many = Array.from({ length: 9000 }, () => filled(new LatencyHistogram(), [7, 3e6, 3e9]));

  expect(used() - before).toBeLessThan(50e6);
  expect(many[8999].percentileUs(100)).toBe(3e9);
});
