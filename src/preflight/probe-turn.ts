import { loadBackend } from '../backends/load.js';
import { isJsonObject, type JsonObject } from '../core/json.js';
import type { Plan, Secrets, Target } from '../core/plan.js';
import { deriveSeed } from '../core/random.js';
import type { Turn } from '../core/turn.js';
import { probePrompt } from '../workload/probe-prompt.js';

const MOST_FIELDS = /^(max_(completion_|new_|output_)?tokens|num_predict|n_predict)$/;
const LEAST_FIELDS = /^min_(new_)?tokens$/;
/** OpenAI refuses a lower limit on its Responses route. */
const LEAST_RESPONSES_TOKENS = 16;

function findNumber(fields: JsonObject, names: RegExp): number | null {
  for (const [name, value] of Object.entries(fields)) {
    if (typeof value === 'number' && names.test(name)) return value;
    const inner = isJsonObject(value) ? findNumber(value, names) : null;
    if (inner !== null) return inner;
  }
  return null;
}

/** The output limit in `--extra-body`, which wins over that of any probe; else null. */
export function userOutputLimit(target: Target): number | null {
  return findNumber(target.extraBody, MOST_FIELDS);
}

/** The output limit that a probe gets when it wants this one. */
export function probeLimit(target: Target, wanted: number): number {
  const least = target.backend === 'openai-responses' ? LEAST_RESPONSES_TOKENS : 1;
  const userLeast = findNumber(target.extraBody, LEAST_FIELDS) ?? 0;
  const userLimit = userOutputLimit(target);
  // A limit below 1 means "none" to the servers that take it.
  if (userLimit !== null) return userLimit >= 1 ? userLimit : Number.MAX_SAFE_INTEGER;
  return Math.max(wanted, least, userLeast);
}

/** Common words that no request of the run, and no probe with another purpose, starts with. */
export function freshWords(plan: Plan, purpose: string, words: number): string {
  return probePrompt(words, deriveSeed(plan.seed, `preflight ${purpose}`));
}

export function probeTurn(model: string, prompt: string, outputTokens: number): Turn {
  const messages = [{ role: 'user', content: prompt }];
  return { conversation: 0, turn: 0, model, messages, prompt, inputTokens: null, outputTokens };
}

/** What a target puts on the wire for a turn. Two that differ in nothing give the same text. */
export async function wireText(target: Target, secrets: Secrets, turn: Turn): Promise<string> {
  const backend = await loadBackend(target, secrets);
  try {
    const { body = '', ...head } = backend.encode(turn);
    return JSON.stringify(head) + Buffer.from(body).toString();
  } catch {
    // A user's module may throw here. The probe that follows reports it.
    return '';
  }
}

/** Whether requests name a model at all. */
export async function sendsModel(target: Target, secrets: Secrets): Promise<boolean> {
  const text = (model: string) => wireText(target, secrets, probeTurn(model, 'a', 1));
  return (await text('one')) !== (await text('other'));
}
