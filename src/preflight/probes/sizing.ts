/** Learns how the server counts, from two prompts whose difference is all text. */
import type { Finding } from '../../core/finding.js';
import type { Plan } from '../../core/plan.js';
import type { ServerFacts } from '../../core/server-facts.js';
import { formatNumber } from '../../io/text.js';
import { probeCounter, TELLING_TEXT } from './probe-counter.js';
import { freshWords } from './probe-turn.js';

const LEAST_WORDS = 36;
const MOST_WORDS = 132;
const PLAUSIBLE_TOKENS_PER_WORD = { least: 0.5, most: 8 };

export interface CountedPrompt {
  readonly prompt: string;
  /** The server's count. */
  readonly tokens: number;
}

export interface PromptSizing extends Pick<ServerFacts, 'templateTokens' | 'tokensPerWord'> {
  readonly finding: Finding | null;
}

const UNKNOWN_SIZING: PromptSizing = { templateTokens: null, tokensPerWord: null, finding: null };

/** The longer of the two prompts. It is no longer than it has to be, as a CPU may be reading it. */
export function sizingPrompt(plan: Plan): string {
  const { tokenizer, inputTokens } = plan.workload;
  if (tokenizer !== null) return freshWords(plan, 'sizing', 8) + TELLING_TEXT;
  return freshWords(plan, 'sizing', Math.max(LEAST_WORDS, Math.min(inputTokens, MOST_WORDS)));
}

function sizeByWords(short: CountedPrompt, long: CountedPrompt): PromptSizing {
  const words = ({ prompt }: CountedPrompt): number => prompt.trim().split(/\s+/).length;
  const tokensPerWord = (long.tokens - short.tokens) / (words(long) - words(short));
  const { least, most } = PLAUSIBLE_TOKENS_PER_WORD;
  if (!(tokensPerWord >= least && tokensPerWord <= most)) return UNKNOWN_SIZING;

  const templateTokens = Math.max(0, Math.round(short.tokens - words(short) * tokensPerWord));
  return { templateTokens, tokensPerWord, finding: null };
}

function sizeByTokenizer(
  short: CountedPrompt,
  long: CountedPrompt,
  count: (text: string) => number,
): PromptSizing {
  const ours = count(long.prompt) - count(short.prompt);
  const theirs = long.tokens - short.tokens;
  // One token can be gained or lost where the text meets the chat template.
  if (Math.abs(ours - theirs) <= 1) {
    return { ...UNKNOWN_SIZING, templateTokens: Math.max(0, short.tokens - count(short.prompt)) };
  }

  const message =
    `--tokenizer does not count as the server does: text that adds ${formatNumber(ours)} tokens ` +
    `by the tokenizer adds ${formatNumber(theirs)} at the server. Results use the server's counts, ` +
    "but prompts may miss the length that was asked for. Give the served model's tokenizer.";
  return { ...UNKNOWN_SIZING, finding: { code: 'tokenizer-mismatch', message } };
}

export async function measureSizing(
  plan: Plan,
  short: CountedPrompt | null,
  long: CountedPrompt | null,
): Promise<PromptSizing> {
  if (short === null || long === null) return UNKNOWN_SIZING;
  if (plan.workload.tokenizer === null) return sizeByWords(short, long);

  return sizeByTokenizer(short, long, await probeCounter(plan.workload.tokenizer));
}
