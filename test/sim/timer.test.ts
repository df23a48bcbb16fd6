import { expect, test } from 'vitest';
import { nowUs } from '../../src/core/clock.js';
import { keyedRandom } from '../../src/core/random.js';
import { SharedTimer } from '../../src/sim/timer.js';

test('fires every entry in order, and none early', async () => {
  const timer = new SharedTimer();
  const random = keyedRandom(1, 'alarms');
  const startUs = nowUs();
  const duesUs = Array.from({ length: 1000 }, () => startUs + random() * 40_000);
  const fired = [];
  for (const dueUs of duesUs)
    timer.set({ dueUs, fire: () => fired.push({ dueUs, atUs: nowUs() }) });

  await expect.poll(() => fired.length, { timeout: 20_000 }).toBe(1000);
  expect(fired.map(({ dueUs }) => dueUs)).toEqual(duesUs.sort((left, right) => left - right));
  expect(fired.filter(({ dueUs, atUs }) => atUs < dueUs)).toEqual([]);
});
