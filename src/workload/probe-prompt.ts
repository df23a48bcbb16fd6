import { keyedRandom } from '../core/random.js';
import { COMMON_WORDS } from './synthetic/words.js';

/** Synthetic text as generated without a tokenizer, to measure the server's tokens per word. */
export function probePrompt(words: number, seed: number): string {
  const random = keyedRandom(seed, 'probe');
  const draw = (): string | undefined => COMMON_WORDS[Math.floor(random() * COMMON_WORDS.length)];
  return Array.from({ length: words }, draw).join(' ');
}
