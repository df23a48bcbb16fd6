/**
 * Extracts the DATA frames of open calls before `node:http2` sees them. They are nearly all of the
 * frames, and Node takes several times longer to process one than to read it.
 */
import type { Stamp } from '../../core/transport.js';
import type { SocketListener, StampedSocket } from '../socket/socket.js';

const HEADER_BYTES = 9;
const DATA = 0;
const WINDOW_UPDATE = 8;
const STREAM_ID_MASK = 0x7fffffff;
/** Node never sees these bytes, so the connection's window is replenished here, in steps. */
const WINDOW_STEP_BYTES = 16 * 1024 * 1024;

/** A call that can take its DATA frames directly. */
export interface DataSink {
  /** False while Node must handle its frames: before its head, or while Node holds earlier data. */
  readonly takesFrames: boolean;
  /** Bytes of its DATA frames that have gone to Node. */
  forwardedBytes: number;
  onData(bytes: Buffer, start: number, end: number, stamp: Stamp): void;
}

export class DataFrameSplitter implements SocketListener {
  /** By HTTP/2 stream id. */
  readonly sinks = new Map<number, DataSink>();
  private readonly header = Buffer.alloc(HEADER_BYTES);
  private headerLength = 0;
  private payloadLeft = 0;
  private sink: DataSink | null = null;
  private takenBytes = 0;

  /** `rest` gets every other frame. */
  constructor(
    private readonly socket: Pick<StampedSocket, 'write'>,
    private readonly rest: SocketListener,
  ) {}

  onBytes(bytes: Buffer, length: number, stamp: Stamp): void {
    const { header } = this;
    // A server's TCP can hold a segment back until the other calls' earlier ones have been read.
    stamp.isExact = false;
    let forwarded: Buffer[] | null = null;

    for (let at = 0; at < length; ) {
      if (this.payloadLeft === 0) {
        while (this.headerLength < HEADER_BYTES && at < length) {
          header[this.headerLength++] = bytes[at++] as number;
        }
        if (this.headerLength < HEADER_BYTES) break;
        this.beginFrame();
        if (this.sink === null) forwarded = appended(forwarded, Buffer.from(header));
      }

      const end = Math.min(length, at + this.payloadLeft);
      this.payloadLeft -= end - at;
      if (this.sink === null) forwarded = appended(forwarded, bytes.subarray(at, end));
      else if (end > at) this.sink.onData(bytes, at, end, stamp);
      at = end;
    }

    if (forwarded !== null) {
      const frames = Buffer.concat(forwarded);
      this.rest.onBytes(frames, frames.length, stamp);
    }
    if (this.takenBytes >= WINDOW_STEP_BYTES) this.sendWindowUpdate();
  }

  onWritten(atUs: number, writeUs: number): void {
    this.rest.onWritten(atUs, writeUs);
  }

  onClose(error: Error | null): void {
    this.rest.onClose(error);
  }

  /** A frame with a flag is padded or ends its stream, and is left to Node. */
  private beginFrame(): void {
    const { header } = this;
    this.headerLength = 0;
    this.payloadLeft = header.readUIntBE(0, 3);
    const sink =
      header[3] === DATA ? this.sinks.get(header.readUInt32BE(5) & STREAM_ID_MASK) : undefined;
    this.sink = sink?.takesFrames && header[4] === 0 ? sink : null;
    if (this.sink !== null) this.takenBytes += this.payloadLeft;
    else if (sink !== undefined) sink.forwardedBytes += this.payloadLeft;
  }

  private sendWindowUpdate(): void {
    const frame = Buffer.alloc(HEADER_BYTES + 4);
    frame.writeUIntBE(4, 0, 3);
    frame[3] = WINDOW_UPDATE;
    frame.writeUInt32BE(this.takenBytes, HEADER_BYTES);
    this.takenBytes = 0;
    this.socket.write(frame);
  }
}

function appended(pieces: Buffer[] | null, piece: Buffer): Buffer[] {
  if (pieces === null) return [piece];
  pieces.push(piece);
  return pieces;
}
