import { Refusal } from './refusal.js';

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
const NOTHING = Buffer.alloc(0);
const LINE_END = Buffer.from('\r\n');
const HEAD_END = Buffer.from('\r\n\r\n');

function parseHead(text: string): Head {
  const lines = text.trimStart().split('\r\n');
  const [, method, path, minor] =
    /^([A-Z]+) ([^ ?]+)\S* HTTP\/1\.([01])$/.exec(lines[0] ?? '') ?? [];
  if (method === undefined || path === undefined) throw new Refusal(400, 'This is not HTTP/1.1.');

  const headers = new Map<string, string>();
  for (const line of lines.slice(1)) {
    const colon = line.indexOf(':');
    if (colon < 1) throw new Refusal(400, 'A header line has no name.');
    headers.set(line.slice(0, colon).toLowerCase(), line.slice(colon + 1).trim());
  }
  const keepAlive = minor === '1' && headers.get('connection')?.toLowerCase() !== 'close';
  return { method, path, headers, keepAlive };
}

/** Cuts the bytes of one connection into requests. */
export class HttpReader {
  /** Joined only when enough has come, so a large body is copied once. */
  private pieces: Buffer[] = [];
  bufferedBytes = 0;

  private head: Head | null = null;
  private stage: 'body' | 'chunk-size' | 'chunk' | 'trailer' = 'body';
  private wantedBytes = 0;
  private chunks: Buffer[] = [];
  private bodyBytes = 0;

  /** `onExpect` is called when a client waits for leave to send its body. */
  constructor(private readonly onExpect: () => void) {}

  push(bytes: Buffer): void {
    this.pieces.push(bytes);
    this.bufferedBytes += bytes.length;
  }

  /** The next whole request, or null. After it throws a `Refusal`, the connection is of no use. */
  next(): HttpRequest | null {
    if (this.bufferedBytes === 0) return null;
    this.head ??= this.readHead();
    if (this.head === null) return null;
    const body = this.stage === 'body' ? this.take(this.wantedBytes) : this.readChunks();
    if (body === null) return null;

    const { method, path, headers, keepAlive } = this.head;
    this.head = null;
    return { method, path, headers, keepAlive, body };
  }

  private readHead(): Head | null {
    // A TLS hello never holds a blank line, and its sender would wait for ever.
    if (this.pieces[0]?.[0] === 0x16) throw new Refusal(400, 'This port speaks HTTP, not HTTPS.');
    const text = this.takeUntil(HEAD_END);
    if (text === null) return null;

    const head = parseHead(text);
    const isChunked = head.headers.get('transfer-encoding')?.toLowerCase() === 'chunked';
    const length = head.headers.get('content-length') ?? '0';
    this.stage = isChunked ? 'chunk-size' : 'body';
    this.bodyBytes = 0;
    this.want(/^\d+$/.test(length) ? Number(length) : Number.NaN);
    if (head.headers.has('expect')) this.onExpect();
    return head;
  }

  private readChunks(): Buffer | null {
    for (;;) {
      if (this.stage === 'chunk') {
        const chunk = this.take(this.wantedBytes + LINE_END.length);
        if (chunk === null) return null;
        this.chunks.push(chunk.subarray(0, this.wantedBytes));
        this.stage = 'chunk-size';
      }
      const line = this.takeUntil(LINE_END);
      if (line === null) return null;
      if (this.stage === 'chunk-size') {
        this.want(Number.parseInt(line, 16));
        this.stage = this.wantedBytes === 0 ? 'trailer' : 'chunk';
      } else if (line === '') {
        return Buffer.concat(this.chunks.splice(0));
      }
    }
  }

  private want(bytes: number): void {
    if (!(bytes >= 0)) throw new Refusal(400, 'The length of the body is not a number.');
    this.wantedBytes = bytes;
    this.bodyBytes += bytes;
    if (this.bodyBytes > BODY_LIMIT_BYTES) throw new Refusal(413, 'The body is over 64 MiB.');
  }

  private takeUntil(mark: Buffer): string | null {
    const end = this.joined().indexOf(mark);
    if ((end === -1 ? this.bufferedBytes : end) > HEAD_LIMIT_BYTES) {
      throw new Refusal(431, 'The headers are over 64 KiB.');
    }
    return end === -1 ? null : (this.take(end + mark.length)?.toString('latin1', 0, end) ?? null);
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
    return this.pieces[0] ?? NOTHING;
  }
}
