import { basename } from 'node:path';
import type { Notifier } from '../core/finding.js';
import type { Plan } from '../core/plan.js';
import type { DatasetSpec, WorkloadEntry } from '../core/workload.js';
import { printable } from '../io/text.js';
import type { Demand } from './demand.js';
import { roomFor } from './fit.js';
import { reportFit } from './fit-report.js';
import type { ScriptSource } from './sessions/script.js';
import { drawnSource } from './sessions/sources.js';
import { countSyntheticFit } from './synthetic/source.js';
import type { Sizer } from './tokenizer/sizer.js';

/** Enough draws to find a length that one request in a few thousand has. */
const MOST_DRAWS = 20_000;

export interface PrepareContext {
  readonly plan: Plan;
  readonly sizer: Sizer | null;
  readonly notifier: Notifier;
  readonly signal?: AbortSignal;
}

export interface PreparedEntry {
  readonly part: WorkloadEntry;
  readonly source: ScriptSource;
  /** The requests that it has before it repeats, if the run can get that far. */
  readonly distinct: { readonly conversations: number; readonly requests: number } | null;
}

function nounOf(part: WorkloadEntry): string {
  return part.name === null ? 'prompts' : `prompts of "${part.name}"`;
}

/** Whether every conversation has the same shape, so that one stands for all. */
export function isUniform({ input, output, turns, prefix }: WorkloadEntry): boolean {
  const areFixed = [input, output, turns].every((it) => it === null || it.kind === 'fixed');
  return input !== null && areFixed && (prefix === null || prefix.share === 1);
}

function poolSize(part: WorkloadEntry, source: ScriptSource): PreparedEntry['distinct'] {
  if (part.pool === null) return null;
  const sample = part.multiTurn ? Math.min(part.pool, MOST_DRAWS) : 1;
  let turns = 0;
  for (let rank = 0; rank < sample; rank++) turns += source.script(rank).steps.length;
  return { conversations: part.pool, requests: Math.round((turns * part.pool) / sample) };
}

async function surveyDrawn(
  part: WorkloadEntry,
  demand: Demand,
  { plan, sizer, notifier }: PrepareContext,
): Promise<PreparedEntry> {
  const room = roomFor(plan, part);
  if (room.limit !== null) {
    const draws = isUniform(part) ? 1 : Math.min(demand.requests, demand.conversations, MOST_DRAWS);
    const count = countSyntheticFit(part, plan.seed, room, draws);
    const subject = { noun: nounOf(part), isCounted: sizer !== null, isDrawn: true };
    reportFit(count, room, { ...subject, isSample: isUniform(part) }, notifier);
  }
  const source = await drawnSource(plan, part, sizer);
  const distinct = poolSize(part, source);
  if (part.dataset === null) return { part, source, distinct };

  const { path } = part.dataset;
  notifier.note(`Dataset ${printable(basename(path))}: text, cut to the length of --input-tokens.`);
  const digest = await (await import('./dataset/bytes.js')).fileDigest(path);
  return { part: { ...part, dataset: { ...part.dataset, digest } }, source, distinct };
}

async function surveyRows(
  part: WorkloadEntry,
  given: DatasetSpec,
  demand: Demand,
  { plan, sizer, notifier, signal }: PrepareContext,
): Promise<PreparedEntry> {
  const { openDataset } = await import('./dataset/source.js');
  const { describeDataset, refuseIfFiltered } = await import('./dataset/describe.js');
  const dataset = { ...given, digest: null, taken: null };
  const rows = Math.min(demand.conversations, part.pool ?? demand.conversations);
  const quota = { rows, requests: demand.requests };
  const progress = { signal, status: (message: string) => notifier.status(message) };
  const request = { plan, part, dataset, sizer, quota, progress };
  const open = await openDataset(request);
  const { source, selection, facts } = open;
  try {
    refuseIfFiltered(open, dataset);
    if (selection.size > 0) describeDataset(open, request, notifier);
    const isCounted = sizer !== null || facts.messages === 0;
    const subject = { noun: nounOf(part), isCounted, isDrawn: false, isSample: false };
    reportFit(selection.fit, roomFor(plan, part), subject, notifier);
  } catch (error) {
    await source.close();
    throw error;
  }

  const taken = { rows: selection.size, hasGaps: selection.seen > selection.size };
  const isExhausted = selection.seen === open.candidates || selection.size === part.pool;
  const distinct = { conversations: selection.size, requests: selection.requests };
  return {
    part: { ...part, dataset: { ...dataset, digest: facts.digest, taken } },
    source,
    distinct: isExhausted && dataset.replay === null ? distinct : null,
  };
}

/** Opens one kind of traffic, and says what it holds and how it fits. */
export function prepareEntry(
  part: WorkloadEntry,
  demand: Demand,
  surveyor: PrepareContext,
): Promise<PreparedEntry> {
  return part.dataset === null || part.input !== null
    ? surveyDrawn(part, demand, surveyor)
    : surveyRows(part, part.dataset, demand, surveyor);
}
