/** All that building prompts needs of a tokenizer: small enough to cache, so that it need not load. */
import { bankWriter, PLAIN_VOCABULARY, type Vocabulary } from '../synthetic/text-writer.js';
import { COMMON_WORDS } from '../synthetic/words.js';
import type { Tokenizer } from './tokenizer.js';

export interface Profile {
  readonly vocabulary: Vocabulary;
  /** The real count per word of a made-up text, where it is not exactly 1. */
  readonly tokensPerWord: number | null;
  /** What the chat template adds to a first turn and to each later one; null without one. */
  readonly template: { readonly first: number; readonly later: number } | null;
}

/** With fewer, the heads of two prompts could come out alike. */
const ENOUGH_WORDS = 24;
const MOST_WORDS = 1000;
const SAMPLE_LENGTHS = [1, 2, 5, 40, 40, 300, 1500];

/** Words that the tokenizer itself lists, for one that knows few common English ones. */
function listedWords(tokenizer: Tokenizer): string[] {
  const words = [...tokenizer.entries()].filter((entry) => /^[Ġ▁][A-Za-z]+$/.test(entry));
  return words.slice(0, MOST_WORDS).map((entry) => entry.slice(1));
}

function oneTokenWords(tokenizer: Tokenizer, candidates: readonly string[]): Vocabulary {
  const before = tokenizer.count('a');
  const bare = candidates.filter((word) => tokenizer.count(`a ${word}`) === before + 1);
  const words = bare.map((word) => ` ${word}`);
  const openers = bare.filter((word) => tokenizer.count(word) === 1);
  return { words, openers: openers.length > 0 ? openers : words };
}

function* candidateVocabularies(tokenizer: Tokenizer): Generator<Vocabulary> {
  yield oneTokenWords(tokenizer, COMMON_WORDS);
  yield oneTokenWords(tokenizer, [...new Set([...COMMON_WORDS, ...listedWords(tokenizer)])]);

  // A tokenizer of bytes or characters has no words, but letters that it never joins.
  const letters: string[] = [];
  for (const letter of 'abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ') {
    const staysApart = (other: string): boolean =>
      tokenizer.count(letter + other) === 2 && tokenizer.count(other + letter) === 2;
    if ([letter, ...letters].every(staysApart)) letters.push(letter);
  }
  yield { words: letters, openers: letters };
}

function sampleCounts(tokenizer: Tokenizer, vocabulary: Vocabulary): number[] {
  const write = bankWriter(vocabulary, 0);
  return SAMPLE_LENGTHS.map((tokens, key) => tokenizer.count(write([{ key, tokens }])));
}

function measureTemplate(tokenizer: Tokenizer): Profile['template'] {
  const content = 'one two';
  const user = { role: 'user', content };
  const one = tokenizer.countChat([user]);
  const three = tokenizer.countChat([user, { role: 'assistant', content }, user]);
  if (one === null || three === null) return null;
  const text = tokenizer.count(content);
  return { first: Math.max(0, one - text), later: Math.max(0, three - one - 2 * text) };
}

export function measureProfile(tokenizer: Tokenizer): Profile {
  const template = measureTemplate(tokenizer);
  for (const vocabulary of candidateVocabularies(tokenizer)) {
    if (vocabulary.words.length < ENOUGH_WORDS) continue;
    const counts = sampleCounts(tokenizer, vocabulary);
    const isExact = counts.every((count, sample) => count === SAMPLE_LENGTHS[sample]);
    if (isExact) return { vocabulary, tokensPerWord: null, template };
  }
  const longest = sampleCounts(tokenizer, PLAIN_VOCABULARY).at(-1) ?? 1;
  const tokensPerWord = longest / (SAMPLE_LENGTHS.at(-1) ?? 1);
  return { vocabulary: PLAIN_VOCABULARY, tokensPerWord, template };
}
