import { keyedRandom, type Random } from '../../core/random.js';
import type { TextSegment } from '../sessions/script.js';
import { COMMON_WORDS } from './words.js';

/** ASCII words that are one token each, whichever words are adjacent. */
export interface Vocabulary {
  /** Each with its leading space. */
  readonly words: readonly string[];
  /** Words for the very start of a text, where a chat template may trim a space. */
  readonly openers: readonly string[];
}

export const PLAIN_VOCABULARY: Vocabulary = {
  words: COMMON_WORDS.map((word) => ` ${word}`),
  openers: COMMON_WORDS,
};

/** Generates the text of segments. Of two with the same key, the shorter is a prefix of the longer. */
export type TextWriter = (segments: readonly TextSegment[]) => string;

/** Like a `TextWriter`. The next call overwrites the bytes. */
export type ByteWriter = (segments: readonly TextSegment[]) => Buffer;

const BANK_WORDS = 8192;
const SLICE_WORDS = 256;
/** Words drawn individually at the start of a segment: enough to make every segment distinct. */
export const HEAD_WORDS = 12;

function pick<Item>(items: readonly Item[], random: Random): Item | undefined {
  return items[Math.floor(random() * items.length)];
}

/** A seeded sequence of words. A text is a unique head followed by slices of that sequence. */
class WordBank {
  private readonly text: Buffer;
  private readonly starts = new Uint32Array(BANK_WORDS + 1);
  private readonly longestWord: number;
  private scratch = Buffer.allocUnsafeSlow(0);
  private length = 0;

  constructor(
    private readonly vocabulary: Vocabulary,
    private readonly seed: number,
    private readonly tokensPerWord: number,
  ) {
    const { words, openers } = vocabulary;
    const random = keyedRandom(seed, 'bank');
    let text = '';
    for (let at = 1; at <= BANK_WORDS; at++) {
      text += pick(words, random);
      this.starts[at] = text.length;
    }
    this.text = Buffer.from(text, 'latin1');
    this.longestWord = [...words, ...openers].reduce((most, w) => Math.max(most, w.length), 0);
  }

  write(segments: readonly TextSegment[]): Buffer {
    this.length = 0;
    let tokens = 0;
    let written = 0;
    for (const segment of segments) {
      tokens += segment.tokens;
      const words = Math.max(1, Math.round(tokens / this.tokensPerWord)) - written;
      this.reserve(words);
      this.append(keyedRandom(this.seed, 'text', segment.key), words);
      written += words;
    }
    return this.scratch.subarray(0, this.length);
  }

  private reserve(words: number): void {
    const needed = this.length + words * this.longestWord;
    if (needed <= this.scratch.length) return;
    const larger = Buffer.allocUnsafeSlow(needed * 2);
    this.scratch.copy(larger, 0, 0, this.length);
    this.scratch = larger;
  }

  private append(random: Random, count: number): void {
    const { scratch, starts, vocabulary } = this;
    let end = this.length;
    for (let at = 0; at < Math.min(count, HEAD_WORDS); at++) {
      const word = pick(end === 0 ? vocabulary.openers : vocabulary.words, random) ?? '';
      for (let letter = 0; letter < word.length; letter++) scratch[end++] = word.charCodeAt(letter);
    }
    for (let left = count - HEAD_WORDS; left > 0; left -= SLICE_WORDS) {
      const first = Math.floor(random() * (BANK_WORDS - SLICE_WORDS));
      const last = first + Math.min(left, SLICE_WORDS);
      end += this.text.copy(scratch, end, starts[first], starts[last]);
    }
    this.length = end;
  }
}

/** `tokensPerWord` is 1 with a tokenizer's own vocabulary, else the ratio measured on the server. */
export function bankWriter(vocabulary: Vocabulary, seed: number, tokensPerWord = 1): ByteWriter {
  const bank = new WordBank(vocabulary, seed, tokensPerWord);
  return (segments) => bank.write(segments);
}

/** Text that comes from bytes is one flat string, which serialises fastest. */
export function asText(write: ByteWriter): TextWriter {
  return (segments) => write(segments).toString('latin1');
}
