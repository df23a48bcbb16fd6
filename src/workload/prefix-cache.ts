import {
  type ConversationScript,
  eachSent,
  leadingSegments,
  type MessageSpec,
  type ScriptTurn,
  segmentKey,
  type TextSegment,
} from './sessions/script.js';

export interface Served {
  /** Input tokens that an earlier request had begun with. */
  readonly cachedTokens: number;
  /** Whether an earlier request had this very prompt, for any model. */
  readonly isRepeat: boolean;
}

function piecesOf(passage: MessageSpec): readonly TextSegment[] {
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
  serve(script: ConversationScript, step: ScriptTurn, model: number, isReplyLive: boolean): Served {
    let path = 0;
    let cachedTokens = 0;
    let isMatching = true;
    const visit = (piece: TextSegment): void => {
      const node = segmentKey('', path, piece.key);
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
      for (const piece of tokens < passage.tokens ? leadingSegments(pieces, tokens) : pieces)
        visit(piece);
      length += tokens;
    });
    const prompt = segmentKey('', path, length);
    const served = { cachedTokens, isRepeat: this.prompts.has(prompt) };
    this.prompts.add(prompt);

    const reply = isReplyLive ? script.passages[step.upTo] : undefined;
    for (const piece of reply === undefined ? [] : piecesOf(reply)) visit(piece);
    return served;
  }
}
