import { TransportError } from '../../core/transport.js';

const LF = 0x0a;
const CR = 0x0d;
const MAX_SIZE_LINE_BYTES = 4096;
const MAX_CHUNK_BYTES = 2 ** 40;

const HEX_VALUES = new Int8Array(256).fill(-1);
for (let value = 0; value < 16; value++) {
  HEX_VALUES[value.toString(16).charCodeAt(0)] = value;
  HEX_VALUES[value.toString(16).toUpperCase().charCodeAt(0)] = value;
}

export interface ChunkSink {
  onChunkData(bytes: Buffer, start: number, end: number): void;
}

function malformed(): TransportError {
  return new TransportError('bad-http', 'The chunked encoding of the reply is malformed.');
}

/** Reads the chunks of an HTTP/1.1 body, up to the size line of the last one. */
export class ChunkReader {
  private phase: 'size' | 'extension' | 'data' | 'after-data' = 'size';
  private size = 0;
  private lineLength = 0;

  /** Returns the offset after the last chunk's size line, or -1 while the body goes on. */
  push(bytes: Buffer, start: number, end: number, sink: ChunkSink): number {
    let at = start;
    while (at < end) {
      if (this.phase === 'data') {
        const stop = Math.min(end, at + this.size);
        this.size -= stop - at;
        if (this.size === 0) this.phase = 'after-data';
        sink.onChunkData(bytes, at, stop);
        at = stop;
      } else if (this.takeFramingByte(bytes[at++] as number)) {
        return at;
      }
    }
    return -1;
  }

  /** True when the byte ends the size line of the last chunk. */
  private takeFramingByte(byte: number): boolean {
    if (this.phase === 'after-data') {
      if (byte === LF) this.phase = 'size';
      else if (byte !== CR) throw malformed();
      return false;
    }

    const digit = HEX_VALUES[byte] as number;
    if (digit === -1 && this.lineLength === 0) throw malformed();
    if (byte === LF) {
      this.lineLength = 0;
      this.phase = this.size === 0 ? 'size' : 'data';
      return this.size === 0;
    }

    if (digit === -1) this.phase = 'extension';
    else if (this.phase === 'size') this.size = this.size * 16 + digit;
    if (++this.lineLength > MAX_SIZE_LINE_BYTES || this.size > MAX_CHUNK_BYTES) throw malformed();
    return false;
  }
}
