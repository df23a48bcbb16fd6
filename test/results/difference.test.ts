import { expect, test } from 'vitest';
import { differenceOf } from '../../src/results/stats/difference.js';
import { alarmShares, MODELS } from './like-pairs.js';

/** `npm run check:compare` asks for more. */
const PAIRS = Number(process.env.COMPARE_PAIRS ?? 20);
const CASES = Object.keys(MODELS).flatMap((model) => [1, 3].map((repeats) => [model, repeats]));

test.each(CASES)(
  '%s, %d a side: few false alarms, and a 10 percent regression found',
  { timeout: 900_000 },
  async (model, repeats) => {
    const pairs = repeats === 1 ? PAIRS : PAIRS / 4;
    const { falseAlarms, found } = await alarmShares(MODELS[model], repeats, pairs);
    if (process.env.COMPARE_PAIRS) console.log(model, { repeats, pairs, falseAlarms, found });
    // The stated level, and two standard errors of a count this small.
    expect(falseAlarms).toBeLessThanOrEqual(0.05 + 2 * Math.sqrt((0.05 * 0.95) / pairs));
    expect(found).toBeGreaterThanOrEqual(0.95);
  },
);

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
