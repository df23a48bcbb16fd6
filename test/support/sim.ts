import { onTestFinished } from 'vitest';
import { startSimulator } from '../../src/sim/launch.js';

/** Fixed timing with no waits, for tests that only count. */
export const INSTANT = ['--ttft', '0', '--itl', '0'];

/**
 * The built simulator with these flags, stopped when the test ends. Its flags are in docs/flags.md,
 * and the fields of `stats()` and `requests()` in src/sim/accounting.ts.
 */
export async function startSim(args = []) {
  const simulator = await startSimulator(args.map(String));
  onTestFinished(() => simulator.stop());

  const call = async (method, path) => {
    const response = await fetch(`${simulator.url}/sim/${path}`, { method });
    return response.json();
  };
  return {
    ...simulator,
    stats: () => call('GET', 'stats'),
    reset: () => call('POST', 'reset'),
    record: () => call('POST', 'record'),
    /** The requests that have ended since `record()`. */
    requests: async () => (await call('GET', 'requests')).requests,
  };
}
