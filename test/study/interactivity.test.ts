import fc from 'fast-check';
import { expect, test } from 'vitest';
import { makePlan } from '../../src/options/make-plan.js';
import { sloCharts } from '../../src/study/capacity/page.js';
import { operatingPoints } from '../../src/study/interactivity/points.js';
import { chartsIn } from '../support/charts.js';

const planWith = async (options) => (await makePlan(options)).plan;
const measured = (plan, tokensPerS, tpotMs, more = {}) => ({
  curve: '',
  load: '',
  plan,
  figures: { output_tokens_per_s: tokensPerS, tpot_p50_ms: tpotMs, error_share: 0 },
  ...more,
});

test('the front is per GPU, within one workload, and of usable points only', async () => {
  const four = await planWith({ gpus: 4, gpuPrice: 0.9 });
  const one = await planWith({ gpus: 1 });
  const short = await planWith({ gpus: 1, inputTokens: 7 });
  const points = operatingPoints([
    measured(four, 1000, 20),
    measured(one, 500, 20),
    measured(one, 100, 10),
    measured(one, 900, 5, { hasMissedSlo: true }),
    measured(one, 900, 5, { isOverloaded: true }),
    measured(one, 900, 5, { isClientLimited: true }),
    measured(one, 900, null),
    measured(short, 9000, 1),
  ]);

  expect(points[0]).toMatchObject({
    output_tokens_per_s_per_gpu: 250,
    output_tokens_per_s_per_user: 50,
    cost_per_million_output_tokens: 1,
  });
  expect(points[1].cost_per_million_output_tokens).toBeNull();
  expect(points.flatMap(({ pareto }, index) => (pareto ? index : []))).toEqual([1, 2, 7]);
});

test('every point is on the front or is beaten by a point that is', async () => {
  const plan = await planWith({});
  const amount = fc.integer({ min: 1, max: 8 });
  const property = fc.property(fc.array(fc.tuple(amount, amount)), (pairs) => {
    const points = operatingPoints(pairs.map(([tokens, tpot]) => measured(plan, tokens, tpot)));
    const front = pairs.filter((_, index) => points[index].pareto);
    pairs.forEach(([tokens, tpot], index) => {
      const isBeaten = front.some(
        ([more, less]) => more >= tokens && less <= tpot && (more > tokens || less < tpot),
      );
      expect(points[index].pareto).toBe(!isBeaten);
    });
  });
  fc.assert(property, { seed: 1 });
});

test('a capacity chart marks the answer, and a dot is red only past its own limit', () => {
  const trial = (load, ttft, tpot) => ({
    load,
    met: ttft <= 100 && tpot <= 10,
    slo: [
      { metric: 'ttft_from_due.p99', limit: 100, value: ttft, met: ttft <= 100 },
      { metric: 'tpot.p99', limit: 10, value: tpot, met: tpot <= 10 },
    ],
  });
  const charts = sloCharts({
    search: 'rate',
    capacity_rps: 12,
    interval_rps: [10, 20],
    limited_by: 'server',
    trials: [trial(10, 50, 5), trial(20, 500, 6)],
  });
  const [ttft, tpot] = chartsIn(charts.map(({ markup }) => markup).join(''));
  const red = ({ series }) => series.flatMap(({ colour, points }) => (colour === 3 ? points : []));

  expect([red(ttft), red(tpot)]).toEqual([[[20, 500]], []]);
  expect(ttft.marks).toEqual([{ x: 12, label: 'capacity: 12 requests/s' }]);
  expect([ttft.uncertain, ttft.shade]).toEqual([[10, 20], undefined]);
});
