/**
 * Counts long texts many times faster than the tokenizer, by caching each word's count. That is
 * exact for a tokenizer that never merges across the single space between two words.
 */

import type { TokenCounter, Tokenizer } from './tokenizer.js';

const SPACE = 0x20;
const SLOTS = 1 << 21;
/** Two halves of a hash, and the count. */
const SLOT_SIZE = 3;

const TEST_TEXTS = [
  'Of the many ways in which a test can go on, this is one of the best that we have, so to say.',
  "It's 12345 o'clock -- isn't it?  Two spaces,\n\n    an indent ( and ) a tab\t here . , ; ! 1 2 3",
  ' def f(x):\n\treturn x ** 2  # naïve café 日本語 の テキスト 🙂 🙂 Привет мир \r\n end ',
];

function isBlank(code: number): boolean {
  return code <= SPACE || (code >= 0x85 && /[\s\u0085]/.test(String.fromCharCode(code)));
}

function cachingCounter(countFirst: TokenCounter, countNext: TokenCounter): TokenCounter {
  const table = new Int32Array(SLOTS * SLOT_SIZE);

  const countWord = (text: string, from: number, to: number, low: number, high: number): number => {
    if (from === 0) return countFirst(text.slice(0, to));
    const slot = ((low ^ (low >>> 15)) & (SLOTS - 1)) * SLOT_SIZE;
    if (table[slot] !== low || table[slot + 1] !== high) {
      table[slot] = low;
      table[slot + 1] = high;
      table[slot + 2] = countNext(text.slice(from, to));
    }
    return table[slot + 2] ?? 0;
  };

  return (text) => {
    let total = 0;
    let start = 0;
    let low = 1;
    let high = 1;
    for (let at = 0; at < text.length; at++) {
      const code = text.charCodeAt(at);
      const isInside = code === SPACE && at > 0 && at + 1 < text.length;
      if (isInside && !isBlank(text.charCodeAt(at - 1)) && !isBlank(text.charCodeAt(at + 1))) {
        total += countWord(text, start, at, low, high);
        start = at;
        low = 1;
        high = 1;
      }
      low = Math.imul(low ^ code, 0x01000193);
      high = Math.imul(high + code, 0x5bd1e995) ^ (high >>> 13);
    }
    return total + countWord(text, start, text.length, low, high);
  };
}

/** The fastest counter that agrees with this tokenizer on the test texts. */
export function wordCounter(tokenizer: Tokenizer): TokenCounter {
  const { count } = tokenizer;
  const before = count('a');
  for (const countWord of [tokenizer.quickCounter(), count]) {
    // Some tokenizers prepend a space to every text, so a word must be counted after another.
    const countAfterWord: TokenCounter = (word) => countWord(`a${word}`) - before;
    for (const countNext of [countWord, countAfterWord]) {
      const counter = cachingCounter(countWord, countNext);
      if (TEST_TEXTS.every((text) => counter(text) === count(text))) return counter;
    }
  }
  return count;
}
