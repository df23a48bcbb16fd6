import type { Plan } from '../core/plan.js';
import type { Workload } from '../core/workload.js';
import { bankWriter, PLAIN_VOCABULARY } from './bank.js';
import { Performance } from './conversation.js';
import { openMix } from './mix.js';

/** Does all the slow work now, so that a conversation costs microseconds once load is on. */
export async function openWorkload(plan: Plan): Promise<Workload> {
  const mix = await openMix(plan);
  const write = bankWriter(PLAIN_VOCABULARY, plan.seed, plan.server?.tokensPerWord ?? 1);
  const staging = { seed: plan.seed, write, isCounted: false };

  return {
    conversation(index) {
      const casting = mix.cast(index);
      const reading = casting.source.read(casting.script);
      if (reading === null) return new Performance(index, casting, staging, null);
      return reading.then((row) => new Performance(index, casting, staging, row));
    },
    close: () => mix.close(),
  };
}
