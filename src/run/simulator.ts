import { conflict, userError } from '../core/errors.js';
import { mixEntries } from '../options/mix-entries.js';
import { isGiven, type ParsedOptions } from '../options/parse.js';

const SIMULATED_BACKENDS = [
  'openai-chat',
  'openai-completions',
  'openai-transcriptions',
  'openai-embeddings',
  'tei-embeddings',
  'rerank',
  'tei-rerank',
];

/** Whether the target is the built-in simulator. Throws if a `--url` seems to be missing. */
export function usesSimulator(options: ParsedOptions): boolean {
  if (options.url.length > 0) {
    if (options.simulate)
      throw conflict('--simulate and --url name two targets.', 'Keep one of them.');
    return false;
  }

  const isForServer = [options.given, ...mixEntries(options.given).map(({ own }) => own)].some(
    (given) => isGiven(given, 'model') || isGiven(given, 'slo'),
  );
  if (isForServer && !options.simulate) {
    throw userError('no-url', {
      problem: '--model and --slo are about a server, and there is no --url or LOADGEN_URL.',
      fix: 'Give --url, or add --simulate to use the built-in simulator.',
    });
  }
  if (!SIMULATED_BACKENDS.includes(options.backend ?? 'openai-chat')) {
    throw userError('no-url', {
      problem: `There is no --url, and the simulator speaks only ${SIMULATED_BACKENDS.join(', ')}.`,
      fix: 'Give --url.',
    });
  }
  return true;
}

/** Starts a simulator that serves these models. */
export async function startSimulatorFor(
  models: readonly string[],
): Promise<{ url: string; stop(): Promise<void> }> {
  const { startSimulator } = await import('../sim/launch.js');
  return startSimulator(models.map((name) => `--model=${name}`));
}
