import { basename, join } from 'node:path';
import type { Hardware, Plan } from '../core/plan.js';
import { readPlan, runsInside } from '../results/store/run-folder.js';

/** By each trial's folder, relative to the study's. */
export type TrialPlans = ReadonlyMap<string, Plan>;

/** They say what a study measured, whichever release wrote it. An unreadable plan is left out. */
export async function readTrialPlans(studyFolder: string): Promise<TrialPlans> {
  const plans = new Map<string, Plan>();
  for (const folder of await runsInside(join(studyFolder, 'trials'))) {
    const plan = await readPlan(folder).catch(() => null);
    if (plan !== null) plans.set(`trials/${basename(folder)}`, plan);
  }
  return plans;
}

/** GPUs and prices change no measurement, so they can be given after it. */
export function withHardware(plans: TrialPlans, hardware: Hardware | undefined): TrialPlans {
  return new Map([...plans].map(([folder, plan]) => [folder, { ...plan, hardware }]));
}
