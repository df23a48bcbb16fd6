import type { TemplateTokens } from '../../core/workload.js';
import { readCached, writeCached } from '../cache-file.js';
import { asText, bankWriter, PLAIN_VOCABULARY, type Vocabulary } from '../synthetic/text-writer.js';
import { COMMON_WORDS } from '../synthetic/words.js';
import { readTokenizerFiles } from './files.js';
import { type MessageCounter, templateCounter } from './message-counter.js';
import { buildTokenizer, type TokenCounter, type Tokenizer } from './tokenizer.js';
import { wordCounter } from './word-counter.js';

/** What building prompts needs from a tokenizer. It is cached, so later runs skip loading it. */
interface TokenizerProfile {
  readonly vocabulary: Vocabulary;
  /** The real count per word of a synthetic text, where it is not exactly 1. */
  readonly tokensPerWord: number | null;
  /** Tokens that the chat template adds to the first turn and to each later one; null without one. */
  readonly template: TemplateTokens | null;
}

/** With fewer words, two prompts could start identically. */
const ENOUGH_WORDS = 24;
const MAX_WORDS = 1000;
const SAMPLE_LENGTHS = [1, 2, 5, 40, 40, 300, 1500];

/** Words from the tokenizer's vocabulary, for one that has few common English words. */
function listedWords(tokenizer: Tokenizer): string[] {
  const words = [...tokenizer.entries()].filter((entry) => /^[Ġ▁][A-Za-z]+$/.test(entry));
  return words.slice(0, MAX_WORDS).map((entry) => entry.slice(1));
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

  // A byte or character tokenizer has no words, so use letters that it never merges.
  const letters: string[] = [];
  for (const letter of 'abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ') {
    const staysApart = (other: string): boolean =>
      tokenizer.count(letter + other) === 2 && tokenizer.count(other + letter) === 2;
    if ([letter, ...letters].every(staysApart)) letters.push(letter);
  }
  yield { words: letters, openers: letters };
}

function sampleCounts(tokenizer: Tokenizer, vocabulary: Vocabulary): number[] {
  const write = asText(bankWriter(vocabulary, 0));
  return SAMPLE_LENGTHS.map((tokens, key) => tokenizer.count(write([{ key, tokens }])));
}

function measureTemplate(tokenizer: Tokenizer): TokenizerProfile['template'] {
  const content = 'one two';
  const user = { role: 'user', content };
  const one = tokenizer.countChat([user]);
  const three = tokenizer.countChat([user, { role: 'assistant', content }, user]);
  if (one === null || three === null) return null;
  const text = tokenizer.count(content);
  const instructed = tokenizer.countChat([{ role: 'system', content }, user]);
  return {
    first: Math.max(0, one - text),
    later: Math.max(0, three - one - 2 * text),
    system: instructed === null ? undefined : instructed - one - text,
  };
}

function measureProfile(tokenizer: Tokenizer): TokenizerProfile {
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

/** A tokenizer that is loaded only on a cache miss. Release it before the load starts. */
export interface Sizer {
  /** The path of the file that defines it. */
  readonly path: string;
  readonly digest: string;
  readonly profile: TokenizerProfile;
  /** A cache key for the tokenizer and its chat template together. */
  readonly identity: string;
  counter(): Promise<TokenCounter>;
  /** Counts a message with the markup that the chat template gives its tools, calls or result. */
  messageCounter(): Promise<MessageCounter>;
}

export async function openSizer(reference: string): Promise<Sizer> {
  const files = await readTokenizerFiles(reference);
  let loading: Promise<Tokenizer> | undefined;
  let counting: Promise<TokenCounter> | undefined;
  const load = (): Promise<Tokenizer> => (loading ??= buildTokenizer(files));

  let profile = readCached<TokenizerProfile>(files.identity)?.facts;
  if (profile === undefined) {
    profile = measureProfile(await load());
    writeCached(files.identity, profile);
  }

  const counter = (): Promise<TokenCounter> => (counting ??= load().then(wordCounter));
  const messageCounter = async (): Promise<MessageCounter> =>
    templateCounter((await load()).renderChat, await counter());
  const { path, digest, identity } = files;
  return { path, digest, identity, profile, counter, messageCounter };
}
