import { expect, test } from 'vitest';
import { capacityRows, describeCapacity } from '../../src/study/capacity/report.js';

const BATCHES = {
  ...{ search: 'rate', capacity_rps: 20, items_per_s: 160, output_tokens_per_s: null },
  ...{ slo: [], gate: { outcome: 'pass', reasons: [] }, fleet: null },
  cost_per_million_output_tokens: null,
};

test.each([
  ['server', [15, 25], /^Capacity: 20\.0 requests\/s .*, or 160 items\/s at 8 per request\.$/],
  ['maximum', [15, null], /at least 15\.0 requests\/s .*, or at least 120 items\/s at 8 per/],
])('items/s and requests/s state the same load when limited by %s', (limit, interval, text) => {
  const [answer] = describeCapacity({ ...BATCHES, limited_by: limit, interval_rps: interval });
  expect(answer).toMatch(text);
});

test('output tokens/s are a lower bound where requests/s are one', () => {
  const tokens = { items_per_s: null, output_tokens_per_s: 2000 };
  const bound = { limited_by: 'maximum', interval_rps: [15, null] };
  const [answer] = describeCapacity({ ...BATCHES, ...tokens, ...bound });
  expect(answer).toMatch(/at least 15\.0 requests\/s .*, and at least 1,500 output tokens\/s/);
});

test('a trial that was stopped early does not blame the server for its cancelled requests', () => {
  const reason = 'Infinite: 5 of 20 requests did not succeed';
  const slo = [{ metric: 'ttft_from_due.p90', limit: 500, value: null, met: false, reason }];
  const trial = { load: 8, load_s: 9, met: false, sure: true, binding: slo[0].metric, slo };
  const [, ...rows] = capacityRows({ trials: [{ ...trial, stopped_early: true }, trial] });
  expect(rows.map((row) => row.at(-1))).toEqual([
    'stopped early: ttft_from_due.p90 could not be met',
    'ttft_from_due.p90 (infinite: 5 of 20 requests did not succeed) against 500 ms',
  ]);
});
