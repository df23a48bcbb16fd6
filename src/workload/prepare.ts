import { userError } from '../core/errors.js';
import type { Notifier } from '../core/finding.js';
import type { Plan } from '../core/plan.js';
import type { WorkloadEntry, WorkloadSpec } from '../core/workload.js';
import { counted, formatNumber, formatShare } from '../io/text.js';
import { greatestDemand, shareOf } from './demand.js';
import { type PreparedEntry, prepareEntry } from './prepare-entry.js';
import { mixOf } from './sessions/mix.js';
import { isExact, sizerFor } from './sizing.js';
import { sum, type WorkloadStats, workloadStats } from './stats.js';
import type { Sizer } from './tokenizer/sizer.js';

const CENSUS_LIMIT = { requests: 30_000, work: 1_000_000 };
const CHAT_BACKENDS = ['openai-chat', 'openai-responses', 'anthropic', 'ollama'];
/** No usual template spends more on one exchange, however long its opening is. */
const MOST_LATER_TOKENS = 12;

function templateTokens(plan: Plan, sizer: Sizer | null): WorkloadSpec['templateTokens'] {
  const template = CHAT_BACKENDS.includes(plan.target.backend) ? sizer?.profile.template : null;
  const first = Math.max(0, plan.server?.templateTokens ?? template?.first ?? 0);
  return { first, later: template?.later ?? Math.min(first + 2, MOST_LATER_TOKENS) };
}

function checkModelChoice({ workload, target }: Plan): void {
  if (workload.modelChoice.kind !== 'zipf') return;
  if (target.models.every((model) => model.weight === null)) return;
  throw userError('bad-value', {
    problem: '--model-choice zipf sets the shares itself, but --model has weights too.',
    fix: 'List the models from the most to the least popular, without weights.',
  });
}

/** Made-up prompts share nothing unless asked, which spares the usual run a census. */
function mayShare({ dataset, prefix, pool, multiTurn }: WorkloadEntry): boolean {
  return dataset !== null || prefix !== null || pool !== null || multiTurn;
}

function describeSharing(census: WorkloadStats, share: number, notifier: Notifier): void {
  const requests = census.input.length;
  const isWhole = requests === census.expectedRequests;
  const scope = `${isWhole ? 'Of' : 'In the first'} ${counted(requests, 'request')}`;
  notifier.note(
    `${scope}, ${formatShare(census.repeats / requests)} repeat an earlier prompt, and a perfect` +
      ` prefix cache could serve ${formatShare(share)} of the input tokens.`,
  );
}

/** Says which parts will come round again, and returns the requests before the first does. */
function reportReuse(
  plan: Plan,
  surveyed: readonly PreparedEntry[],
  census: WorkloadStats,
  notifier: Notifier,
): number | null {
  const weight = sum(surveyed.map(({ part }) => part.weight));
  const perConversation = census.input.length / census.turns.length;
  const limits = surveyed.flatMap(({ part, distinct }) => {
    if (distinct === null) return [];
    const inMix = (distinct.conversations * weight * perConversation) / part.weight;
    const after = surveyed.length === 1 ? distinct.requests : Math.round(inMix);
    const subject = part.name === null ? 'The workload' : `Workload "${part.name}"`;
    const held = counted(
      distinct.conversations,
      `unique ${part.multiTurn ? 'conversation' : 'prompt'}`,
    );
    if (census.expectedRequests === null) {
      notifier.note(`${subject} has ${held}, reused after ${counted(after, 'request')}.`);
    } else if (census.expectedRequests > after) {
      const about = census.expectedRequests === plan.load.requests ? '' : 'about ';
      const run = `${about}${formatNumber(census.expectedRequests)} requests`;
      const message = `${subject} has ${held}, reused over the run's ${run}. A prefix cache will serve the repeats.`;
      notifier.warn({ code: 'prompts-reused', message });
    }
    return [after];
  });
  return limits.length === 0 ? null : Math.min(...limits);
}

function predict(
  plan: Plan,
  surveyed: readonly PreparedEntry[],
  notifier: Notifier,
): Partial<WorkloadSpec> {
  if (!plan.workload.parts.some(mayShare)) return { predictedCachedShare: 0, reusedAfter: null };

  const sources = surveyed.map(({ source }) => source);
  const census = workloadStats(plan, mixOf(plan, sources), CENSUS_LIMIT);
  const predictedCachedShare = census.cachedTokens / sum(census.input);
  describeSharing(census, predictedCachedShare, notifier);
  return {
    inputTokens: Math.round(sum(census.input) / census.input.length),
    outputTokens: Math.round(sum(census.output) / census.output.length),
    predictedCachedShare,
    reusedAfter: reportReuse(plan, surveyed, census, notifier),
  };
}

function withWorkload(plan: Plan, changes: Partial<WorkloadSpec>): Plan {
  return { ...plan, workload: { ...plan.workload, ...changes } };
}

/**
 * Sizes, counts and fits the workload, once, before the run. What it chooses depends on the plan's
 * seed and load, so that a plan in which either changes must be surveyed again.
 */
export async function prepareWorkload(
  given: Plan,
  notifier: Notifier,
  signal?: AbortSignal,
): Promise<Plan> {
  checkModelChoice(given);
  const sizer = await sizerFor(given.workload);
  if (sizer !== null && !isExact(sizer)) {
    notifier.note(
      'This tokenizer joins tokens across words, so made-up prompts are only near their length.',
    );
  }
  const sized = withWorkload(given, {
    tokenizerFile: sizer && { path: sizer.path, digest: sizer.digest },
    templateTokens: templateTokens(given, sizer),
  });

  const surveyed: PreparedEntry[] = [];
  try {
    const weight = sum(sized.workload.parts.map((part) => part.weight));
    for (const part of sized.workload.parts) {
      const demand = shareOf(greatestDemand(sized.load), part.weight / weight);
      surveyed.push(await prepareEntry(part, demand, { plan: sized, sizer, notifier, signal }));
    }
    const plan = withWorkload(sized, { parts: surveyed.map(({ part }) => part) });
    return withWorkload(plan, predict(plan, surveyed, notifier));
  } finally {
    await Promise.all(surveyed.map(({ source }) => source.close()));
  }
}
