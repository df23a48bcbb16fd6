import type { Plan } from '../core/plan.js';
import type { Workload } from '../core/workload.js';
import { ScriptedConversation } from './sessions/conversation.js';
import { openMix } from './sessions/sources.js';
import { isExact, sizerFor, writerFor } from './sizing.js';

/** Does all slow work up front, so that building a conversation takes microseconds under load. */
export async function openWorkload(plan: Plan): Promise<Workload> {
  const sizer = await sizerFor(plan.workload);
  const mix = await openMix(plan, sizer);
  const context = { seed: plan.seed, write: writerFor(plan, sizer), isCounted: isExact(sizer) };

  return {
    conversation(index) {
      const assignment = mix.assign(index);
      const reading = assignment.source.read(assignment.script);
      if (reading === null) return new ScriptedConversation(index, assignment, context, null);
      return reading.then((row) => new ScriptedConversation(index, assignment, context, row));
    },
    close: () => mix.close(),
  };
}
