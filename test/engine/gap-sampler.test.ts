import { expect, test } from 'vitest';
import { GapSampler } from '../../src/engine/exchange/gap-sampler.js';
import { LatencyHistogram, SparseHistogram } from '../../src/results/stats/histogram.js';

const PACE = { meanGapUs: 25_000 };

function adjusted(sampler, ...busyShares) {
  for (const share of busyShares) sampler.adjust(share);
  return sampler;
}

const saturated = (endsAtLimit = true) =>
  adjusted(new GapSampler(endsAtLimit), ...Array(8).fill(1));

function deferredOf(sampler, { count = 300, hasNextTurn = false, outputTokens = 100 } = {}) {
  const streams = Array.from({ length: count }, () =>
    sampler.startStream(outputTokens, hasNextTurn),
  );
  return streams.filter((stream) => stream.priority(5, PACE) === 'deferred');
}

test('samples only under lasting saturation, and stops once it has passed', () => {
  expect(adjusted(new GapSampler(true), 1, 1, 0.8, 1, 1, 0.3).interval).toBe(1);
  expect(saturated().interval).toBe(3);
  expect(adjusted(saturated(), ...Array(40).fill(0.6)).interval).toBe(3);
  expect(adjusted(saturated(), ...Array(40).fill(0.2)).interval).toBe(1);
});

test('defers its share of streams, and reads their first and last tokens at once', () => {
  const deferred = deferredOf(saturated());
  expect(Math.abs(deferred.length - 200)).toBeLessThanOrEqual(2);
  expect([0, 50, 90, 99].map((events) => deferred[0].priority(events, PACE))).toEqual([
    'urgent',
    'deferred',
    'normal',
    'urgent',
  ]);
  expect(deferredOf(saturated(), { outputTokens: 8 })).toEqual([]);
});

test('defers no stream that may end early while something waits for its completion', () => {
  const sampler = saturated(false);
  expect(deferredOf(sampler, { hasNextTurn: true })).toEqual([]);
  expect(deferredOf(sampler).length).toBeGreaterThan(150);
  sampler.areSlotsAwaited = true;
  expect(deferredOf(sampler)).toEqual([]);

  for (let reply = 0; reply < 50; reply++) sampler.startStream(100, false).end(100, 0);
  expect(deferredOf(sampler).length).toBeGreaterThan(150);
  for (let reply = 0; reply < 2; reply++) sampler.startStream(100, false).end(40, 0);
  expect(deferredOf(sampler)).toEqual([]);
});

test('defers no stream whose last token a late end marker would hide', () => {
  const sampler = saturated(false);
  for (let reply = 0; reply < 5; reply++) sampler.startStream(100, false).end(40, 30_000);
  expect(deferredOf(sampler)).toEqual([]);
});

test('weights its sample, so that a busy stretch counts in full', () => {
  const gaps = new SparseHistogram();
  const sampleStreams = (sampler, gapUs) => {
    for (let count = 0; count < 300; count++) {
      const stream = sampler.startStream(100, false);
      stream.priority(5, PACE);
      if (stream.weight > 0) gaps.record(gapUs, stream.weight);
    }
  };
  sampleStreams(new GapSampler(true), 10_000);
  sampleStreams(saturated(), 50_000);
  const pooled = new LatencyHistogram();
  pooled.merge(gaps.toData());

  const { count, mean } = pooled.statistics();
  expect(Math.abs(count - 400)).toBeLessThanOrEqual(2);
  expect(mean).toBeCloseTo(30, 0);
});
