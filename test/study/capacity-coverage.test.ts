/** How often the interval holds the truth. `npm run check:capacity` runs it in full. */
import { expect, test } from 'vitest';
import { percentileOf } from '../../src/results/stats/statistics.js';
import { QUEUES, searchQueue, trueCapacity } from './queue-model.js';

const IS_FULL = process.env.CAPACITY_SEARCHES !== undefined;
const SEARCHES = Number(process.env.CAPACITY_SEARCHES ?? 12);
const TRUTH_REQUESTS = IS_FULL ? 1_500_000 : 300_000;

function percentAt(values, percent) {
  return `${(100 * percentileOf(Float64Array.from(values).sort(), percent)).toFixed(1)}%`;
}

test.each(IS_FULL ? QUEUES : [QUEUES[3], QUEUES[7]])(
  'the interval holds the true capacity: %s, %s',
  async (name, slo, server) => {
    const truth = trueCapacity(server, slo, TRUTH_REQUESTS);
    const answers = [];
    for (let seed = 1; seed <= SEARCHES; seed++)
      answers.push(await searchQueue(server, [slo], seed));
    const held = answers.filter(({ low, high }) => low !== null && low <= truth && truth <= high);
    const widths = answers.map(({ low, high }) => high / low - 1);

    if (IS_FULL) {
      const errors = answers.map(({ rate }) => rate / truth - 1);
      const unsafe = answers.filter(({ low }) => low > truth).length;
      const figures = [
        held.length,
        unsafe,
        percentAt(widths, 50),
        `${percentAt(errors, 5)} to ${percentAt(errors, 95)}`,
      ];
      console.log(`| ${name}, \`${slo}\` | ${figures.join(' | ')} |`);
    }
    // 95%, less two standard errors of this many searches.
    expect(held.length / SEARCHES).toBeGreaterThan(0.95 - 2 * Math.sqrt((0.95 * 0.05) / SEARCHES));
    expect(
      percentileOf(
        widths.toSorted((one, other) => one - other),
        50,
      ),
    ).toBeLessThan(0.6);
  },
  600_000,
);
