import {
  eachSent,
  firstPieces,
  type Passage,
  type Piece,
  pieceKey,
  type Script,
  type Step,
} from './sessions/script.js';

export interface Served {
  /** Input tokens that an earlier request had begun with. */
  readonly cachedTokens: number;
  /** Whether an earlier request had this very prompt, for any model. */
  readonly isRepeat: boolean;
}

function piecesOf(passage: Passage): readonly Piece[] {
  return passage.stored === null ? passage.madeUp : [...passage.madeUp, ...passage.stored.pieces];
}

/** A prefix cache that never forgets and serves single tokens, for each model apart. */
export class PerfectCache {
  /** How many pieces it has looked up: the measure of its time and memory. */
  work = 0;
  /** For each way that a prompt has begun, how far its last piece has been seen. */
  private readonly seen = new Map<number, number>();
  private readonly prompts = new Set<number>();

  /** `model` is a small number. A live reply is in the cache too, since the server wrote it. */
  serve(script: Script, step: Step, model: number, isReplyLive: boolean): Served {
    let path = 0;
    let cachedTokens = 0;
    let isMatching = true;
    const visit = (piece: Piece): void => {
      const node = pieceKey('', path, piece.key);
      const known = this.seen.get(node + model) ?? 0;
      if (isMatching) cachedTokens += Math.min(known, piece.tokens);
      isMatching &&= known > 0;
      if (piece.tokens > known) this.seen.set(node + model, piece.tokens);
      path = node;
      this.work++;
    };

    let length = 0;
    eachSent(script, step, (passage, tokens) => {
      const pieces = piecesOf(passage);
      for (const piece of tokens < passage.tokens ? firstPieces(pieces, tokens) : pieces)
        visit(piece);
      length += tokens;
    });
    const prompt = pieceKey('', path, length);
    const served = { cachedTokens, isRepeat: this.prompts.has(prompt) };
    this.prompts.add(prompt);

    const reply = isReplyLive ? script.passages[step.upTo] : undefined;
    for (const piece of reply === undefined ? [] : piecesOf(reply)) visit(piece);
    return served;
  }
}
