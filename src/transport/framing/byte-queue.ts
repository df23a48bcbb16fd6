import { TransportError } from '../../core/transport.js';

const EMPTY = Buffer.alloc(0);

export function tooLarge(what: string, limitBytes: number): TransportError {
  return new TransportError(
    'too-large',
    `${what} exceeded the limit of ${limitBytes / 2 ** 20} MiB`,
  );
}

/**
 * A new buffer of this size costs page faults and hastens a full collection, which together take
 * several times as long as filling it. So each thread keeps some for reuse.
 */
const LARGE_BYTES = 32 * 1024;
const MAX_SPARE_BYTES = 32 * 1024 * 1024;
const spares: Buffer[] = [];
let spareBytes = 0;

/** A spare that is too small is dropped, so those that remain fit the run's replies. */
function allocate(needed: number, limit: number): Buffer {
  const spare = needed >= LARGE_BYTES ? spares.pop() : undefined;
  spareBytes -= spare?.length ?? 0;
  if (spare !== undefined && spare.length >= needed) return spare;
  return Buffer.allocUnsafe(Math.min(limit, needed * 2));
}

function keepSpare(bytes: Buffer): void {
  if (bytes.length < LARGE_BYTES || spareBytes + bytes.length > MAX_SPARE_BYTES) return;
  spares.push(bytes);
  spareBytes += bytes.length;
}

/** Accumulates an incomplete frame in linear time, up to a limit. */
export class ByteQueue {
  length = 0;
  private bytes: Buffer = EMPTY;

  constructor(
    private readonly what: string,
    private readonly limit: number,
  ) {}

  append(source: Buffer, start: number, end: number): void {
    const needed = this.length + end - start;
    if (needed > this.limit) throw tooLarge(this.what, this.limit);
    if (needed > this.bytes.length) {
      const grown = allocate(needed, this.limit);
      this.bytes.copy(grown, 0, 0, this.length);
      this.bytes = grown;
    }
    source.copy(this.bytes, this.length, start, end);
    this.length = needed;
  }

  /** Empties the queue. The bytes are valid only during the call. */
  drain(read: (bytes: Buffer) => void): void {
    const { bytes } = this;
    read(this.take());
    keepSpare(bytes);
  }

  /** Empties the queue. The caller owns the returned buffer. */
  take(): Buffer {
    const taken = this.bytes.subarray(0, this.length);
    this.bytes = EMPTY;
    this.length = 0;
    return taken;
  }
}
