import { Transform } from 'node:stream';
import zlib from 'node:zlib';
import { errorCode } from '../../core/errors.js';
import {
  type Receiver,
  type RequestHandle,
  type ResponseHeaders,
  type Stamp,
  TransportError,
} from '../../core/transport.js';

const DECODERS = new Map<string, (() => Transform) | undefined>([
  ['gzip', zlib.createGunzip],
  ['x-gzip', zlib.createGunzip],
  ['deflate', zlib.createInflate],
  ['br', zlib.createBrotliDecompress],
  // Node has this one from version 22.15.
  ['zstd', (zlib as { createZstdDecompress?: () => Transform }).createZstdDecompress],
]);

/** A decoder that fails at once. */
function unsupported(coding: string): Transform {
  const known = [...DECODERS].flatMap(([name, create]) => (create ? [name] : []));
  const message = `The reply is compressed with ${coding}. Accept only ${known.join(', ')}`;
  return new Transform().destroy(new TransportError('bad-frame', message));
}

/** The reply's content coding, or null if it is not compressed. */
export function contentCoding(headers: ResponseHeaders): string | null {
  const header = headers['content-encoding'];
  if (header === undefined) return null;
  const coding = String(header).trim().toLowerCase();
  return coding === '' || coding === 'identity' ? null : coding;
}

/** The part of a receiver that takes a reply's body. */
export type BodyReceiver = Pick<Receiver, 'onData' | 'onEnd' | 'onError'>;

/**
 * Decompresses a body for its receiver. zlib works off this thread, so each piece of output keeps
 * the timestamp of the read that it was decoded from: the earliest that a client could have had it.
 */
export class Decompressor implements BodyReceiver {
  /** One for each write that is not fully decoded, oldest first. */
  private readonly stamps: Stamp[] = [];
  private readonly decoder: Transform;
  private endUs: number | null = null;
  private isSettled = false;

  constructor(
    private readonly coding: string,
    private readonly receiver: Receiver,
    private readonly request: RequestHandle,
  ) {
    this.decoder = (DECODERS.get(coding)?.() ?? unsupported(coding))
      .on('data', (bytes: Buffer) => this.deliver(bytes))
      .on('error', (error) => this.fail(this.describe(error)))
      .on('end', () => this.finish());
  }

  onData(bytes: Buffer, start: number, end: number, stamp: Stamp): void {
    if (this.isSettled) return;
    // A read's last bytes may decode to nothing yet, so the output may have arrived before them.
    this.stamps.push({ ...stamp, isExact: false });
    this.decoder.write(Buffer.from(bytes.subarray(start, end)), () => this.stamps.shift());
  }

  onEnd(atUs: number): void {
    this.endUs = atUs;
    if (this.decoder.readableEnded) this.finish();
    else this.decoder.end();
  }

  /** What arrived before the error is delivered first, as it is without compression. */
  onError(error: unknown): void {
    if (this.stamps.length === 0 || this.receiver.abandoned) this.fail(error);
    else this.decoder.write('', () => this.fail(error));
  }

  private deliver(bytes: Buffer): void {
    const [stamp] = this.stamps;
    if (this.receiver.abandoned) this.settle();
    else if (stamp) this.receiver.onData(bytes, 0, bytes.length, stamp);
  }

  private describe(error: Error): TransportError {
    if (error instanceof TransportError) return error;
    const kind = errorCode(error) === 'Z_BUF_ERROR' ? 'truncated' : 'bad-frame';
    return new TransportError(kind, `The ${this.coding} body cannot be read: ${error.message}`);
  }

  private finish(): void {
    if (this.endUs !== null && this.settle()) this.receiver.onEnd(this.endUs);
  }

  private fail(error: unknown): void {
    if (!this.settle()) return;
    if (this.endUs === null) this.request.abort();
    this.receiver.onError(error);
  }

  /** True the first time only. */
  private settle(): boolean {
    if (this.isSettled) return false;
    this.isSettled = true;
    this.decoder.destroy();
    return true;
  }
}
