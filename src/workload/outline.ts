import type { Plan } from '../core/plan.js';
import type { Outline } from '../core/workload.js';
import { sizerFor } from './sizing.js';
import { openMix } from './sources.js';

/** What the scheduler must know of a surveyed plan's workload. */
export async function openOutline(plan: Plan): Promise<Outline> {
  const { multiTurn, timed } = plan.workload;
  if (!multiTurn && !timed) return { turns: () => 1, startUs: () => null };

  const mix = await openMix(plan, await sizerFor(plan.workload));
  return {
    turns: (conversation) => (multiTurn ? mix.cast(conversation).script.steps.length : 1),
    startUs: (conversation) => mix.sources[0]?.startUs(conversation) ?? null,
  };
}
