import type { Plan } from '../core/plan.js';
import type { WorkloadSpec } from '../core/workload.js';
import { bankWriter, PLAIN_VOCABULARY, type TextWriter } from './synthetic/text-writer.js';
import type { Sizer } from './tokenizer/sizer.js';

/** The workload's tokenizer, if it has one. The code for it is loaded only then. */
export async function sizerFor(spec: WorkloadSpec): Promise<Sizer | null> {
  const reference = spec.tokenizerFile?.path ?? spec.tokenizer;
  if (reference === null) return null;
  const { openSizer } = await import('./tokenizer/sizer.js');
  return openSizer(reference);
}

/** Whether synthetic text has exactly the requested length. */
export function isExact(sizer: Sizer | null): boolean {
  return sizer !== null && sizer.profile.tokensPerWord === null;
}

export function writerFor(plan: Plan, sizer: Sizer | null): TextWriter {
  if (sizer === null)
    return bankWriter(PLAIN_VOCABULARY, plan.seed, plan.server?.tokensPerWord ?? 1);
  return bankWriter(sizer.profile.vocabulary, plan.seed, sizer.profile.tokensPerWord ?? 1);
}
