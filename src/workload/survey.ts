import type { Notifier } from '../core/finding.js';
import type { Plan } from '../core/plan.js';
import { roomFor } from './fit.js';
import { reportFit } from './fit-report.js';
import { countSyntheticFit } from './synthetic.js';

/** Sizes, counts and fits the workload, once, before the run. */
export async function surveyWorkload(plan: Plan, notifier: Notifier): Promise<Plan> {
  const templateTokens = { first: plan.server?.templateTokens ?? 0, later: 10 };
  const sized = { ...plan, workload: { ...plan.workload, templateTokens } };
  for (const part of sized.workload.parts) {
    const room = roomFor(sized, part);
    const count = countSyntheticFit(
      part,
      plan.seed,
      room,
      Math.min(plan.load.requests ?? 500, 500),
    );
    reportFit(count, room, { noun: 'prompts', isCounted: false, isDrawn: true }, notifier);
  }
  return sized;
}
