import { HttpError } from './http-error.js';

interface Head {
  readonly method: string;
  /** Without the query. */
  readonly path: string;
  readonly headers: ReadonlyMap<string, string>;
  readonly keepAlive: boolean;
}

export interface HttpRequest extends Head {
  readonly body: Buffer;
}

const HEAD_LIMIT_BYTES = 64 * 1024;
export const BODY_LIMIT_BYTES = 64 * 1024 * 1024;
const EMPTY = Buffer.alloc(0);
const LINE_END = Buffer.from('\r\n');
const HEAD_END = Buffer.from('\r\n\r\n');

function parseHead(text: string): Head {
  const lines = text.trimStart().split('\r\n');
  const [, method, path, minor] =
    /^([A-Z]+) ([^ ?]+)\S* HTTP\/1\.([01])$/.exec(lines[0] ?? '') ?? [];
  if (method === undefined || path === undefined) throw new HttpError(400, 'This is not HTTP/1.1.');

  const headers = new Map<string, string>();
  for (const line of lines.slice(1)) {
    const colon = line.indexOf(':');
    if (colon < 1) throw new HttpError(400, 'A header line has no name.');
    headers.set(line.slice(0, colon).toLowerCase(), line.slice(colon + 1).trim());
  }
  const keepAlive = minor === '1' && headers.get('connection')?.toLowerCase() !== 'close';
  return { method, path, headers, keepAlive };
}

/** Parses the bytes of one connection into requests. */
export class HttpReader {
  /** Concatenated only once enough bytes have arrived, so a large body is copied once. */
  private pieces: Buffer[] = [];
  bufferedBytes = 0;

  private head: Head | null = null;
  private stage: 'body' | 'chunk-size' | 'chunk' | 'trailer' = 'body';
  private expectedBytes = 0;
  private chunks: Buffer[] = [];
  private bodyBytes = 0;

  /** `onExpect` is called for a request with `Expect: 100-continue`. */
  constructor(private readonly onExpect: () => void) {}

  push(bytes: Buffer): void {
    this.pieces.push(bytes);
    this.bufferedBytes += bytes.length;
  }

  /** The next complete request, or null. After an `HttpError`, the connection must be closed. */
  next(): HttpRequest | null {
    if (this.bufferedBytes === 0) return null;
    this.head ??= this.readHead();
    if (this.head === null) return null;
    const body = this.stage === 'body' ? this.take(this.expectedBytes) : this.readChunks();
    if (body === null) return null;

    const { method, path, headers, keepAlive } = this.head;
    this.head = null;
    return { method, path, headers, keepAlive, body };
  }

  private readHead(): Head | null {
    // 0x16 starts a TLS ClientHello, which has no blank line, so its sender would wait forever.
    if (this.pieces[0]?.[0] === 0x16) throw new HttpError(400, 'This port speaks HTTP, not HTTPS.');
    const text = this.takeUntil(HEAD_END);
    if (text === null) return null;

    const head = parseHead(text);
    const isChunked = head.headers.get('transfer-encoding')?.toLowerCase() === 'chunked';
    const length = head.headers.get('content-length') ?? '0';
    this.stage = isChunked ? 'chunk-size' : 'body';
    this.bodyBytes = 0;
    this.expectBytes(/^\d+$/.test(length) ? Number(length) : Number.NaN);
    if (head.headers.has('expect')) this.onExpect();
    return head;
  }

  private readChunks(): Buffer | null {
    for (;;) {
      if (this.stage === 'chunk') {
        const chunk = this.take(this.expectedBytes + LINE_END.length);
        if (chunk === null) return null;
        this.chunks.push(chunk.subarray(0, this.expectedBytes));
        this.stage = 'chunk-size';
      }
      const line = this.takeUntil(LINE_END);
      if (line === null) return null;
      if (this.stage === 'chunk-size') {
        this.expectBytes(Number.parseInt(line, 16));
        this.stage = this.expectedBytes === 0 ? 'trailer' : 'chunk';
      } else if (line === '') {
        return Buffer.concat(this.chunks.splice(0));
      }
    }
  }

  private expectBytes(bytes: number): void {
    if (!(bytes >= 0)) throw new HttpError(400, 'The length of the body is not a number.');
    this.expectedBytes = bytes;
    this.bodyBytes += bytes;
    if (this.bodyBytes > BODY_LIMIT_BYTES) throw new HttpError(413, 'The body is over 64 MiB.');
  }

  private takeUntil(delimiter: Buffer): string | null {
    const end = this.joined().indexOf(delimiter);
    if ((end === -1 ? this.bufferedBytes : end) > HEAD_LIMIT_BYTES) {
      throw new HttpError(431, 'The headers are over 64 KiB.');
    }
    return end === -1
      ? null
      : (this.take(end + delimiter.length)?.toString('latin1', 0, end) ?? null);
  }

  private take(count: number): Buffer | null {
    if (this.bufferedBytes < count) return null;
    const bytes = this.joined();
    this.bufferedBytes -= count;
    this.pieces = this.bufferedBytes === 0 ? [] : [bytes.subarray(count)];
    return bytes.subarray(0, count);
  }

  private joined(): Buffer {
    if (this.pieces.length > 1) this.pieces = [Buffer.concat(this.pieces)];
    return this.pieces[0] ?? EMPTY;
  }
}
