import type { Plan } from '../../core/plan.js';
import type { WorkloadEntry } from '../../core/workload.js';
import { contextBudget } from '../fit.js';
import { writerFor } from '../sizing.js';
import { syntheticSource } from '../synthetic/source.js';
import type { Sizer } from '../tokenizer/sizer.js';
import { type Mix, mixOf } from './mix.js';
import type { ScriptSource } from './script.js';

/** The source for an entry with random lengths: its text is synthetic, or taken from a corpus. */
export async function drawnSource(
  plan: Plan,
  part: WorkloadEntry,
  sizer: Sizer | null,
): Promise<ScriptSource> {
  const source = syntheticSource(part, plan.seed, contextBudget(plan, part));
  if (part.dataset === null) return source;
  const { corpusWriter, openCorpus } = await import('../dataset/corpus.js');
  const corpus = await openCorpus(part.dataset, sizer);
  return { ...source, write: corpusWriter(corpus, plan.seed, writerFor(plan, sizer)) };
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
