import { expect, test } from 'vitest';
import { differenceOf } from '../../src/analysis/difference.js';
import { alarmShares, MODELS } from './like-pairs.js';

test('calls like runs different no more often than it says, and finds a 10% regression', async () => {
  const { falseAlarms, found } = await alarmShares(MODELS['open loop, half loaded'], 1, 100);
  expect(falseAlarms).toBeLessThanOrEqual(0.08);
  expect(found).toBeGreaterThanOrEqual(0.95);
});

test('does the same for groups of repeats', async () => {
  const model = { ...MODELS['closed loop'], requests: 600 };
  const { falseAlarms, found } = await alarmShares(model, 4, 40);
  expect(falseAlarms).toBeLessThanOrEqual(0.1);
  expect(found).toBeGreaterThanOrEqual(0.9);
});

const exactly = (...values) => values.map((value) => () => ({ value, low: value, high: value }));
const RULE = { confidence: 0.95, isHigherBetter: false };

test("gives Student's interval for repeats", () => {
  const { change, interval, verdict } = differenceOf(
    exactly(99, 100, 101),
    exactly(109, 110, 111),
    RULE,
  );
  // 2.776 × √(2/3) = 2.267
  expect([change, ...interval].map((share) => share.toFixed(4))).toEqual([
    '0.1000',
    '0.0773',
    '0.1227',
  ]);
  expect(verdict).toBe('worse');
});

test('calls neither a change under 1%, nor one that it cannot bound', () => {
  expect(differenceOf(exactly(100), exactly(100.5), RULE).verdict).toBe('within-noise');
  const unbounded = [() => ({ value: 100, low: 90, high: Infinity })];
  expect(differenceOf(unbounded, exactly(200), RULE).verdict).toBe('too-few-samples');
  expect(differenceOf(exactly(100), [() => null], RULE).verdict).toBe('not-measured');
});
