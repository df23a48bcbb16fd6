import { expect, test } from 'vitest';
import { nowUs } from '../../src/core/clock.js';
import { keyedRandom } from '../../src/core/random.js';
import { SharedTimer } from '../../src/sim/timer.js';

test('rings every alarm in order, and none early', async () => {
  const timer = new SharedTimer();
  const random = keyedRandom(1, 'alarms');
  const startUs = nowUs();
  const duesUs = Array.from({ length: 1000 }, () => startUs + random() * 40_000);
  const rung = [];
  for (const dueUs of duesUs) timer.set({ dueUs, ring: () => rung.push({ dueUs, atUs: nowUs() }) });

  await expect.poll(() => rung.length, { timeout: 20_000 }).toBe(1000);
  expect(rung.map(({ dueUs }) => dueUs)).toEqual(duesUs.sort((left, right) => left - right));
  expect(rung.filter(({ dueUs, atUs }) => atUs < dueUs)).toEqual([]);
});
