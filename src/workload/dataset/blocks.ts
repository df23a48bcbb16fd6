/** A trace's prompts as blocks of text, each named by a hash id. */
import type { TextSegment } from '../sessions/script.js';
import type { Row } from './row.js';
import { BadRow } from './table.js';

export function checkBlocks({ hashIds, inputTokens }: Row, blockTokens: number): void {
  if (hashIds.length === 0 || inputTokens === null) return;
  if (hashIds.length === Math.ceil(inputTokens / blockTokens)) return;
  const likely = 2 ** Math.ceil(Math.log2(inputTokens / hashIds.length));
  throw new BadRow(
    `${hashIds.length} hash ids do not make ${inputTokens} tokens in blocks of ${blockTokens}` +
      (likely === blockTokens || likely < 1 ? '' : `; --trace-block-tokens ${likely} may fit`),
  );
}

/** Each segment's key is its hash id. The last block may be partial. */
export function blockSegments(
  hashIds: readonly number[],
  tokens: number,
  blockTokens: number,
): TextSegment[] {
  return hashIds.map((key, block) => ({
    key,
    tokens: Math.min(blockTokens, tokens - block * blockTokens),
  }));
}
