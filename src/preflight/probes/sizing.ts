/**
 * Measures the chat template's tokens and the tokens per word, from two prompts of different
 * lengths.
 */

import type { Finding } from '../../core/finding.js';
import { isTranscription } from '../../core/media.js';
import type { Plan } from '../../core/plan.js';
import type { ServerFacts } from '../../core/server-facts.js';
import { formatNumber } from '../../io/text.js';
import { sumOf } from '../../results/stats/statistics.js';
import { cacheName, readCached, writeCached } from '../../workload/cache-file.js';
import { COMMON_WORDS } from '../../workload/synthetic/words.js';
import { openSizer } from '../../workload/tokenizer/sizer.js';
import { uniquePrompt } from './probe-turn.js';

const MIN_WORDS = 36;
const MAX_WORDS = 132;
const PLAUSIBLE_TOKENS_PER_WORD = { least: 0.5, most: 8 };

export interface CountedPrompt {
  readonly prompt: string;
  /** The server's count. */
  readonly tokens: number;
}

export interface PromptSizing extends Pick<ServerFacts, 'templateTokens' | 'tokensPerWord'> {
  readonly finding: Finding | null;
}

type Counter = (prompt: string) => number;

const UNKNOWN_SIZING: PromptSizing = { templateTokens: null, tokensPerWord: null, finding: null };

/** Text that tells tokenizers apart. Most of them count common words alike. */
const RARE_TEXT =
  ' In 1987, 40213 ichthyologists re-catalogued Zürich’s naïve coelacanths: parse_header(0x7F3A, "überprüfung").';

/** Token counts for every piece of a probe's prompt. The lists are indexed like `COMMON_WORDS`. */
interface ProbeCounts {
  readonly opening: readonly number[];
  readonly following: readonly number[];
  /** The count of `RARE_TEXT`. The field names are stored in the cache file. */
  readonly telling: number;
}

async function probeCounts(reference: string): Promise<ProbeCounts> {
  const sizer = await openSizer(reference);
  const name = cacheName('probes', [sizer.digest, COMMON_WORDS, RARE_TEXT]);
  const known = readCached<ProbeCounts>(name)?.facts;
  if (known !== undefined) return known;

  const count = await sizer.counter();
  const added = (text: string): number => count(`a${text}`) - count('a');
  const counts = {
    opening: COMMON_WORDS.map((word) => count(word)),
    following: COMMON_WORDS.map((word) => added(` ${word}`)),
    telling: added(RARE_TEXT),
  };
  writeCached(name, counts);
  return counts;
}

/** Counts a probe's prompt from cached counts, since loading a tokenizer can take seconds. */
async function probeCounter(reference: string): Promise<Counter> {
  const { opening, following, telling } = await probeCounts(reference);
  return (prompt) => {
    const places = prompt
      .replace(RARE_TEXT, '')
      .split(' ')
      .map((word) => COMMON_WORDS.indexOf(word));
    const counts = places.map((place, at) => (at === 0 ? opening : following)[place] ?? 0);
    return sumOf(counts) + (prompt.endsWith(RARE_TEXT) ? telling : 0);
  };
}

/** The longer of the two prompts. It is kept short, because the model may be running on a CPU. */
export function sizingPrompt(plan: Plan): string {
  const { tokenizer, inputTokens } = plan.workload;
  if (tokenizer !== null) return uniquePrompt(plan, 'sizing', 8) + RARE_TEXT;
  return uniquePrompt(plan, 'sizing', Math.max(MIN_WORDS, Math.min(inputTokens, MAX_WORDS)));
}

function sizeByWords(short: CountedPrompt, long: CountedPrompt): PromptSizing {
  const words = ({ prompt }: CountedPrompt): number => prompt.trim().split(/\s+/).length;
  const tokensPerWord = (long.tokens - short.tokens) / (words(long) - words(short));
  const { least, most } = PLAUSIBLE_TOKENS_PER_WORD;
  if (!(tokensPerWord >= least && tokensPerWord <= most)) return UNKNOWN_SIZING;

  const templateTokens = Math.max(0, Math.round(short.tokens - words(short) * tokensPerWord));
  return { templateTokens, tokensPerWord, finding: null };
}

function sizeByTokenizer(short: CountedPrompt, long: CountedPrompt, count: Counter): PromptSizing {
  const localTokens = count(long.prompt) - count(short.prompt);
  const serverTokens = long.tokens - short.tokens;
  // One token can be gained or lost where the text meets the chat template.
  if (Math.abs(localTokens - serverTokens) <= 1) {
    return { ...UNKNOWN_SIZING, templateTokens: Math.max(0, short.tokens - count(short.prompt)) };
  }

  const message =
    `--tokenizer does not match the server's tokenizer: text that adds ${formatNumber(localTokens)} tokens ` +
    `by the tokenizer adds ${formatNumber(serverTokens)} at the server. Results use the server's counts, ` +
    "but prompts may miss the length that was asked for. Give the served model's tokenizer.";
  return { ...UNKNOWN_SIZING, finding: { code: 'tokenizer-mismatch', message } };
}

export async function measureSizing(
  plan: Plan,
  short: CountedPrompt | null,
  long: CountedPrompt | null,
): Promise<PromptSizing> {
  if (short === null || long === null || isTranscription(plan.target)) return UNKNOWN_SIZING;
  if (plan.workload.tokenizer === null) return sizeByWords(short, long);

  return sizeByTokenizer(short, long, await probeCounter(plan.workload.tokenizer));
}
