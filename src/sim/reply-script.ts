/** Replies other than the usual words: the answer to a question about a code, and wrong answers. */
import type { Fault } from './faults.js';
import type { PromptMessage } from './prompt.js';

const QUESTION = /number is (\d+)\.\s+Question:/;
const LONGEST_QUESTION = 200;
const LOOP = ['and', 'so', 'on', 'again'];

export interface ReplyScript {
  /** Where it ends by itself, if it does. */
  readonly length?: number;
  word(position: number): string;
}

/** The code that a prompt states and then asks for, or null. */
export function askedCode(input: string | readonly PromptMessage[]): string | null {
  const text = typeof input === 'string' ? input : (input.at(-1)?.text ?? '');
  return text.length > LONGEST_QUESTION ? null : (QUESTION.exec(text)?.[1] ?? null);
}

function answerWith(code: string): ReplyScript {
  const words = ['It', 'is', code];
  return { length: words.length, word: (position) => words[position] as string };
}

/** Null for the usual words. `earlierCode` is that of the latest other question. */
export function scriptFor(
  fault: Fault | undefined,
  code: string | null,
  earlierCode: string | null,
): ReplyScript | null {
  if (fault === 'garbage') return { word: () => '!!!!' };
  if (fault === 'loop') return { word: (position) => LOOP[position % LOOP.length] as string };
  const answered = fault === 'swapped' ? earlierCode : code;
  return answered === null ? null : answerWith(answered);
}
