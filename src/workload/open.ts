import type { Plan } from '../core/plan.js';
import type { Workload } from '../core/workload.js';
import { ScriptedConversation } from './sessions/conversation.js';
import { openMix } from './sessions/sources.js';
import { isExact, sizerFor, writerFor } from './sizing.js';

/** Does all the slow work now, so that a conversation costs microseconds once load is on. */
export async function openWorkload(plan: Plan): Promise<Workload> {
  const sizer = await sizerFor(plan.workload);
  const mix = await openMix(plan, sizer);
  const staging = { seed: plan.seed, write: writerFor(plan, sizer), isCounted: isExact(sizer) };

  return {
    conversation(index) {
      const casting = mix.cast(index);
      const reading = casting.source.read(casting.script);
      if (reading === null) return new ScriptedConversation(index, casting, staging, null);
      return reading.then((row) => new ScriptedConversation(index, casting, staging, row));
    },
    close: () => mix.close(),
  };
}
