import { expect, test } from 'vitest';
import { differenceOf } from '../../src/results/stats/difference.js';

const exactly = (...values) => values.map((value) => () => ({ value, low: value, high: value }));
const RULE = { confidence: 0.95, isHigherBetter: false };

test("gives Student's interval of the ratio for repeats", () => {
  const { change, interval, verdict } = differenceOf(
    exactly(99, 100, 101),
    exactly(109, 110, 111),
    RULE,
  );
  // The logarithms differ by 0.09532 ± 2.776 × 0.007803.
  expect([change, ...interval].map((share) => share.toFixed(3))).toEqual([
    '0.100',
    '0.076',
    '0.124',
  ]);
  expect(verdict).toBe('worse');
});

test('reports neither a change under 1%, nor one that it cannot bound', () => {
  expect(differenceOf(exactly(100), exactly(100.5), RULE).verdict).toBe('within-noise');
  const unbounded = [() => ({ value: 100, low: 90, high: Infinity })];
  expect(differenceOf(unbounded, exactly(200), RULE).verdict).toBe('too-few-samples');
  expect(differenceOf(exactly(100), [() => null], RULE).verdict).toBe('not-measured');
});

test("does not take the client's own error for a difference between two single runs", () => {
  expect(differenceOf(exactly(100), exactly(104), RULE).verdict).toBe('worse');
  expect(differenceOf(exactly(100), exactly(104), { ...RULE, clientError: 5 }).verdict).toBe(
    'within-noise',
  );
});

test('finds a fourfold p99 in three noisy repeats, at the confidence of a whole table', () => {
  const rule = { ...RULE, confidence: 1 - 0.05 / 20 };
  const [fast, slow] = [exactly(113, 136, 146), exactly(374, 619, 512)];

  expect(differenceOf(fast, slow, rule)).toMatchObject({
    verdict: 'worse',
    change: expect.closeTo(2.81, 2),
  });
  expect(differenceOf(slow, fast, rule).verdict).toBe('better');
});

test('finds a rate that fell to 0, which has no logarithm', () => {
  const rule = { ...RULE, isHigherBetter: true };
  expect(differenceOf(exactly(20, 21), exactly(0, 0), rule)).toMatchObject({
    change: -1,
    verdict: 'worse',
  });
});
