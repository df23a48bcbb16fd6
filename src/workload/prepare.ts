import type { Backend } from '../core/backend.js';
import { taskOf } from '../core/batch.js';
import { userError } from '../core/errors.js';
import type { Notifier } from '../core/finding.js';
import type { Plan } from '../core/plan.js';
import { sessionRampOf } from '../core/session-ramp.js';
import type { WorkloadEntry, WorkloadSpec } from '../core/workload.js';
import { counted, formatMs, formatNumber, formatShare } from '../io/text.js';
import { meanOf, sumOf } from '../results/stats/statistics.js';
import { maxDemandFor, weightedParts } from './demand.js';
import { sendsChat } from './fit.js';
import { sendsMedia } from './media/carried.js';
import { type PreparedEntry, prepareEntry } from './prepare-entry.js';
import { isRefreshed, mixOf } from './sessions/mix.js';
import { isExact, sizerFor } from './sessions/sources.js';
import { type WorkloadStats, workloadStats } from './stats.js';
import type { Sizer } from './tokenizer/sizer.js';

const STATS_LIMIT = { requests: 30_000, work: 1_000_000 };
/** No common chat template adds more tokens to a later turn, however long its preamble is. */
const MAX_LATER_TOKENS = 12;

function templateTokens(plan: Plan, sizer: Sizer | null): WorkloadSpec['templateTokens'] {
  const template = sendsChat(plan) ? sizer?.profile.template : null;
  const first = Math.max(0, plan.server?.templateTokens ?? template?.first ?? 0);
  const later = template?.later ?? Math.min(first + 2, MAX_LATER_TOKENS);
  // A system message may replace the template's own, but only if the server has this template.
  const isSame = template && Math.abs(template.first - first) <= 1;
  return { first, later, system: isSame ? template.system : undefined };
}

function checkModelChoice({ workload, target }: Plan): void {
  if (workload.modelChoice.kind !== 'zipf') return;
  if (target.models.every((model) => model.weight === null)) return;
  throw userError('bad-value', {
    problem: '--model-choice zipf sets the shares itself, but --model has weights too.',
    fix: 'List the models from the most to the least popular, without weights.',
  });
}

/** Synthetic prompts share no prefix by default, so most runs can skip `workloadStats`. */
function mayShare(part: WorkloadEntry): boolean {
  const { dataset, prefix, systemTokens, pool, multiTurn } = part;
  const hasPrefix = prefix !== null || systemTokens !== undefined;
  return dataset !== null || hasPrefix || pool !== null || multiTurn;
}

function sharingNote({ input, repeats, expectedRequests }: WorkloadStats, share: number): string {
  const scope = input.length === expectedRequests ? 'Of' : 'In the first';
  return (
    `${scope} ${counted(input.length, 'request')}, ${formatShare(repeats / input.length)} repeat an earlier` +
    ` prompt, and a perfect prefix cache could serve ${formatShare(share)} of the input tokens.`
  );
}

/** Reports the entries whose prompts will repeat. Returns the request count before the first does. */
function reportReuse(
  plan: Plan,
  prepared: readonly PreparedEntry[],
  stats: WorkloadStats,
  notifier: Notifier,
): number | null {
  const weights = weightedParts(plan).map((part) => part.weight);
  const perConversation = stats.input.length / stats.turns.length;
  const limits = prepared.flatMap(({ part, source, distinct }, index) => {
    if (distinct === null || isRefreshed(plan, part, source)) return [];
    const inMix =
      (distinct.conversations * sumOf(weights) * perConversation) / (weights[index] as number);
    const after = prepared.length === 1 ? distinct.requests : Math.round(inMix);
    const subject = part.name === null ? 'The workload' : `Workload "${part.name}"`;
    const noun = part.multiTurn ? 'conversation' : 'prompt';
    const held = counted(distinct.conversations, `unique ${noun}`);
    if (stats.expectedRequests === null) {
      notifier.note(`${subject} has ${held}, reused after ${counted(after, 'request')}.`);
    } else if (stats.expectedRequests > after) {
      const about = stats.expectedRequests === plan.load.requests ? '' : 'about ';
      const run = `${about}${formatNumber(stats.expectedRequests)} requests`;
      const message = `${subject} has ${held}, reused over the run's ${run}. A prefix cache will serve the repeats.`;
      notifier.warn({ code: 'prompts-reused', message });
    }
    return [after];
  });
  return limits.length === 0 ? null : Math.min(...limits);
}

function predict(
  plan: Plan,
  prepared: readonly PreparedEntry[],
  notifier: Notifier,
): Partial<WorkloadSpec> {
  if (!plan.workload.parts.some(mayShare)) return { predictedCachedShare: 0, reusedAfter: null };

  const sources = prepared.map(({ source }) => source);
  const stats = workloadStats(plan, mixOf(plan, sources), STATS_LIMIT);
  // Encoders attend in both directions, and so cannot reuse a prefix.
  const isEncoder = taskOf(plan.target) !== undefined;
  // Only the server knows how many of the input tokens are media.
  const predictedCachedShare =
    isEncoder || sendsMedia(plan) ? null : stats.cachedTokens / sumOf(stats.input);
  if (predictedCachedShare !== null) notifier.note(sharingNote(stats, predictedCachedShare));
  return {
    inputTokens: Math.round(meanOf(stats.input)),
    outputTokens: Math.round(meanOf(stats.output)),
    predictedCachedShare,
    ...(stats.hasTools && { hasTools: true }),
    ...(plan.workload.multiTurn && {
      sharedTokensPerSession: (stats.cachedTokens - stats.historyTokens) / stats.turns.length,
    }),
    reusedAfter: reportReuse(plan, prepared, stats, notifier),
  };
}

function noteRamp(plan: Plan, notifier: Notifier): void {
  const ramp = sessionRampOf(plan);
  if (ramp === null) return;
  notifier.note(
    `The first sessions start ${formatMs(ramp.gapUs / 1000)} apart, so that their long contexts do not queue in the network.`,
  );
}

function withWorkload(plan: Plan, changes: Partial<WorkloadSpec>): Plan {
  return { ...plan, workload: { ...plan.workload, ...changes } };
}

/**
 * Sizes, counts and fits the workload before the run. The result depends on the plan's seed and
 * load, so a plan must be prepared again if either changes. With `backend`, a dataset's media that
 * it cannot send is left out, and named in a finding.
 */
export async function prepareWorkload(
  given: Plan,
  notifier: Notifier,
  signal?: AbortSignal,
  backend?: Backend,
): Promise<Plan> {
  checkModelChoice(given);
  const sizer = await sizerFor(given.workload);
  if (sizer !== null && !isExact(sizer)) {
    notifier.note(
      'This tokenizer merges tokens across words, so the lengths of synthetic prompts are approximate.',
    );
  }
  const sized = withWorkload(given, {
    tokenizerFile: sizer && { path: sizer.path, digest: sizer.digest },
    templateTokens: templateTokens(given, sizer),
  });

  const prepared: PreparedEntry[] = [];
  try {
    for (const part of sized.workload.parts) {
      const demand = maxDemandFor(sized, part);
      const context = { plan: sized, sizer, notifier, signal, backend };
      prepared.push(await prepareEntry(part, demand, context));
    }
    const plan = withWorkload(sized, { parts: prepared.map(({ part }) => part) });
    const predicted = predict(plan, prepared, notifier);
    // Only the server knows how many of the input tokens are media.
    const unknown = sendsMedia(plan) && { predictedCachedShare: null };
    const finished = withWorkload(plan, { ...predicted, ...unknown });
    noteRamp(finished, notifier);
    return finished;
  } finally {
    await Promise.all(prepared.map(({ source }) => source.close()));
  }
}
