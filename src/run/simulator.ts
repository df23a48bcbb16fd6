import { conflict, userError } from '../core/errors.js';
import type { Plan } from '../core/plan.js';
import { modelNamesOf } from '../core/tenant.js';
import { mixEntries } from '../options/mix-entries.js';
import { isGiven, type ParsedOptions } from '../options/parse.js';

const AGENT_CONTEXT = 1_000_000;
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

/** The flags of a simulator that serves the plan's models, and has room for any agents. */
export function simulatorFlags(plan: Plan): string[] {
  const hasAgents = plan.workload.parts.some((part) => part.agent !== undefined);
  return [
    ...modelNamesOf(plan).map((name) => `--model=${name}`),
    ...(hasAgents ? [`--context=${AGENT_CONTEXT}`] : []),
  ];
}

export async function startSimulatorFor(
  plan: Plan,
): Promise<{ url: string; stop(): Promise<void> }> {
  const { startSimulator } = await import('../sim/launch.js');
  return startSimulator(simulatorFlags(plan));
}
