/** Fits conversations to the context limit, as `--too-long` specifies. */

import { generatesText } from '../core/batch.js';
import type { Plan } from '../core/plan.js';
import type { WorkloadEntry, WorkloadSpec } from '../core/workload.js';
import { queryRoom } from './batches.js';
import {
  type ConversationScript,
  eachSent,
  isSystem,
  MARKER_TOKENS,
  parentOf,
  type ScriptTurn,
} from './sessions/script.js';

export interface ContextBudget {
  /** The most tokens in a request, and in its input alone. Infinite if unknown. */
  readonly limit: number;
  readonly inputLimit: number;
  readonly tooLong: WorkloadEntry['tooLong'];
  /** Tokens that the chat template adds to the first turn, and to each later one. */
  readonly first: number;
  readonly later: number;
}

export interface Fitted {
  /** Has no steps if the first turn was dropped. */
  readonly script: ConversationScript;
  /** How many of the original turns do not fit. */
  readonly tooLong: number;
  /** The most context that any of those turns needs. */
  readonly longest: number;
  /** The longest input that is over the input limit, else 0. */
  readonly longestInput: number;
}

export function hasVariedLengths({ multiTurn, parts }: WorkloadSpec): boolean {
  const isFixed = ({ input, output, batch }: WorkloadEntry): boolean =>
    input?.kind === 'fixed' &&
    output?.kind === 'fixed' &&
    (batch?.size?.kind ?? 'fixed') === 'fixed';
  return multiTurn || parts.length > 1 || !parts.every(isFixed);
}

/** `--context-limit` replaces both of the server's limits, since either may be listed wrongly. */
export function contextBudget(plan: Plan, part: WorkloadEntry): ContextBudget {
  const server = part.contextLimit === null ? plan.server : null;
  const limit = part.contextLimit ?? server?.contextLimit ?? Number.POSITIVE_INFINITY;
  const inputLimit = server?.inputLimit ?? Number.POSITIVE_INFINITY;
  const hasOutput = generatesText(plan.target);
  const mayBeMarked = part.dataset !== null && plan.load.sessions !== undefined;
  return {
    limit: hasOutput ? limit : Number.POSITIVE_INFINITY,
    inputLimit: hasOutput ? inputLimit : Math.min(limit, inputLimit),
    tooLong: part.tooLong,
    first:
      (plan.workload.templateTokens?.first ?? 0) +
      (mayBeMarked ? MARKER_TOKENS : 0) +
      queryRoom(part),
    later: plan.workload.templateTokens?.later ?? 0,
  };
}

export function hasLimit({ limit, inputLimit }: ContextBudget): boolean {
  return Number.isFinite(Math.min(limit, inputLimit));
}

/** The most context that a turn may take, by both limits. */
function limitFor(step: ScriptTurn, budget: ContextBudget): number {
  return Math.min(budget.limit, budget.inputLimit + step.outputTokens);
}

function templateOf(messages: number, budget: ContextBudget): number {
  return budget.first + Math.ceil(((messages - 1) * budget.later) / 2);
}

function contextOf(script: ConversationScript, step: ScriptTurn, budget: ContextBudget): number {
  let tokens = step.outputTokens;
  let messages = 0;
  eachSent(script, step, (_, kept) => {
    tokens += kept;
    messages++;
  });
  return tokens + templateOf(messages, budget);
}

/** The context length of each original turn, in linear time. */
function originalContexts(
  { messages, steps }: ConversationScript,
  budget: ContextBudget,
): number[] {
  const empty = { tokens: 0, count: 0 };
  const prompts: (typeof empty)[] = [];
  for (const [place, message] of messages.entries()) {
    const before = prompts[parentOf(message, place) ?? -1] ?? empty;
    prompts.push({ tokens: before.tokens + message.tokens, count: before.count + 1 });
  }
  return steps.map(({ upTo, outputTokens }) => {
    const { tokens, count } = prompts[upTo - 1] ?? empty;
    return tokens + outputTokens + templateOf(count, budget);
  });
}

/** Drops the oldest exchanges, as a chat application does, then truncates the newest message. */
function cutStep(
  script: ConversationScript,
  step: ScriptTurn,
  budget: ContextBudget,
): ScriptTurn | null {
  const limit = limitFor(step, budget);
  const { messages } = script;
  let cut = step;
  let excess = contextOf(script, cut, budget) - limit;
  for (let from = step.from + 1; from < step.upTo && excess > 0; from++) {
    const before = messages[from - 1];
    if (messages[from]?.role !== 'user' || before === undefined || isSystem(before)) continue;
    cut = { ...step, from };
    excess = contextOf(script, cut, budget) - limit;
  }
  if (excess <= 0) return cut;
  const cutTo = (messages[step.upTo - 1]?.tokens ?? 0) - excess;
  return cutTo > 0 ? { ...cut, cutTo } : null;
}

/** The limit applies to each document of a batch, with the query if there is one. */
function fitBatch(script: ConversationScript, budget: ContextBudget): Fitted {
  const lengthsOf = (role: string): number[] =>
    script.messages.filter((message) => message.role === role).map(({ tokens }) => tokens);
  const added = budget.first + (lengthsOf('query')[0] ?? 0);
  const longest = added + Math.max(...lengthsOf('document'));
  if (longest <= budget.inputLimit) return { script, tooLong: 0, longest: 0, longestInput: 0 };

  const counts = { tooLong: 1, longest, longestInput: longest };
  if (budget.tooLong === 'refuse' || budget.tooLong === 'send') return { script, ...counts };
  const cutTo = budget.inputLimit - added;
  const isKept = budget.tooLong === 'cut' && cutTo > 0;
  const steps = isKept ? script.steps.map((step) => ({ ...step, cutTo })) : [];
  return { script: { ...script, steps }, ...counts };
}

/** A turn that is dropped, or cannot be truncated enough, ends its conversation. */
export function fit(script: ConversationScript, budget: ContextBudget): Fitted {
  if (!hasLimit(budget)) return { script, tooLong: 0, longest: 0, longestInput: 0 };
  if (script.messages.at(-1)?.role === 'document') return fitBatch(script, budget);

  const needs = originalContexts(script, budget);
  const fitting = script.steps.map((step, turn) => (needs[turn] ?? 0) <= limitFor(step, budget));
  const over = needs.filter((_, turn) => !fitting[turn]);
  const inputs = script.steps.map((step, turn) => (needs[turn] ?? 0) - step.outputTokens);
  const counts = {
    tooLong: over.length,
    longest: Math.max(0, ...over),
    longestInput: Math.max(0, ...inputs.filter((tokens) => tokens > budget.inputLimit)),
  };
  if (over.length === 0 || budget.tooLong === 'refuse' || budget.tooLong === 'send') {
    return { script, ...counts };
  }

  const steps: ScriptTurn[] = [];
  for (const [turn, step] of script.steps.entries()) {
    const fits = fitting[turn];
    if (!fits && budget.tooLong === 'drop') break;
    // History that was dropped for an earlier turn of a chat stays dropped.
    const from = step.after === undefined ? (steps.at(-1)?.from ?? 0) : 0;
    const kept = fits ? step : cutStep(script, { ...step, from }, budget);
    if (kept === null) break;
    steps.push(kept);
  }
  return { script: { ...script, steps }, ...counts };
}

/** Totals of fitting over a run's conversations. */
export class FitCount {
  requests = 0;
  tooLong = 0;
  dropped = 0;
  longest = 0;
  longestInput = 0;

  add(written: ConversationScript, fitted: Fitted): void {
    this.requests += written.steps.length;
    this.tooLong += fitted.tooLong;
    this.dropped += written.steps.length - fitted.script.steps.length;
    this.longest = Math.max(this.longest, fitted.longest);
    this.longestInput = Math.max(this.longestInput, fitted.longestInput);
  }
}
