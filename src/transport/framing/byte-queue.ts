import { TransportError } from '../../core/transport.js';

const EMPTY = Buffer.alloc(0);

export function tooLarge(what: string, limitBytes: number): TransportError {
  return new TransportError(
    'too-large',
    `${what} exceeded the limit of ${limitBytes / 2 ** 20} MiB`,
  );
}

/** Accumulates an incomplete frame in linear time, up to a limit. */
export class ByteQueue {
  length = 0;
  private bytes = EMPTY;

  constructor(
    private readonly what: string,
    private readonly limit: number,
  ) {}

  append(source: Buffer, start: number, end: number): void {
    const needed = this.length + end - start;
    if (needed > this.limit) throw tooLarge(this.what, this.limit);
    if (needed > this.bytes.length) {
      const grown = Buffer.allocUnsafe(Math.min(this.limit, needed * 2));
      this.bytes.copy(grown, 0, 0, this.length);
      this.bytes = grown;
    }
    source.copy(this.bytes, this.length, start, end);
    this.length = needed;
  }

  /** Empties the queue. The caller owns the returned buffer. */
  take(): Buffer {
    const taken = this.bytes.subarray(0, this.length);
    this.bytes = EMPTY;
    this.length = 0;
    return taken;
  }
}
