import type { Plan } from '../../core/plan.js';
import type { WorkloadEntry, WorkloadSpec } from '../../core/workload.js';
import { inBatches } from '../batches.js';
import { contextBudget } from '../fit.js';
import { syntheticSource } from '../synthetic/source.js';
import { asText, type ByteWriter, bankWriter, PLAIN_VOCABULARY } from '../synthetic/text-writer.js';
import type { Sizer } from '../tokenizer/sizer.js';
import { type Mix, mixOf } from './mix.js';
import type { ScriptSource } from './script.js';

/** The workload's tokenizer, if it has one. The code for it is loaded only then. */
export async function sizerFor(spec: WorkloadSpec): Promise<Sizer | null> {
  const reference = spec.tokenizerFile?.path ?? spec.tokenizer;
  if (reference === null) return null;
  const { openSizer } = await import('../tokenizer/sizer.js');
  return openSizer(reference);
}

/** Whether synthetic text has exactly the requested length. */
export function isExact(sizer: Sizer | null): boolean {
  return sizer !== null && sizer.profile.tokensPerWord === null;
}

export function writerFor(plan: Plan, sizer: Sizer | null): ByteWriter {
  if (sizer === null)
    return bankWriter(PLAIN_VOCABULARY, plan.seed, plan.server?.tokensPerWord ?? 1);
  return bankWriter(sizer.profile.vocabulary, plan.seed, sizer.profile.tokensPerWord ?? 1);
}

/** The source for an entry with random lengths: its text is synthetic, or taken from a corpus. */
export async function drawnSource(
  plan: Plan,
  part: WorkloadEntry,
  sizer: Sizer | null,
): Promise<ScriptSource> {
  const single = part.batch === undefined ? part : { ...part, pool: null };
  const prompts = syntheticSource(single, plan.seed, contextBudget(plan, part));
  const source = inBatches(prompts, part, plan.seed);
  if (part.dataset === null) return source;
  const { corpusWriter, openCorpus } = await import('../dataset/corpus.js');
  const corpus = await openCorpus(part.dataset, sizer);
  return { ...source, write: corpusWriter(corpus, plan.seed, asText(writerFor(plan, sizer))) };
}

async function reopenSource(
  plan: Plan,
  part: WorkloadEntry,
  sizer: Sizer | null,
): Promise<ScriptSource> {
  const { dataset } = part;
  if (dataset === null || part.input !== null) return drawnSource(plan, part, sizer);
  if (dataset.taken === null) throw new Error('The workload has not been prepared.');
  const { openDataset } = await import('../dataset/source.js');
  const quota = { rows: dataset.taken.rows, requests: Number.POSITIVE_INFINITY };
  const progress = { status: () => {} };
  return (await openDataset({ plan, part, dataset, sizer, quota, progress })).source;
}

/** Opens the conversations that `prepareWorkload` selected. */
export async function openMix(plan: Plan, sizer: Sizer | null): Promise<Mix> {
  const sources: ScriptSource[] = [];
  for (const part of plan.workload.parts) sources.push(await reopenSource(plan, part, sizer));
  return mixOf(plan, sources);
}
