import type { Backend } from '../core/backend.js';
import { userError } from '../core/errors.js';
import type { Notifier } from '../core/finding.js';
import type { Plan } from '../core/plan.js';
import type { DatasetSpec, WorkloadEntry } from '../core/workload.js';
import { counted, formatNumber } from '../io/text.js';
import { promptCounter } from './batches.js';
import type { Demand } from './demand.js';
import { type ContextBudget, contextBudget, type FitCount, hasLimit } from './fit.js';
import type { ScriptSource } from './sessions/script.js';
import { drawnSource } from './sessions/sources.js';
import { countSyntheticFit } from './synthetic/source.js';
import { countToolLengths, toolsetOf } from './synthetic/toolset.js';
import type { Sizer } from './tokenizer/sizer.js';

/** If fewer prompts than this fit, the remainder no longer represents the requested workload. */
const MIN_FITTING_SHARE = 0.02;

const AGENT_FIX =
  'Give a --compact-at that leaves room for a summary, or end such sessions early with --too-long drop.';

interface FitSubject {
  /** Such as `prompts` or `prompts of "chat"`. */
  readonly noun: string;
  /** Whether lengths come from a tokenizer. */
  readonly isCounted: boolean;
  /** Whether a dropped prompt is replaced by a fresh draw. */
  readonly isDrawn: boolean;
  /** Whether one conversation was counted because all have the same shape. */
  readonly isSample: boolean;
  readonly isAgent?: boolean;
}

/** Names the limit that prompts are over. The input's comes first, since less output cannot meet it. */
function exceededLimit(
  count: FitCount,
  budget: ContextBudget,
  { isDrawn }: FitSubject,
): Record<'name' | 'need' | 'shorten', string> {
  if (count.longestInput > 0) {
    return {
      name: `input limit of ${formatNumber(budget.inputLimit)} tokens`,
      need: `${counted(count.longestInput, 'token')} with its chat template`,
      shorten: isDrawn ? '--input-tokens' : '--prefix-tokens, or use shorter rows',
    };
  }
  return {
    name: `context of ${formatNumber(budget.limit)} tokens`,
    need: `${counted(count.longest, 'token')} with its output and chat template`,
    shorten: isDrawn ? '--input-tokens or --output-tokens' : '--output-tokens',
  };
}

/** Rejects the run, or warns of what happens to the prompts that do not fit. */
function reportFit(
  count: FitCount,
  budget: ContextBudget,
  subject: FitSubject,
  notifier: Notifier,
): void {
  if (count.tooLong === 0) return;

  const { name, need, shorten } = exceededLimit(count, budget, subject);
  const isAll = count.tooLong === count.requests;
  const some = `${formatNumber(count.tooLong)} of ${formatNumber(count.requests)} ${subject.noun}`;
  const each = isAll ? `The ${subject.noun}` : `In each conversation, ${some}`;
  const problem = `${subject.isSample ? each : some} cannot fit the ${name}`;
  const about = subject.isCounted ? '' : 'about ';
  const evidence =
    `The longest needs ${about}${need}.` +
    (subject.isCounted ? '' : ' Lengths are estimates without --tokenizer.');

  if (budget.tooLong === 'refuse') {
    const choices = isAll ? '--too-long cut' : '--too-long drop or --too-long cut';
    const drawnFix = subject.isAgent ? AGENT_FIX : `Lower ${shorten}, or add ${choices}.`;
    const fix = subject.isDrawn ? drawnFix : `Add ${choices}.`;
    throw userError('prompts-too-long', { problem: `${problem}.`, evidence, fix });
  }
  const kept = count.requests - count.dropped;
  if (kept <= (subject.isDrawn ? count.requests * MIN_FITTING_SHARE : 0)) {
    throw userError('prompts-too-long', {
      problem: `${problem}, and --too-long ${budget.tooLong} leaves ${kept === 0 ? 'none' : 'too few'}.`,
      evidence,
      fix: `Lower ${shorten}.`,
    });
  }

  const droppedNote = count.dropped > 0 ? `, but ${formatNumber(count.dropped)} dropped` : '';
  const outcomes = { drop: 'dropped', cut: `cut to fit${droppedNote}`, send: 'sent as they are' };
  notifier.warn({
    code: 'prompts-too-long',
    message: `${problem}: they are ${outcomes[budget.tooLong]}. ${evidence}`,
  });
}

/** Enough draws to find a length that one request in a few thousand has. */
const MAX_SAMPLE_DRAWS = 20_000;

/** Enough batches to show their mean size. */
const SAMPLE_BATCHES = 4096;

export interface PrepareContext {
  readonly plan: Plan;
  readonly sizer: Sizer | null;
  readonly notifier: Notifier;
  readonly signal?: AbortSignal;
  readonly backend?: Backend;
}

export interface PreparedEntry {
  readonly part: WorkloadEntry;
  readonly source: ScriptSource;
  /** Its size before it repeats; null if the run cannot reach that point. */
  readonly distinct: { readonly conversations: number; readonly requests: number } | null;
}

function nounOf(part: WorkloadEntry): string {
  return part.name === null ? 'prompts' : `prompts of "${part.name}"`;
}

/** Whether every conversation has the same shape. */
function isUniform({ input, output, turns, prefix, agent }: WorkloadEntry): boolean {
  if (agent !== undefined) return false;
  const areFixed = [input, output, turns].every((it) => it === null || it.kind === 'fixed');
  return input !== null && areFixed && (prefix === null || prefix.share === 1);
}

function poolSize(part: WorkloadEntry, source: ScriptSource): PreparedEntry['distinct'] {
  if (part.pool === null) return null;
  const sample = part.multiTurn ? Math.min(part.pool, MAX_SAMPLE_DRAWS) : 1;
  let turns = 0;
  for (let rank = 0; rank < sample; rank++) turns += source.script(rank).steps.length;
  return { conversations: part.pool, requests: Math.round((turns * part.pool) / sample) };
}

/** Tools are counted once, here, so that no worker loads a tokenizer. */
async function withToolLengths(
  part: WorkloadEntry,
  seed: number,
  sizer: Sizer | null,
): Promise<WorkloadEntry> {
  if (part.agent === undefined || sizer === null) return part;
  const { message } = toolsetOf(part, part.agent, seed);
  return { ...part, toolLengths: countToolLengths(message, await sizer.messageCounter()) };
}

async function prepareSynthetic(
  given: WorkloadEntry,
  demand: Demand,
  { plan, sizer, notifier }: PrepareContext,
): Promise<PreparedEntry> {
  const part = await withToolLengths(given, plan.seed, sizer);
  const budget = contextBudget(plan, part);
  if (hasLimit(budget)) {
    const requests = Math.min(demand.requests, demand.conversations);
    const prompts = part.batch ? promptCounter(part, plan.seed)(requests) : requests;
    const draws = isUniform(part) ? 1 : Math.min(prompts, MAX_SAMPLE_DRAWS);
    const count = countSyntheticFit(part, plan.seed, budget, draws);
    const subject = { noun: nounOf(part), isCounted: sizer !== null, isDrawn: true };
    const isAgent = part.agent !== undefined;
    reportFit(count, budget, { ...subject, isSample: isUniform(part), isAgent }, notifier);
  }
  const source = await drawnSource(plan, part, sizer);
  const distinct = poolSize(part, source);
  if (part.dataset === null) return { part, source, distinct };

  const { path } = part.dataset;
  await (await import('./dataset/corpus.js')).describeCorpus(part.dataset, notifier);
  const digest = await (await import('./dataset/bytes.js')).fileDigest(path);
  return { part: { ...part, dataset: { ...part.dataset, digest } }, source, distinct };
}

async function prepareDataset(
  part: WorkloadEntry,
  given: DatasetSpec,
  demand: Demand,
  { plan, sizer, notifier, signal, backend }: PrepareContext,
): Promise<PreparedEntry> {
  const { openDataset } = await import('./dataset/source.js');
  const { describeDataset, rejectIfAllFiltered } = await import('./dataset/describe.js');
  const dataset = { ...given, digest: null, taken: null };
  const rows = Math.min(demand.conversations, part.pool ?? demand.conversations);
  const rowsIn = part.batch ? promptCounter(part, plan.seed) : (requests: number) => requests;
  const quota = { rows: rowsIn(rows), requests: rowsIn(demand.requests) };
  const progress = { signal, status: (message: string) => notifier.status(message) };
  const request = { plan, part, dataset, sizer, quota, progress, backend };
  const open = await openDataset(request);
  const { source, selection, facts } = open;
  try {
    rejectIfAllFiltered(open, dataset);
    if (selection.size > 0) describeDataset(open, request, notifier);
    const isCounted = sizer !== null || facts.messages === 0;
    const subject = { noun: nounOf(part), isCounted, isDrawn: false, isSample: false };
    reportFit(selection.fit, contextBudget(plan, part), subject, notifier);
  } catch (error) {
    await source.close();
    throw error;
  }

  const taken = { rows: selection.size, hasGaps: selection.seen > selection.size };
  const media = facts.media && { kinds: facts.media.kinds, remoteKinds: facts.media.remoteKinds };
  const isExhausted =
    selection.seen === open.candidates ||
    (part.pool !== null && selection.size === rowsIn(part.pool));
  const requests = Math.floor((selection.requests * SAMPLE_BATCHES) / rowsIn(SAMPLE_BATCHES));
  const distinct = { conversations: selection.size, requests };
  return {
    part: {
      ...part,
      dataset: { ...open.dataset, digest: facts.digest, taken, ...(media && { media }) },
    },
    source,
    distinct: isExhausted && dataset.replay === null ? distinct : null,
  };
}

/** Opens one entry of the mix, and reports its content and how it fits the context. */
export function prepareEntry(
  part: WorkloadEntry,
  demand: Demand,
  context: PrepareContext,
): Promise<PreparedEntry> {
  return part.dataset === null || part.input !== null
    ? prepareSynthetic(part, demand, context)
    : prepareDataset(part, part.dataset, demand, context);
}
