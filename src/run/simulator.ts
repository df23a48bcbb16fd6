import { conflict, userError } from '../core/errors.js';
import { listOf } from '../core/json.js';
import { readSwitch } from '../io/values.js';
import type { RunOptions } from '../options/table.js';
import { readModels } from '../options/target.js';

const SIMULATED_BACKENDS = ['openai-chat', 'openai-completions'];

/** Whether the built-in simulator is the target. A lost `LOADGEN_URL` must not pass for a server. */
export function usesSimulator(options: RunOptions): boolean {
  const isAsked = readSwitch('--simulate', options.simulate ?? false);
  if (listOf(options.url).length > 0) {
    if (isAsked) throw conflict('--simulate and --url name two targets.', 'Keep one of them.');
    return false;
  }

  const isForServer = listOf(options.model).length > 0 || listOf(options.slo).length > 0;
  if (isForServer && !isAsked) {
    throw userError('no-url', {
      problem: '--model and --slo are about a server, and there is no --url or LOADGEN_URL.',
      fix: 'Give --url, or add --simulate to use the built-in simulator.',
    });
  }
  if (!SIMULATED_BACKENDS.includes(options.backend ?? 'openai-chat')) {
    throw userError('no-url', {
      problem: `There is no --url, and the simulator speaks only ${SIMULATED_BACKENDS.join(' and ')}.`,
      fix: 'Give --url.',
    });
  }
  return true;
}

/** Starts a simulator that serves the run's models. */
export async function startSimulatorFor(
  options: RunOptions,
): Promise<{ url: string; stop(): Promise<void> }> {
  const { startSimulator } = await import('../sim/launch.js');
  return startSimulator(readModels(options.model).map(({ name }) => `--model=${name}`));
}
