import type { Plan } from '../../core/plan.js';
import type { Outline } from '../../core/workload.js';
import { sizerFor } from '../sizing.js';
import type { Mix } from './mix.js';
import { openMix } from './sources.js';

/** An outline has no end of its own, and a study opens one for each of its runs. */
const openFiles = new FinalizationRegistry<Mix>((mix) => void mix.close());

/** What the scheduler must know of a surveyed plan's workload. */
export async function openOutline(plan: Plan): Promise<Outline> {
  const { multiTurn, timed } = plan.workload;
  if (!multiTurn && !timed) return { turns: () => 1, startUs: () => null };

  const mix = await openMix(plan, await sizerFor(plan.workload));
  const inUse = { ...mix };
  openFiles.register(inUse, mix);
  return {
    turns: (conversation) => (multiTurn ? inUse.cast(conversation).script.steps.length : 1),
    startUs: (conversation) => inUse.sources[0]?.startUs(conversation) ?? null,
  };
}
