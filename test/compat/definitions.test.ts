import fc from 'fast-check';
import { expect, test } from 'vitest';
import { spanOfRun, spreadPercent } from '../../src/compat/genai-perf/analyzer-windows.js';
import { computeMetrics } from '../../src/compat/genai-perf/results.js';
import { statisticsOf } from '../../src/compat/numpy-statistics.js';
import { toTimedRequest } from '../../src/compat/requests.js';
import { splitText } from '../../src/compat/sent-requests.js';
import { vllmResults } from '../../src/compat/vllm/results.js';
import { vllmTable } from '../../src/compat/vllm/table.js';

/** A success that waited 5 ms for a connection from `startMs`, with token events at `eventsMs`. */
function request(startMs, eventsMs, outputTokens) {
  const eventsUs = eventsMs.map((ms) => ms * 1000);
  const times = {
    dueUs: 0,
    clearedUs: startMs * 1000,
    connectUs: 5000,
    sentUs: startMs * 1000 + 5000,
  };
  const ends = { firstUs: eventsUs[0], lastUs: eventsUs.at(-1), endUs: eventsUs.at(-1) };
  return toTimedRequest({
    outcome: 'succeeded',
    ...times,
    ...ends,
    eventsUs,
    inputTokens: 10,
    outputTokens,
  });
}

const REQUESTS = [
  request(0, [100, 110, 140], 9),
  request(1000, [1300, 2000], 2),
  request(500, [700], 1),
];

test("percentiles interpolate, and the deviation is the population's", () => {
  const statistics = statisticsOf([40, 10, null, 20, 30]);
  expect([0, 50, 90, 100].map(statistics.percentile)).toEqual([10, 25, 37, 40]);
  expect(statistics.deviation).toBeCloseTo(Math.sqrt(125));
  expect(statisticsOf([null])).toBeNull();
});

test('percentiles are monotonic, and stay within the sample range', () => {
  const samples = fc.array(fc.integer({ min: 0, max: 1e6 }), { minLength: 1 });
  const property = fc.property(samples, fc.integer({ min: 0, max: 99 }), (values, percent) => {
    const { percentile } = statisticsOf(values);
    const rising = [
      Math.min(...values),
      percentile(percent),
      percentile(percent + 1),
      Math.max(...values),
    ];
    return rising.every((value, at) => at === 0 || value >= rising[at - 1]);
  });
  fc.assert(property, { seed: 1 });
});

test("vLLM's ITL is every gap, and its TPOT each request's mean time per token", () => {
  const run = { plan: { load: { kind: 'open' } }, summary: { requests: { due: 4 } } };
  const results = vllmResults(REQUESTS, run, {
    isCurrent: true,
    specialTokens: null,
    metrics: ['ttft', 'tpot', 'itl'],
    percents: [99.5],
    goodput: new Map([['tpot', 5]]),
    traffic: { rate: 2, maxConcurrency: null },
  });
  expect(vllmTable(results).replace(/ +$/gm, '').split('\n')).toEqual([
    '============ Serving Benchmark Result ============',
    'Successful requests:                     3',
    'Failed requests:                         1',
    'Request rate configured (RPS):           2.00',
    'Benchmark duration (s):                  2.00',
    'Total input tokens:                      30',
    'Total generated tokens:                  12',
    'Request throughput (req/s):              1.50',
    'Request goodput (req/s):                 1.00',
    'Output token throughput (tok/s):         6.00',
    'Peak output token throughput (tok/s):    4.00',
    'Peak concurrent requests:                2.00',
    'Total token throughput (tok/s):          21.00',
    '---------------Time to First Token----------------',
    'Mean TTFT (ms):                          200.00',
    'Median TTFT (ms):                        200.00',
    'P99.5 TTFT (ms):                         299.00',
    '-----Time per Output Token (excl. 1st token)------',
    'Mean TPOT (ms):                          352.50',
    'Median TPOT (ms):                        352.50',
    'P99.5 TPOT (ms):                         696.52',
    '---------------Inter-token Latency----------------',
    'Mean ITL (ms):                           246.67',
    'Median ITL (ms):                         30.00',
    'P99.5 ITL (ms):                          693.30',
    '==================================================',
  ]);
});

test("GenAI-Perf's ITL is each request's mean time per token", () => {
  const requests = REQUESTS.map((it) => ({ ...it, ...it.record }));
  const goodput = new Map([['output_token_throughput_per_user', 200]]);
  const { perRequest, totals } = computeMetrics(requests, { service: { type: 'chat' }, goodput });
  expect(Object.fromEntries(perRequest.map(({ name, value }) => [name, value.mean]))).toEqual({
    time_to_first_token: 200,
    time_to_second_token: 355,
    request_latency: expect.closeTo(1340 / 3),
    inter_token_latency: 352.5,
    output_token_throughput_per_user: expect.closeTo((200 + 1 / 0.7) / 2),
    output_sequence_length: 4,
    input_sequence_length: 10,
  });
  expect(totals.map(({ value }) => value)).toEqual([6, 1.5, 0.5, 3]);
});

test("perf_analyzer's windows leave out the drain, and show a server that slows", () => {
  const served = (pairs) => pairs.map(([startMs, endMs]) => request(startMs, [endMs], 1));
  const steady = served([
    [400, 500],
    [1400, 1500],
    [2400, 2500],
    [2900, 9000],
  ]);
  expect(spanOfRun(steady, 3000)).toMatchObject({ endUs: 3e6, requests: { length: 3 } });
  expect(spreadPercent(spanOfRun(steady, 3000), null)).toBe(0);
  const slowing = served([
    [400, 500],
    [1400, 1500],
    [2350, 2500],
    [2900, 9000],
  ]);
  expect(spreadPercent(spanOfRun(slowing, 3000), null)).toBe(50);
});

test('a reply is split among its events without loss', () => {
  const property = fc.property(
    fc.string({ unit: 'grapheme' }),
    fc.integer({ min: 1, max: 9 }),
    (text, count) => {
      const pieces = splitText(text, count);
      return pieces.length === count && pieces.join('') === text;
    },
  );
  fc.assert(property, { seed: 1 });
});
