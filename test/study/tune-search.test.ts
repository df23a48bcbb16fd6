import { expect, test } from 'vitest';
import { keyedRandom } from '../../src/core/random.js';
import { readGoal } from '../../src/study/tune/goal.js';
import { tuneGate, tuneOutcome } from '../../src/study/tune/result.js';
import { readSpace, settingAt, sizeOf } from '../../src/study/tune/space.js';
import { nextTask } from '../../src/study/tune/strategy.js';

const space = readSpace({ batch: '2..64', step: '16..256', memory: [12, 24, 48, 96] });
const goal = readGoal('throughput', []);

/** Batches help until memory thrashes, long steps break a limit, and the largest does not start. */
function outcomeOf({ batch, step, memory }, noise = 0) {
  if (batch * step > 8000)
    return { value: null, missed: [], excess: 1, figures: {}, failure: { kind: 'out-of-memory' } };
  const running = Math.min(batch, step / 4, memory);
  const tpot = 8 + 10 * Math.cbrt(running) + step / 16;
  const value = ((1000 * running) / tpot) * (batch > memory ? 0.7 : 1) * (1 + noise);
  const figures = { output_tokens_per_s: value, e2e_from_due_p99_ms: tpot };
  return {
    value,
    missed: tpot > 50 ? ['tpot'] : [],
    excess: Math.max(1, tpot / 50),
    figures,
    failure: null,
    trustworthy: true,
  };
}

function tune(strategy, seed = 1, noiseShare = 0) {
  const random = keyedRandom(seed, 'noise');
  const tuning = {
    strategy: { timeS: null, ...strategy },
    space,
    baseline: 0,
    maximize: true,
    seed,
  };
  const done = [];
  for (let task = nextTask(tuning, done); task; task = nextTask(tuning, done)) {
    const settings = settingAt(space, task.number);
    done.push({
      ...task,
      settings,
      wall_s: 10,
      ...outcomeOf(settings, (random() - 0.5) * noiseShare),
    });
  }
  return tuneOutcome({ goal, space, strategy, identity: { space } }, done, []);
}

const grid = tune({ search: 'grid', trials: 123 });

test('a grid tries every setting once, and then confirms the winner and the baseline', () => {
  expect(grid.ranking).toHaveLength(sizeOf(space));
  expect(grid.trials.slice(-2).map(({ stage, number }) => [stage, number])).toEqual([
    ['confirm', grid.ranking[0].number],
    ['confirm', 0],
  ]);
  expect(grid.winner.settings).toMatchObject({ batch: 32, step: 128 });
  expect(grid.gain.confirmed).toBe(true);
  expect(grid.ranking.at(-1).failure).not.toBeNull();
});

test('along the Pareto front, more throughput always costs latency', () => {
  const latencies = grid.ranking
    .filter(({ pareto }) => pareto)
    .map(({ figures }) => figures.e2e_from_due_p99_ms);
  expect(latencies.length).toBeGreaterThan(2);
  expect(latencies).toEqual(latencies.toSorted((one, other) => other - one));
});

test('a budgeted search nearly always comes within 5% of the best in a fifth of the trials', () => {
  const searches = Array.from({ length: 10 }, (_, seed) =>
    tune({ search: 'budgeted', trials: 24 }, seed + 1, 0.04),
  );
  const near = searches.filter(
    ({ winner }) => outcomeOf(winner.settings).value > grid.winner.value * 0.95,
  );
  expect(Math.max(...searches.map(({ trials }) => trials.length))).toBeLessThanOrEqual(24);
  expect(near.length).toBeGreaterThanOrEqual(9);
});

test('a time budget reserves time for the confirming trials', () => {
  const { trials } = tune({ search: 'budgeted', trials: 60, timeS: 150 });
  expect(trials.length).toBeLessThanOrEqual(15);
  expect(trials.at(-1).stage).toBe('confirm');
});

test('a gain within the noise is not confirmed', () => {
  const trial = (stage, number, value) => ({
    stage,
    number,
    value,
    missed: [],
    excess: 1,
    figures: {},
    failure: null,
    trustworthy: true,
  });
  const done = [
    trial('baseline', 0, 100),
    trial('full', 1, 120),
    trial('confirm', 1, 105),
    trial('confirm', 0, 100),
  ];
  const { gain } = tuneOutcome({ goal, space, strategy: {}, identity: { space } }, done, []);
  expect([gain.winner, gain.baseline, gain.confirmed]).toEqual([105, 100, false]);
});

test('a winner is inconclusive if the search was stopped, or its trials are thin or distorted', () => {
  const outcomeWith = (change) => {
    const trials = grid.trials.map((one) => ({ ...one, trustworthy: true, ...change }));
    return tuneOutcome({ goal, space, strategy: {}, identity: { space } }, trials, []);
  };

  expect(tuneGate(outcomeWith({}), true).outcome).toBe('pass');
  expect(tuneGate(outcomeWith({}), false).outcome).toBe('inconclusive');
  expect(tuneGate(outcomeWith({ doubts: ['Too few.'] }), true).reasons).toEqual(['Too few.']);
  expect(outcomeWith({ trustworthy: false }).gain.confirmed).toBe(false);
});
