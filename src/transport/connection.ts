import type { Socket } from 'node:net';
import { Duplex } from 'node:stream';
import { nowUs } from '../core/clock.js';
import type { Receiver } from '../core/transport.js';
import { ChunkReader, type ChunkSink } from './chunks.js';
import type { ReadListener } from './direct-read.js';
import { inbox, type Reader } from './inbox.js';

const LF = 0x0a;
const CR = 0x0d;
const ZERO = 0x30;
const CLOSING_BRACKET = 0x5d;
const LAST_CHUNK_LINE = Buffer.from('0\r\n');

interface Piece {
  readonly chunk: Buffer | string;
  readonly encoding: BufferEncoding;
}

/**
 * One socket, as undici sees it. undici pools it, writes requests and parses each reply's head
 * and end. Between them, whole chunks go straight to the receiver: a parser that stands between
 * two chunks cannot tell that others were left out, and they are nearly all of a stream's bytes.
 */
export class Connection implements Reader, ReadListener, ChunkSink {
  bytesHeard = 0;
  firstRead = -1;
  lastRead = -1;
  /** The stamps of the read being parsed. */
  atUs = 0;
  waitUs = 0;
  /** The time that it took to open, until a request has been charged with it. */
  connectUs = 0;
  receiver: Receiver | null = null;

  private socket: Socket | null = null;
  private part: 'head' | 'chunks' | 'rest' = 'head';
  private headLineLength = 0;
  private readonly chunks = new ChunkReader();
  readonly stream: Duplex;

  /** `beforeWrite` is called at the last moment before bytes go to the socket. */
  constructor(beforeWrite: (connection: Connection) => void) {
    const writev = (pieces: readonly Piece[], done: () => void): void => {
      const socket = this.socket as Socket;
      socket.cork();
      for (const { chunk, encoding } of pieces) socket.write(chunk, encoding);
      beforeWrite(this);
      socket.uncork();
      done();
    };

    this.stream = new Duplex({
      decodeStrings: false,
      read: () => {},
      writev,
      destroy: (error, done) => {
        this.socket?.destroy();
        done(error);
      },
    });
  }

  /** Takes over an open socket that was dialed for this listener. */
  attach(socket: Socket): void {
    this.socket = socket;
    // A failure before undici listens is found again through `stream.destroyed`.
    this.stream.on('error', () => {});

    socket.on('end', () => {
      inbox.flush(this);
      this.atUs = nowUs();
      this.stream.push(null);
    });
    socket.on('error', (error) => {
      inbox.flush(this);
      this.stream.destroy(error);
    });
    socket.on('close', () => {
      inbox.flush(this);
      if (!socket.readableEnded) this.stream.destroy();
    });
  }

  get isOpen(): boolean {
    return !this.stream.destroyed && this.socket?.readable === true;
  }

  onRead(length: number): void {
    inbox.accept(this, length, this.part !== 'chunks' || endsBody(inbox.readBuffer, length));
  }

  /** Told by undici, while it parses the end of a head. */
  startBody(isChunked: boolean): void {
    inbox.streams++;
    this.part = isChunked ? 'chunks' : 'rest';
  }

  endReply(): void {
    if (this.part !== 'head') inbox.streams--;
    this.part = 'head';
    this.receiver = null;
  }

  parse(bytes: Buffer, start: number, end: number, atUs: number, waitUs: number): void {
    this.atUs = atUs;
    this.waitUs = waitUs;
    try {
      let at = start;
      while (at < end && !this.stream.destroyed) at = this.parsePart(bytes, at, end);
    } catch (error) {
      this.stream.destroy(error as Error);
    }
  }

  onChunkData(bytes: Buffer, start: number, end: number): void {
    this.receiver?.onData(bytes, start, end, this.atUs, this.waitUs);
  }

  /** Returns the offset of the first byte that it left. */
  private parsePart(bytes: Buffer, start: number, end: number): number {
    if (this.part === 'chunks') {
      const after = this.chunks.push(bytes, start, end, this);
      if (after === -1) return end;
      this.part = 'rest';
      this.feedUndici(Buffer.concat([LAST_CHUNK_LINE, bytes.subarray(after, end)]));
      return end;
    }

    const stop = this.part === 'head' ? this.findHeadEnd(bytes, start, end) : end;
    // A copy, since undici keeps views of a head until it is whole.
    this.feedUndici(Buffer.from(bytes.subarray(start, stop)));
    return stop;
  }

  private findHeadEnd(bytes: Buffer, start: number, end: number): number {
    for (let at = start; at < end; at++) {
      if (bytes[at] === LF) {
        if (this.headLineLength === 0) return at + 1;
        this.headLineLength = 0;
      } else if (bytes[at] !== CR) {
        this.headLineLength++;
      }
    }
    return end;
  }

  /** undici reads on `readable`. Emitting it here makes its callbacks run under this read's stamp. */
  private feedUndici(bytes: Buffer): void {
    this.stream.push(bytes);
    this.stream.emit('readable');
  }
}

/** A guess that only sets priority: whether the read ends with the last chunk, or with `[DONE]`. */
function endsBody(bytes: Buffer, length: number): boolean {
  const fifthLast = bytes[length - 5];
  return length <= 4 || fifthLast === ZERO || fifthLast === CLOSING_BRACKET;
}
