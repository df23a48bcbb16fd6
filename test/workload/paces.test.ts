import fc from 'fast-check';
import { expect, test } from 'vitest';
import { measuredArrivals } from '../../src/engine/schedule/arrivals.js';
import { makePlan } from '../../src/options/make-plan.js';
import { openOutline, openWorkload } from '../../src/workload/open.js';

const SMALL = { name: 'small', rate: 2 };
const BIG = { name: 'big', stage: ['2s:1,name=calm', '1s:10,name=burst'] };

const planOf = async (options) =>
  (await makePlan({ url: 'h', model: 'm', inputTokens: 4, seed: 1, ...options })).plan;

/** The schedule as the scheduler reads it, with the workload that a worker finds for each number. */
async function scheduleOf(plan, shard = { index: 0, count: 1 }) {
  const [outline, workload] = await Promise.all([openOutline(plan), openWorkload(plan)]);
  const arrivals = [...measuredArrivals({ load: plan.load, seed: plan.seed, outline, shard })];
  return arrivals.map((one) => ({
    ...one,
    name: workload.conversation(one.conversation).workload,
  }));
}

const timesMs = (schedule, wanted) =>
  schedule.filter(({ name }) => name === wanted).map(({ dueUs }) => dueUs / 1000);

test('each workload arrives at its own rate, in one numbering', async () => {
  const plan = await planOf({ workloads: [SMALL, BIG], arrival: 'constant', duration: 4 });
  const schedule = await scheduleOf(plan);

  expect(timesMs(schedule, 'small')).toEqual([0, 500, 1000, 1500, 2000, 2500, 3000, 3500]);
  expect(timesMs(schedule, 'big')).toEqual([
    0, 1000, 2000, 2100, 2200, 2300, 2400, 2500, 2600, 2700, 2800, 2900,
  ]);
  expect(schedule.map(({ conversation }) => conversation)).toEqual([...Array(20).keys()]);
  expect(plan.load.stages.map(({ name, rate }) => [name, rate.from])).toEqual([
    ['calm', 3],
    ['burst', 12],
    ['after the stages', 2],
  ]);
});

test("the run's stages change wherever a workload's do", async () => {
  const ramp = { name: 'ramp', stage: '4s:0..8,name=up' };
  const { load } = await planOf({ workloads: [ramp, BIG] });

  expect(load.durationMs).toBe(4000);
  expect(load.stages.map(({ name, durationMs, rate }) => [name, durationMs, rate])).toEqual([
    ['ramp up, big calm', 2000, { from: 1, to: 5 }],
    ['ramp up, big burst', 1000, { from: 14, to: 16 }],
    ['ramp up', 1000, { from: 6, to: 8 }],
  ]);
});

test("workloads without a rate share the run's by weight, and a rate counts turns", async () => {
  const workloads = [{ name: 'chat', rate: 4, turns: 2 }, { name: 'a', weight: 3 }, { name: 'b' }];
  const options = { workloads, rate: 100, duration: 10, arrival: 'constant' };
  const schedule = await scheduleOf(await planOf(options));

  expect(['chat', 'a', 'b'].map((name) => timesMs(schedule, name).length)).toEqual([20, 750, 250]);
});

test("a workload's arrivals depend on neither another's load nor the shards", async () => {
  const cases = [fc.nat(), fc.integer({ min: 1, max: 60 }), fc.integer({ min: 2, max: 4 })];
  const property = fc.asyncProperty(...cases, async (seed, rate, count) => {
    const small = { name: 'small', rate: 10, turns: 'uniform:1:3' };
    const alone = await planOf({ seed, duration: 3, workloads: [small] });
    const mixed = await planOf({ seed, duration: 3, workloads: [{ name: 'big', rate }, small] });
    const whole = await scheduleOf(mixed);
    const shards = await Promise.all(
      Array.from({ length: count }, (_, index) => scheduleOf(mixed, { index, count })),
    );

    expect(timesMs(whole, 'small')).toEqual(timesMs(await scheduleOf(alone), 'small'));
    expect(shards.flat().sort((a, b) => a.conversation - b.conversation)).toEqual(whole);
  });
  await fc.assert(property, { seed: 1, numRuns: 10 });
});

test('a conversation is the same when it is asked for long after later ones', async () => {
  const workload = await openWorkload(await planOf({ workloads: [SMALL, { name: 'b', rate: 3 }] }));
  const first = () => [0, 1, 2, 3].map((index) => workload.conversation(index).turn(0, []).prompt);
  const before = first();
  workload.conversation(70_000);

  expect(first()).toEqual(before);
});

test('the warm-up leaves out a workload that starts later', async () => {
  const late = { name: 'late', stage: ['1s:0', '1s:500'] };
  const workload = await openWorkload(await planOf({ workloads: [late, SMALL], warmup: 5 }));
  const names = Array.from(
    { length: 50 },
    (_, index) => workload.conversation(-1 - index).workload,
  );

  expect(new Set(names)).toEqual(new Set(['small']));
});
