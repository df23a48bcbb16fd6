/** Fits conversations to the context limit, as `--too-long` specifies. */

import { generatesText } from '../core/batch.js';
import type { Plan } from '../core/plan.js';
import { TOOLS_ROLE } from '../core/tools.js';
import type { Message } from '../core/turn.js';
import type { WorkloadEntry, WorkloadSpec } from '../core/workload.js';
import { queryRoom } from './batches.js';
import {
  type ConversationScript,
  eachSent,
  isSystem,
  MARKER_TOKENS,
  parentOf,
  pathOf,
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
  /** What it adds for a system message, if that differs from any other. */
  readonly system?: number;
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

const CHAT_BACKENDS = ['openai-chat', 'openai-responses', 'anthropic', 'ollama'];

/** Whether the server puts each request through a chat template. */
export function sendsChat({ target }: Plan): boolean {
  return CHAT_BACKENDS.includes(target.backend);
}

/** How tools reach the model: as plain text, or through the template, with or without `strict`. */
export type ToolForm = 'text' | 'template' | 'template-with-strict';

/** Every tool on Responses has `strict`. vLLM gives it to the template, and llama.cpp drops it. */
export function toolForm(plan: Plan): ToolForm {
  if (!sendsChat(plan)) return 'text';
  const hasStrict = plan.target.backend === 'openai-responses' && plan.server?.kind !== 'llama.cpp';
  return hasStrict ? 'template-with-strict' : 'template';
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
    system: plan.workload.templateTokens?.system,
  };
}

export function hasLimit({ limit, inputLimit }: ContextBudget): boolean {
  return Number.isFinite(Math.min(limit, inputLimit));
}

/** The most context that a turn may take, by both limits. */
function limitFor(step: ScriptTurn, budget: ContextBudget): number {
  return Math.min(budget.limit, budget.inputLimit + step.outputTokens);
}

/** What decides a prompt's length. */
interface PromptSize {
  readonly tokens: number;
  readonly messages: number;
  readonly hasSystem: boolean;
}

const EMPTY_PROMPT: PromptSize = { tokens: 0, messages: 0, hasSystem: false };

/** Tool definitions are no message, and their length already includes the template's markup. */
function withMessage(prompt: PromptSize, role: string, tokens: number): PromptSize {
  return {
    tokens: prompt.tokens + tokens,
    messages: prompt.messages + Number(role !== TOOLS_ROLE),
    hasSystem: prompt.hasSystem || role === 'system',
  };
}

function inputOf({ tokens, messages, hasSystem }: PromptSize, budget: ContextBudget): number {
  const perMessage = budget.later / 2;
  const system = hasSystem ? (budget.system ?? perMessage) : 0;
  const others = messages - 1 - Number(hasSystem);
  return tokens + budget.first + Math.ceil(system + others * perMessage);
}

/** The tokens that the chat template adds to these messages. */
export function templateTokensOf(messages: readonly Message[], budget: ContextBudget): number {
  const size = messages.reduce((prompt, { role }) => withMessage(prompt, role, 0), EMPTY_PROMPT);
  return inputOf(size, budget);
}

function contextOf(script: ConversationScript, step: ScriptTurn, budget: ContextBudget): number {
  let prompt = EMPTY_PROMPT;
  eachSent(script, step, ({ role }, kept) => {
    prompt = withMessage(prompt, role, kept);
  });
  return inputOf(prompt, budget) + step.outputTokens;
}

/** The context length of each original turn, in linear time. */
function originalContexts(
  { messages, steps }: ConversationScript,
  budget: ContextBudget,
): number[] {
  const prompts: PromptSize[] = [];
  for (const [place, message] of messages.entries()) {
    const before = prompts[parentOf(message, place) ?? -1] ?? EMPTY_PROMPT;
    prompts.push(withMessage(before, message.role, message.tokens));
  }
  return steps.map(
    ({ upTo, outputTokens }) => inputOf(prompts[upTo - 1] ?? EMPTY_PROMPT, budget) + outputTokens,
  );
}

/**
 * Where a prompt's history may start instead, oldest first: at a user's message or, in an agent's last
 * tool loop, at a later call. Only its own messages count, since a graph's agents are interleaved.
 */
function laterStarts(
  script: ConversationScript,
  step: ScriptTurn,
): Pick<ScriptTurn, 'from' | 'question'>[] {
  const { messages } = script;
  const path = pathOf(script, step);
  const question = path.findLast((place) => messages[place]?.role === 'user');
  return path.flatMap((from, at) => {
    const [before, role] = [messages[path[at - 1] ?? -1], messages[from]?.role];
    if (from <= step.from || before === undefined || isSystem(before)) return [];
    if (role === 'user') return [{ from }];

    const isInLastLoop = step.after !== undefined && question !== undefined && from > question;
    return isInLastLoop && role === 'assistant' && before.role === 'tool'
      ? [{ from, question }]
      : [];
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
  for (const start of laterStarts(script, step)) {
    if (excess <= 0) break;
    cut = { ...step, ...start };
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
