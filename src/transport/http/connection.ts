import { nowUs } from '../../core/clock.js';
import type { Stamp } from '../../core/transport.js';
import { type PooledConnection, PooledSocket } from '../internals/undici-pool.js';
import type { SocketListener, StampedSocket } from '../socket/socket.js';
import { ChunkReader, type ChunkSink } from './chunks.js';
import type { BodyReceiver } from './decompressor.js';

const LF = 0x0a;
const CR = 0x0d;
const CHUNK_END_BYTES = 2;
const LAST_CHUNK_LINE = Buffer.from('0\r\n');
const LAST_CHUNK = Buffer.from('0\r\n\r\n');
const NO_STAMP: Stamp = { atUs: 0, windowUs: 0, isExact: false, isKernel: false };

/** The request that is using a connection. */
export interface ConnectionUser {
  readonly body: BodyReceiver;
  onWritten(connection: HttpConnection, atUs: number, writeUs: number): void;
}

/**
 * One HTTP/1.1 connection. undici pools it, writes requests and parses each reply's head and end.
 * The chunks in between, nearly all of a stream's bytes, go straight to the receiver, which is safe
 * because undici's parser stays at a chunk boundary meanwhile.
 */
export class HttpConnection implements SocketListener, ChunkSink, PooledConnection {
  readonly pooled: PooledSocket;
  /** The time taken to connect. Reset to 0 once the first request has recorded it. */
  connectUs = 0;
  /** Called when the server closes it, or writes to it, before its first request. */
  onUnusedClose: (() => void) | null = null;

  private receiver: BodyReceiver | null = null;
  private writer: ConnectionUser | null = null;
  private part: 'head' | 'chunks' | 'rest' = 'head';
  private headLineLength = 0;
  private readonly chunks = new ChunkReader();
  /** The timestamp of the read being parsed. */
  private stamp = NO_STAMP;
  private readEnd = 0;

  /** `takeWriter` returns the request being written, which undici does not pass to the socket. */
  constructor(
    readonly socket: StampedSocket,
    readonly address: string,
    takeWriter: () => ConnectionUser | null,
  ) {
    socket.listener = this;
    this.pooled = new PooledSocket({
      write: (bytes) => {
        this.writer = takeWriter();
        socket.setPriority('urgent');
        socket.write(bytes);
      },
      destroy: () => socket.destroy(),
    });
  }

  /** When the bytes that are being parsed arrived. */
  get atUs(): number {
    return this.stamp.atUs;
  }

  onWritten(atUs: number, writeUs: number): void {
    const { writer } = this;
    if (writer === null) return;
    this.writer = null;
    this.receiver = writer.body;
    writer.onWritten(this, atUs, writeUs);
    this.connectUs = 0;
  }

  onBytes(bytes: Buffer, length: number, stamp: Stamp): void {
    this.stamp = stamp;
    this.readEnd = length;
    if (this.receiver === null && this.onUnusedClose !== null) {
      this.onClose(null);
      return;
    }
    try {
      let at = 0;
      while (at < length && this.socket.isOpen) at = this.parsePart(bytes, at, length);
    } catch (error) {
      this.pooled.destroy(error as Error);
    }
  }

  onClose(error: Error | null): void {
    this.stamp = { ...NO_STAMP, atUs: nowUs() };
    if (error === null) this.pooled.emit('end');
    this.pooled.destroy(error);
    this.onUnusedClose?.();
  }

  /** Called by undici, while it parses the end of a head. */
  startBody(isChunked: boolean, receiver: BodyReceiver): void {
    this.receiver = receiver;
    this.part = isChunked ? 'chunks' : 'rest';
  }

  /** Body bytes that undici has parsed: they run to the end of the read. */
  onBodyData(bytes: Buffer): void {
    this.receiver?.onData(bytes, 0, bytes.length, this.stamp);
  }

  onChunkData(bytes: Buffer, start: number, end: number): void {
    const { stamp } = this;
    const { isExact } = stamp;
    stamp.isExact = isExact && end + CHUNK_END_BYTES >= this.readEnd;
    this.receiver?.onData(bytes, start, end, stamp);
    stamp.isExact = isExact;
  }

  endReply(): void {
    this.part = 'head';
    this.receiver = null;
    this.socket.setPriority('idle');
  }

  /** Returns the offset of the first unconsumed byte. */
  private parsePart(bytes: Buffer, start: number, end: number): number {
    if (this.part === 'chunks') {
      const after = this.chunks.push(bytes, start, end, this);
      if (after === -1) return end;
      this.part = 'rest';
      const isPlainEnd = end - after === 2 && bytes[after] === CR && bytes[after + 1] === LF;
      this.pooled.feed(
        isPlainEnd ? LAST_CHUNK : Buffer.concat([LAST_CHUNK_LINE, bytes.subarray(after, end)]),
      );
      return end;
    }

    const headEnd = this.part === 'head' ? this.findHeadEnd(bytes, start, end) : end;
    // undici keeps views of a head until it is whole, and the read buffer is reused.
    if (headEnd === -1) this.pooled.feed(Buffer.from(bytes.subarray(start, end)));
    else this.pooled.feed(bytes.subarray(start, headEnd));
    return headEnd === -1 ? end : headEnd;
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
    return -1;
  }
}
