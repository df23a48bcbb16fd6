import { expect, test } from 'vitest';
import { loadBackend } from '../../src/backends/load.js';
import { makePlan, SINGLE_SHARD } from '../../src/options/make-plan.js';
import { RequestPrefetcher } from '../../workers/prefetcher.js';
import { DirectBuilder } from '../../workers/request-builder.js';
import { turnOf } from '../backends/probe.js';

/** How many requests are built before the load, from rows that load asynchronously. */
async function builtAhead(options) {
  const { plan, secrets } = await makePlan({ url: 'host', model: 'm', ...options });
  let built = 0;
  const turn = (conversation) => {
    built++;
    return turnOf({ conversation });
  };
  const workload = {
    conversation: async (index) => ({ turn: () => turn(index), graph: () => null }),
  };
  const task = { plan, secrets, shard: SINGLE_SHARD, workers: 1, index: 0 };
  const builder = new DirectBuilder(task, await loadBackend(plan.target, secrets), workload);
  await new RequestPrefetcher(task, builder).fill();
  return built;
}

test.each([
  [{ rate: 200, maxConcurrency: 1600 }, 50],
  [{ rate: 1e5, maxConcurrency: 4 }, 1028],
  [{ rate: 1e5, requests: 7 }, 7],
  [{ maxConcurrency: 100 }, 132],
  [{ sessions: 100 }, 132],
])('builds a bounded window before the load of %j', async (options, count) => {
  expect(await builtAhead(options)).toBe(count);
});
