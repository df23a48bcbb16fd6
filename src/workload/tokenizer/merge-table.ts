/**
 * Byte-pair encoding on ids, for counting alone. The library joins strings and serialises each pair
 * to look it up, which takes most of a minute on the rare words of a large dataset.
 */
import { isJsonObject, type JsonObject } from '../../core/json.js';

/** Merging by repeated scans is quadratic, so longer pieces are left to the library. */
const MAX_SYMBOLS = 256;
const NO_MERGE = 0x7fffffff;
/** The left id plus 1, the right id, the merge's rank and the merged id. */
const SLOT_SIZE = 4;

export class MergeTable {
  private readonly slots: Int32Array;
  private readonly shift: number;
  private readonly letterIds = new Int32Array(0x10000).fill(-1);
  private readonly symbols = new Int32Array(MAX_SYMBOLS);
  /** For each symbol, the slot of its pair with the next. */
  private readonly pairs = new Int32Array(MAX_SYMBOLS);

  /** With `takesWholeWords`, a piece that is in the vocabulary is one token whatever the merges say. */
  constructor(
    private readonly ids: ReadonlyMap<string, number>,
    merges: readonly unknown[],
    private readonly takesWholeWords: boolean,
  ) {
    const bits = Math.ceil(Math.log2(merges.length + 1)) + 1;
    this.shift = 32 - bits;
    this.slots = new Int32Array(2 ** bits * SLOT_SIZE);
    for (const [entry, id] of ids) {
      if (entry.length === 1) this.letterIds[entry.charCodeAt(0)] = id;
    }
    for (const [rank, merge] of merges.entries()) {
      const [left = '', right = ''] = Array.isArray(merge) ? merge : String(merge).split(' ');
      const [leftId, rightId, mergedId] = [left, right, left + right].map((it) => ids.get(it));
      if (leftId === undefined || rightId === undefined || mergedId === undefined) continue;
      this.slots.set([leftId + 1, rightId, rank, mergedId], this.slotOf(leftId, rightId));
    }
  }

  /** The tokens of one piece from the pre-tokenizer; NaN if it is too long or has an unknown letter. */
  count(piece: string): number {
    const { symbols, pairs, slots } = this;
    if (this.takesWholeWords && this.ids.has(piece)) return 1;
    let length = piece.length;
    if (length > MAX_SYMBOLS) return Number.NaN;
    for (let at = 0; at < length; at++) {
      symbols[at] = this.letterIds[piece.charCodeAt(at)] ?? -1;
      if (symbols[at] === -1) return Number.NaN;
      if (at > 0) this.pairUp(at - 1);
    }

    for (let best = this.bestPair(length); best !== -1; best = this.bestPair(length)) {
      symbols[best] = slots[(pairs[best] ?? 0) + 3] ?? 0;
      length--;
      for (let at = best + 1; at < length; at++) {
        symbols[at] = symbols[at + 1] ?? 0;
        pairs[at] = pairs[at + 1] ?? 0;
      }
      if (best > 0) this.pairUp(best - 1);
      if (best + 1 < length) this.pairUp(best);
    }
    return length;
  }

  private bestPair(length: number): number {
    let best = -1;
    let bestRank = NO_MERGE;
    for (let at = 0; at + 1 < length; at++) {
      const slot = this.pairs[at] ?? 0;
      const rank = this.slots[slot] === 0 ? NO_MERGE : (this.slots[slot + 2] ?? NO_MERGE);
      if (rank >= bestRank) continue;
      best = at;
      bestRank = rank;
    }
    return best;
  }

  private pairUp(at: number): void {
    this.pairs[at] = this.slotOf(this.symbols[at] ?? 0, this.symbols[at + 1] ?? 0);
  }

  /** The slot that holds the pair, or the empty one where it would be. */
  private slotOf(left: number, right: number): number {
    const { slots } = this;
    const hash = Math.imul(Math.imul(left, 0x9e3779b1) ^ right, 0x85ebca6b);
    let slot = (hash >>> this.shift) * SLOT_SIZE;
    while (slots[slot] !== 0 && (slots[slot] !== left + 1 || slots[slot + 1] !== right)) {
      slot = (slot + SLOT_SIZE) % slots.length;
    }
    return slot;
  }
}

/** Null unless the model is plain byte-pair encoding. */
export function mergeTableOf(
  model: JsonObject,
  ids: ReadonlyMap<string, number>,
): MergeTable | null {
  const { merges, vocab, end_of_word_suffix, continuing_subword_suffix, ignore_merges } = model;
  const isPlain = isJsonObject(vocab) && !end_of_word_suffix && !continuing_subword_suffix;
  return isPlain && Array.isArray(merges)
    ? new MergeTable(ids, merges, ignore_merges === true)
    : null;
}
