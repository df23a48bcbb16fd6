/** Reads a `tiktoken.model`, as Kimi's repositories have, as the equivalent `tokenizer.json`. */
import type { JsonObject } from '../../core/json.js';
import { notATokenizer, type TokenizerFiles } from './files.js';

const LINE = /^([A-Za-z0-9+/]+=*) (\d+)$/;

const WORD_LEAD = String.raw`[^\r\n\p{L}\p{N}]?`;
const UPPER = String.raw`(?:(?!\p{Script=Han})[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}])`;
const LOWER = String.raw`(?:(?!\p{Script=Han})[\p{Ll}\p{Lm}\p{Lo}\p{M}])`;
const CONTRACTION = "(?:'(?:[sStTmMdD]|[rRvV][eE]|[lL][lL]))?";

/**
 * The file does not say how text is split before merging, so this is the rule of Kimi's tokenizer.
 * If a model has another, preflight finds that the server counts differently.
 */
const PIECES = [
  String.raw`\p{Script=Han}+`,
  `${WORD_LEAD}${UPPER}*${LOWER}+${CONTRACTION}`,
  `${WORD_LEAD}${UPPER}+${LOWER}*${CONTRACTION}`,
  String.raw`\p{N}{1,3}`,
  String.raw` ?[^\s\p{L}\p{N}]+[\r\n]*`,
  String.raw`\s*[\r\n]+`,
  String.raw`\s+(?!\S)`,
  String.raw`\s+`,
].join('|');

/** A byte-level vocabulary writes a visible byte as itself, and the others from U+0100 on. */
function byteLetters(): string[] {
  let invisible = 0;
  return Array.from({ length: 256 }, (_, byte) => {
    const isVisible = /[!-~¡-¬®-ÿ]/.test(String.fromCharCode(byte));
    return String.fromCharCode(isVisible ? byte : 0x100 + invisible++);
  });
}

/** Each line is a token's bytes in base64, and its rank. The result is in order of rank. */
function readRanks(path: string, text: string): Map<string, number> {
  const letters = byteLetters();
  const ranks: [string, number][] = [];
  for (const [at, line] of text.split(/\r\n?|\n/).entries()) {
    if (line.trim() === '') continue;
    const [, base64, rank] = LINE.exec(line.trim()) ?? [];
    if (base64 === undefined) {
      throw notATokenizer(path, `Line ${at + 1} is not a token in base64 and its rank.`);
    }
    const token = Array.from(Buffer.from(base64, 'base64'), (byte) => letters[byte]).join('');
    ranks.push([token, Number(rank)]);
  }

  const sorted = new Map(ranks.sort(([, one], [, other]) => one - other));
  if (letters.every((letter) => sorted.has(letter))) return sorted;
  throw notATokenizer(path, 'It does not have a token for each of the 256 bytes.');
}

/** tiktoken joins any two neighbours that form a token, lowest rank first. */
function mergesOf(ranks: ReadonlyMap<string, number>): string[][] {
  const merges: string[][] = [];
  for (const token of ranks.keys()) {
    for (let cut = 1; cut < token.length; cut++) {
      const pair = [token.slice(0, cut), token.slice(cut)];
      if (pair.every((half) => ranks.has(half))) merges.push(pair);
    }
  }
  return merges;
}

export function tiktokenDefinition(
  { path, addedTokens }: TokenizerFiles,
  text: string,
): JsonObject {
  const ranks = readRanks(path, text);
  return {
    added_tokens: addedTokens.map((token) => ({ ...token, special: true, normalized: false })),
    pre_tokenizer: {
      type: 'Sequence',
      pretokenizers: [
        { type: 'Split', pattern: { Regex: PIECES }, behavior: 'Isolated', invert: false },
        { type: 'ByteLevel', add_prefix_space: false, use_regex: false },
      ],
    },
    model: {
      type: 'BPE',
      vocab: Object.fromEntries(ranks),
      merges: mergesOf(ranks),
      ignore_merges: true,
    },
  };
}
