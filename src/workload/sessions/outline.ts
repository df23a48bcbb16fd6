import type { Plan } from '../../core/plan.js';
import type { Outline } from '../../core/workload.js';
import { sizerFor } from '../sizing.js';
import type { Mix } from './mix.js';
import { openMix } from './sources.js';

/** An outline has no `close`, and a study opens one per run, so files close on garbage collection. */
const openFiles = new FinalizationRegistry<Mix>((mix) => void mix.close());

/** The turn counts and arrival times that the scheduler needs from a prepared workload. */
export async function openOutline(plan: Plan): Promise<Outline> {
  const { multiTurn, timed } = plan.workload;
  if (!multiTurn && !timed) return { turns: () => 1, startUs: () => null };

  const mix = await openMix(plan, await sizerFor(plan.workload));
  const inUse = { ...mix };
  openFiles.register(inUse, mix);
  return {
    turns: (conversation) => (multiTurn ? inUse.assign(conversation).script.steps.length : 1),
    startUs: (conversation) => inUse.sources[0]?.startUs(conversation) ?? null,
  };
}
