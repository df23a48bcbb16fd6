import fc from 'fast-check';
import { expect, test } from 'vitest';
import { AdmissionController } from '../../src/engine/schedule/admission.js';
import { measuredArrivals } from '../../src/engine/schedule/arrivals.js';
import { replicaOf, shareOf, workerOf } from '../../src/engine/schedule/shards.js';
import { chat, peakOf, schedule, simulate } from './virtual-time.js';

const dueTimes = (options, more) =>
  [...measuredArrivals(schedule(options, more))].map(({ dueUs }) => dueUs);

test('puts constant arrivals on absolute deadlines', () => {
  const times = dueTimes({ rate: 200, arrival: 'constant', requests: 10_000 });
  expect([times.length, times[1], times.at(-1)]).toEqual([10_000, 5000, 49_995_000]);
});

test.each([0.25, 1, 4])('gives gaps the variation of burstiness %d', (burstiness) => {
  const times = dueTimes({ rate: 200, burstiness, requests: 50_000 });
  const gaps = times.slice(1).map((time, index) => time - times[index]);
  const mean = times.at(-1) / gaps.length;
  const deviation = Math.sqrt(gaps.reduce((sum, gap) => sum + (gap - mean) ** 2, 0) / gaps.length);

  expect(mean / 5000).toBeCloseTo(1, 1);
  expect(deviation / mean / burstiness ** -0.5).toBeCloseTo(1, 1);
});

test('dispatching requests early changes neither their times nor the peak', () => {
  const property = fc.property(
    fc.nat(),
    fc.integer({ min: 1, max: 12 }),
    fc.constantFrom(0, 20_000, 90_000),
    fc.integer({ min: 1, max: 3 }),
    (seed, maxConcurrency, thinkUs, turns) => {
      const outcome = (horizonUs) => {
        const options = { rate: 100, maxConcurrency, requests: 60 };
        const service = { seed, serviceUs: 70_000, thinkUs, turns: () => turns, horizonUs };
        const { admission, sent } = simulate(options, service);
        const times = sent.map((each) => `${each.conversation}-${each.turn} ${each.clearedUs}`);
        return [times.sort(), peakOf(admission)];
      };
      expect(outcome(50_000)).toEqual(outcome(0));
    },
  );
  fc.assert(property, { seed: 7, numRuns: 200 });
});

test('counts concurrency by when requests ended, not by when that was reported', () => {
  const admission = new AdmissionController(
    schedule({ rate: 10, arrival: 'constant', requests: 5 }),
  );
  const sent = Array.from({ length: 5 }, () => admission.admit(400_000));
  for (const each of sent)
    admission.release({ ...each, succeeded: true, endUs: each.dueUs + 150_000 });

  expect(admission.concurrency.at(420_000)).toEqual({ open: 2, peakOpen: 2 });
  expect(admission.concurrency.at(9e6)).toEqual({ open: 0, peakOpen: 2 });
});

test('ends an exact rate at requests / rate', () => {
  expect(dueTimes({ rate: 200, requests: 1000, exactRate: true }).at(-1)).toBe(5_000_000);
});

test('follows stages, ramps and pauses', () => {
  const count = (times, fromS, toS) =>
    times.filter((us) => us >= fromS * 1e6 && us < toS * 1e6).length;
  const stage = ['10s:10', '5s:0', '10s:0..100', '10s:1..1024,curve=exponential'];
  const staged = dueTimes({ arrival: 'constant', stage });
  const bursts = dueTimes({ arrival: 'constant', rate: 10, onOff: '1s:4s', duration: 11 });

  expect([
    count(staged, 0, 10),
    count(staged, 10, 15),
    count(staged, 15, 20),
    count(staged, 20, 25),
  ]).toEqual([100, 0, 125, 375]);
  // The integral of 2^t over the first five seconds is 31 / ln 2.
  expect(count(staged, 25, 30)).toBe(45);
  expect([count(bursts, 0, 1), count(bursts, 1, 5), count(bursts, 5, 6), bursts.length]).toEqual([
    10, 0, 10, 30,
  ]);
});

test('splits one schedule and one cap among any number of hosts', () => {
  const property = fc.property(
    fc.nat(),
    fc.integer({ min: 1, max: 7 }),
    fc.nat(2000),
    (seed, count, cap) => {
      const options = { rate: 50, burstiness: 0.5, requests: 100 };
      const turns = (conversation) => 1 + (conversation % 3);
      const shards = Array.from({ length: count }, (_, index) => ({ index, count }));
      const arrivals = shards.flatMap((shard) => [
        ...measuredArrivals(schedule(options, { seed, turns, shard })),
      ]);

      arrivals.sort((first, second) => first.conversation - second.conversation);
      expect(arrivals).toEqual([...measuredArrivals(schedule(options, { seed, turns }))]);
      expect(arrivals.reduce((sum, arrival) => sum + arrival.turns, 0)).toBe(100);
      expect(shards.reduce((sum, shard) => sum + shareOf(cap, shard), 0)).toBe(cap);
    },
  );
  fc.assert(property, { seed: 3, numRuns: 50 });
});

test('keeps every worker and replica busy when counts share a factor', () => {
  expect([0, 2, 4, 6].map((each) => workerOf(each, { index: 0, count: 2 }, 2))).toEqual([
    0, 1, 0, 1,
  ]);
  expect([0, 2, 4, 6].map((each) => replicaOf(each, 2))).toEqual([0, 1, 0, 1]);
});

test('shows the wait behind the cap', () => {
  const options = { rate: 10, arrival: 'constant', maxConcurrency: 1, requests: 8 };
  const { sent } = simulate(options, { serviceUs: 500_000 });
  expect(sent.map(({ clearedUs, dueUs }) => (clearedUs - dueUs) / 1000)).toEqual([
    0, 400, 800, 1200, 1600, 2000, 2400, 2800,
  ]);
});

test('never exceeds the cap, and sends what waits in order, even after arrivals end', () => {
  const property = fc.property(
    fc.nat(),
    fc.integer({ min: 1, max: 40 }),
    (seed, maxConcurrency) => {
      const options = { rate: 200, maxConcurrency, duration: 1 };
      const { admission, sent } = simulate(options, { seed, serviceUs: 2_000_000 });

      expect(peakOf(admission)).toBe(maxConcurrency);
      expect(sent.map(({ dueUs }) => dueUs)).toEqual(dueTimes(options, { seed }));
    },
  );
  fc.assert(property, { seed: 5, numRuns: 30 });
});

test('counts a backlog of a million without storing it', () => {
  const admission = new AdmissionController(
    schedule({ rate: 1000, arrival: 'constant', maxConcurrency: 2, duration: 1000 }),
  );
  while (admission.admit(2e9));
  admission.stop(2e9);
  expect([admission.started, admission.waiting(3e9)]).toEqual([2, 999_998]);
});

test('makes a closed loop due when a slot frees, and warms up before time 0', () => {
  const { admission, sent } = simulate(
    { maxConcurrency: 2, duration: 1, warmup: 0.5 },
    { serviceUs: 400_000 },
  );

  expect(sent.map(({ conversation }) => conversation)).toEqual([-1, -2, -3, -4, 0, 1, 2, 3]);
  expect(sent.map(({ dueUs }) => dueUs / 1000)).toEqual([
    -500, -500, -100, -100, 300, 300, 700, 700,
  ]);
  expect(admission.started).toBe(4);
});

test('changes the cap with the stage', () => {
  const stage = ['1s:concurrency=1', '1s:concurrency=4', '1s:concurrency=2'];
  const { sent } = simulate({ stage }, { serviceUs: 300_000 });
  const peakIn = (second) =>
    Math.max(
      ...sent.filter(({ dueUs }) => Math.floor(dueUs / 1e6) === second).map(({ open }) => open),
    );
  expect([0, 1, 2].map(peakIn)).toEqual([1, 4, 2]);
});

test('puts follow-up turns first, after their think time, within the limit on conversations', () => {
  const options = { maxConcurrency: 4, maxConversations: 1, requests: 5 };
  const { sent } = simulate(options, { serviceUs: 100, thinkUs: 50, turns: () => 3 });
  expect(sent.map(({ conversation, turn, dueUs }) => [conversation, turn, dueUs])).toEqual([
    [0, 0, 0],
    [0, 1, 150],
    [0, 2, 300],
    [1, 0, 400],
    [1, 1, 550],
  ]);
});

test('counts the turns after a failure as unsent', () => {
  const { admission } = simulate(
    { rate: 10, requests: 8 },
    { serviceUs: 100, turns: () => 4, fails: ({ turn }) => turn === 1 },
  );
  expect([admission.started, admission.unsent]).toEqual([4, 4]);
});

test('counts requests with --rate, and conversations with --conversation-rate', () => {
  const common = { arrival: 'constant', duration: 10 };
  expect(dueTimes({ ...common, rate: 8 }, { turns: () => 4 })).toHaveLength(20);
  expect(dueTimes({ ...common, conversationRate: 8 }, { turns: () => 4 })).toHaveLength(80);
});

test('admits follow-up turns by due time, whatever the order of completion', () => {
  const thinkUs = [400, 100, 500, 300, 200];
  const graph = (index) => chat(2, thinkUs[index]);
  const admission = new AdmissionController(
    schedule({ maxConcurrency: 5, requests: 10 }, { turns: () => 2, graph }),
  );
  const admitFive = (atUs) => Array.from({ length: 5 }, () => admission.admit(atUs));
  for (const first of admitFive(0)) {
    admission.release({
      ...first,
      succeeded: true,
      endUs: 10,
    });
  }

  expect(admitFive(1000).map(({ conversation }) => conversation)).toEqual([1, 4, 3, 0, 2]);
});
