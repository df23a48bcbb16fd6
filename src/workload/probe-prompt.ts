import { keyedRandom } from '../core/random.js';
import { COMMON_WORDS } from './synthetic/words.js';

/** Text of the kind that prompts are made of without a tokenizer, to learn how a server counts it. */
export function probePrompt(words: number, seed: number): string {
  const random = keyedRandom(seed, 'probe');
  const draw = (): string | undefined => COMMON_WORDS[Math.floor(random() * COMMON_WORDS.length)];
  return Array.from({ length: words }, draw).join(' ');
}
