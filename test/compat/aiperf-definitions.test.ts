import fc from 'fast-check';
import { expect, test } from 'vitest';
import { metricsOf } from '../../src/compat/aiperf/results.js';
import { stepsOf } from '../../src/compat/aiperf/time-weighted.js';
import { toTimedRequest } from '../../src/compat/requests.js';
import { exactJson } from '../../src/compat/result-files.js';

/** A streamed request with an event at each of these times, in ms. */
function request(sentMs, eventsMs, inputTokens = 100) {
  const eventsUs = eventsMs.map((ms) => ms * 1000);
  const record = {
    outcome: eventsMs.length > 0 ? 'succeeded' : 'failed',
    failure: eventsMs.length > 0 ? null : { kind: 'http-400', message: 'maximum context length' },
    dueUs: sentMs * 1000,
    sentUs: sentMs * 1000,
    connectUs: 0,
    firstUs: eventsUs[0] ?? null,
    lastUs: eventsUs.at(-1) ?? null,
    endUs: eventsUs.at(-1) ?? sentMs * 1000,
    eventsUs,
    events: eventsUs.length,
    inputTokens,
    outputTokens: eventsUs.length,
    inputSource: 'server',
    outputSource: 'server',
    cachedTokens: null,
  };
  const counts = { inputTokens, outputTokens: eventsUs.length };
  return { ...toTimedRequest(record), ...counts, hasServerCounts: true, askedTokens: 3 };
}

function figuresOf(requests, toMs, goodput = null) {
  const steps = stepsOf(requests.filter((it) => it.succeeded));
  const metrics = metricsOf(
    requests,
    { fromUs: 0, toUs: toMs * 1000 },
    { settings: { goodput }, steps },
  );
  return Object.fromEntries(metrics.map(({ tag, figures }) => [tag, figures]));
}

test("gives AIPerf's figures for two replies and a failure", () => {
  const requests = [request(0, [100, 150, 300]), request(200, [400, 500]), request(600, [])];
  const limits = new Map([
    ['time_to_first_token', 250],
    ['output_sequence_length', 3],
  ]);
  const figures = figuresOf(requests, 1000, limits);

  expect(figures).toMatchObject({
    time_to_first_token: { avg: 150, p50: 150, p90: 190, std: 50, count: 2, sum: 300 },
    inter_token_latency: { min: 100, max: 100 },
    inter_chunk_latency: { min: 50, max: 150, count: 3 },
    output_token_throughput_per_user: { avg: 10 },
    request_throughput: { avg: 2 },
    total_token_throughput: { avg: 205 },
    benchmark_duration: { avg: 0.5 },
    goodput: { avg: 1 },
    good_request_fraction: { avg: 1 / 3 },
    osl_mismatch_count: { avg: 1 },
    context_overflow_count: { avg: 1 },
    total_error_isl: { avg: 100 },
    effective_concurrency: { avg: 0.6, min: 0, p90: 1, max: 2 },
    effective_decode_throughput: { avg: 3, max: 10 },
    active_prefill_throughput: { min: 500, max: 1000 },
  });
  expect(figures.adj_time_to_first_token).toEqual({
    p1: 100,
    p5: 100,
    p10: 100,
    p25: 200,
    p50: 200,
    min: 100,
    count: 3,
  });
  expect(figures).not.toHaveProperty('usage_prompt_cache_read_tokens');
  expect(figures).not.toHaveProperty('usage_discrepancy_count');
});

test('gives no rate or latency when every request failed', () => {
  const figures = figuresOf([request(0, [])], 10);
  expect(figures.request_error_rate).toEqual({ avg: 100 });
  expect(
    Object.keys(figures).filter((tag) => /throughput|time_to|request_latency/.test(tag)),
  ).toEqual([]);
});

test('time-weighted means add up to the work that was done', () => {
  const reply = fc.tuple(
    fc.nat(500),
    fc.integer({ min: 1, max: 200 }),
    fc.integer({ min: 1, max: 99 }),
  );
  const property = fc.property(fc.array(reply, { minLength: 1, maxLength: 20 }), (replies) => {
    const requests = replies.map(([at, wait, gap]) => request(at, [at + wait, at + wait + gap]));
    const figures = figuresOf(requests, 1000);
    expect(figures.effective_concurrency.avg).toBeCloseTo(figures.request_latency.sum / 1000, 6);
    expect(figures.effective_prefill_throughput.avg).toBeCloseTo(100 * replies.length, 6);
    expect(figures.effective_decode_throughput.avg).toBeCloseTo(replies.length, 6);
    expect(figures.tokens_in_flight.min).toBe(0);
  });
  fc.assert(property, { seed: 19, numRuns: 50 });
});

test('writes every digit of an instant, and leaves text that looks like one alone', () => {
  const text = 'x_ns":{"$nanoseconds":"1"}';
  expect(exactJson({ start_ns: 1798375175741331344n, text })).toBe(
    `{"start_ns":1798375175741331344,"text":${JSON.stringify(text)}}`,
  );
});
