import { randomUUID } from 'node:crypto';
import { type TextSegment, totalTokens } from '../sessions/script.js';
import type { ByteWriter, TextWriter } from './text-writer.js';

/** Shorter text is quicker to write in place. */
const MIN_TOKENS = 64;

/**
 * Keeps long synthetic text out of a body until the body has been serialized, and then writes it
 * straight to bytes. That saves three copies of each text, and the search for characters to escape:
 * it has only letters and spaces. `bench:sessions` measures it.
 */
export class DeferredText {
  /** Random, so that no dataset or reply can hold it. It is never sent. */
  private readonly marker = randomUUID();
  private pending: (readonly TextSegment[])[] = [];
  private scratch = Buffer.allocUnsafeSlow(0);
  private length = 0;

  constructor(private readonly writeBytes: ByteWriter) {}

  /** Gives a placeholder, which is valid until the next `fill`. */
  readonly write: TextWriter = (segments) => {
    if (totalTokens(segments) < MIN_TOKENS) return this.writeBytes(segments).toString('latin1');
    return `${this.marker}${this.pending.push(segments) - 1}${this.marker}`;
  };

  /** The body, with the text of each placeholder. */
  fill(body: string): Buffer {
    this.length = 0;
    for (const [at, piece] of body.split(this.marker).entries()) {
      const segments = at % 2 === 1 ? this.pending[Number(piece)] : undefined;
      this.append(segments === undefined ? Buffer.from(piece) : this.writeBytes(segments));
    }
    this.pending = [];

    const filled = Buffer.allocUnsafeSlow(this.length);
    this.scratch.copy(filled, 0, 0, this.length);
    return filled;
  }

  private append(bytes: Buffer): void {
    const needed = this.length + bytes.length;
    if (needed > this.scratch.length) this.scratch = Buffer.concat([this.scratch], needed * 2);
    this.length += bytes.copy(this.scratch, this.length);
  }
}
