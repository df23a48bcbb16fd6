import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { COMMON_WORDS } from '../../src/workload/synthetic/words.js';

const CHAT_TEMPLATE =
  "{{ bos_token }}{% for message in messages %}{{ '<|start|>' + message['role'] + '\\n' + message['content'] | trim + '<|end|>\\n' }}{% endfor %}{% if add_generation_prompt %}{{ '<|start|>assistant\\n' }}{% endif %}";

/** The letter that byte-level tokenizers write for each byte. */
function byteLetters() {
  let spare = 256;
  return Array.from({ length: 256 }, (_, byte) => {
    const isVisible = (byte > 32 && byte < 127) || (byte > 160 && byte !== 173);
    return String.fromCharCode(isVisible ? byte : spare++);
  });
}

/** Byte-pair encoding: joins the commonest pair of neighbours, over and over. */
function learnMerges(corpus, count) {
  let words = corpus.map((word) => ` ${[...word].join('  ')} `);
  const merges = [];
  while (merges.length < count) {
    const pairs = new Map();
    for (const word of words) {
      const symbols = word.trim().split('  ');
      for (let at = 1; at < symbols.length; at++) {
        const pair = `${symbols[at - 1]}  ${symbols[at]}`;
        pairs.set(pair, (pairs.get(pair) ?? 0) + 1);
      }
    }
    if (pairs.size === 0) break;
    const [best] = [...pairs].reduce((most, entry) => (entry[1] > most[1] ? entry : most));
    merges.push(best.split('  '));
    words = words.map((word) => word.replaceAll(` ${best} `, ` ${best.replace('  ', '')} `));
  }
  return merges;
}

const learned = new Map();

function definition(mergeCount) {
  const known = COMMON_WORDS.filter((_, index) => index % 6 === 0);
  const corpus = [...known.map((word) => `Ġ${word}`), ...known.slice(0, 30), 'user', 'assistant'];
  if (!learned.has(mergeCount)) learned.set(mergeCount, learnMerges(corpus, mergeCount));
  const merges = learned.get(mergeCount);
  const entries = [...new Set([...byteLetters(), ...merges.map((pair) => pair.join(''))])];
  const byteLevel = { type: 'ByteLevel', add_prefix_space: false, trim_offsets: true };
  const flags = { single_word: false, lstrip: false, rstrip: false, normalized: false };
  return {
    version: '1.0',
    added_tokens: ['<|begin|>', '<|start|>', '<|end|>'].map((content, index) => {
      return { id: entries.length + index, content, ...flags, special: true };
    }),
    normalizer: null,
    pre_tokenizer: { ...byteLevel, use_regex: true },
    post_processor: byteLevel,
    decoder: byteLevel,
    model: {
      type: 'BPE',
      vocab: Object.fromEntries(entries.map((entry, id) => [entry, id])),
      merges: merges.map((pair) => pair.join(' ')),
    },
  };
}

/**
 * Writes a small, real byte-level BPE tokenizer with a chat template into `folder`, and returns the
 * folder. Only one common word in six is a single token to it, so a wrong count shows.
 */
export function writeTokenizer(folder, { merges = 1000, chatTemplate = CHAT_TEMPLATE } = {}) {
  mkdirSync(folder, { recursive: true });
  writeFileSync(join(folder, 'tokenizer.json'), JSON.stringify(definition(merges)));
  const config = {
    tokenizer_class: 'PreTrainedTokenizerFast',
    bos_token: '<|begin|>',
    eos_token: '<|end|>',
    chat_template: chatTemplate ?? undefined,
  };
  writeFileSync(join(folder, 'tokenizer_config.json'), JSON.stringify(config));
  return folder;
}
