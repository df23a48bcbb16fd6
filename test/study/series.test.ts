import fc from 'fast-check';
import { expect, test } from 'vitest';
import { readSeries } from '../../src/study/series.js';
import { readAxes } from '../../src/study/sweep/axes.js';
import { curvesOf, pointOf, sweepGate } from '../../src/study/sweep/result.js';

test.each([
  ['1..8', [1, 2, 4, 8]],
  ['1..10', [1, 2, 4, 8, 10]],
  ['1..27:x3', [1, 3, 9, 27]],
  ['0.1..0.3:0.1', [0.1, 0.2, 0.3]],
  ['1, 2,4..16,2', [1, 2, 4, 8, 16]],
  ['small,1.10', ['small', '1.10']],
])('reads %s', (text, values) => {
  expect(readSeries('--rate', text)).toEqual(values);
});

test.each(['8..1', '0..8', '1..8:x1', '1..8:0', '1,,2', '1,024', '1..5000:1'])(
  'refuses %s',
  (text) => {
    expect(() => readSeries('--rate', text)).toThrow(/--rate needs/);
  },
);

test('a range rises from its start to its end', () => {
  const size = fc.integer({ min: 1, max: 500 });
  const rises = (first, span, step) => {
    const values = readSeries('n', `${first}..${first + span}:${step}`);
    expect([values[0], values.at(-1)]).toEqual([first, first + span]);
    expect(values).toEqual([...new Set(values)].sort((one, other) => one - other));
  };
  fc.assert(fc.property(size, size, size, rises), { seed: 1 });
});

test('finds axes in flags and in --vary, with the load last', () => {
  expect(readAxes({ rate: '1,2', inputTokens: 'uniform:1:9' }, ['model=a,b'])).toEqual({
    options: { inputTokens: 'uniform:1:9' },
    axes: [
      { key: 'model', values: ['a', 'b'] },
      { key: 'rate', values: [1, 2] },
    ],
  });
  expect(() => readAxes({ rate: 1 }, ['rate=1,2'])).toThrow('given twice');
  expect(() => readAxes({}, ['api-key=a,b'])).toThrow('cannot be varied');
  expect(() => readAxes({}, ['rat=1,2'])).toThrow('Try rate');
  expect(() => readAxes({ rate: 1 }, [])).toThrow('No setting has a list');
});

const run = (requests_per_s, e2e_from_due_mean_ms, trustworthy = true) => ({
  figures: { requests_per_s, e2e_from_due_mean_ms },
  trustworthy,
});
const kneeOf = (...runs) =>
  curvesOf(runs.map((one, at) => pointOf({ rate: at + 1 }, [one], null)))[0];

test('the knee is where latency starts to rise faster than throughput', () => {
  expect(kneeOf(run(10, 100), run(20, 100), run(40, 110), run(41, 400)).knee).toBe(2);
  expect(kneeOf(run(10, 100), run(20, 100), run(40, 110)).no_knee).toMatch('above the highest');
  expect(kneeOf(run(10, 100), run(20, 100), run(40, 110), run(41, 400, false)).knee).toBeNull();
});

test('repeats give a mean and a deviation, and one run gives no deviation', () => {
  const point = pointOf({}, [run(10, null), run(12, null), run(14, null)], null);
  expect(point.mean).toEqual({ requests_per_s: 12, e2e_from_due_mean_ms: null });
  expect(point.deviation.requests_per_s).toBe(2);
  expect(pointOf({}, [run(10, 1)], null).deviation.requests_per_s).toBeNull();
});

test('a load at which the server sheds requests is not the knee', () => {
  const shedding = { figures: { ...run(45, 100).figures, error_share: 0.4 }, trustworthy: true };
  expect(kneeOf(run(10, 100), run(20, 100), run(40, 110), shedding).knee).toBe(2);
});

test.each([
  ['pass', [['pass', 'pass'], ['fail']], true],
  ['inconclusive', [['pass', 'inconclusive'], ['fail']], true],
  ['inconclusive', [['pass'], []], false],
  ['fail', [['pass', 'fail'], ['fail']], true],
])('a sweep is %s with the runs %j', (expected, outcomes, isComplete) => {
  const points = outcomes.map((runs) => ({ runs: runs.map((outcome) => ({ gate: { outcome } })) }));
  expect(sweepGate(points, isComplete).outcome).toBe(expected);
});
