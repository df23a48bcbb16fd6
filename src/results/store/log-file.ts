/**
 * An append-only file of MessagePack values. Each entry is its length and its CRC-32, as 32-bit
 * little-endian numbers, and then the value. A crash can tear only the last entry.
 */
import { createReadStream, createWriteStream, type WriteStream } from 'node:fs';
import { crc32 } from 'node:zlib';
import { Packr } from 'msgpackr/pack';
import { errorMessage } from '../../core/errors.js';

const HEADER_BYTES = 8;
const MAX_ENTRY_BYTES = 1024 * 1024 * 1024;
const MAX_BACKLOG_BYTES = 64 * 1024 * 1024;

/** Standard maps and plain numbers, so that any language can read the files. */
const packer = new Packr({
  useRecords: false,
  mapsAsObjects: true,
  encodeUndefinedAsNil: true,
  int64AsType: 'number',
});

export function encodeEntry(value: unknown): Buffer {
  const packed = packer.pack(value);
  const entry = Buffer.allocUnsafe(HEADER_BYTES + packed.length);
  entry.writeUInt32LE(packed.length, 0);
  entry.writeUInt32LE(crc32(packed), 4);
  packed.copy(entry, HEADER_BYTES);
  return entry;
}

/** Never blocks or throws: a full or slow disk loses entries but does not stop the run. */
export class LogWriter {
  /** Why entries were dropped, if any were. */
  writeError: string | null = null;
  private readonly stream: WriteStream;
  private readonly closed: Promise<void>;

  constructor(path: string) {
    this.stream = createWriteStream(path, { flags: 'wx' });
    this.stream.on('error', (error) => {
      this.writeError = errorMessage(error);
    });
    this.closed = new Promise((resolve) => this.stream.once('close', resolve));
  }

  append(value: unknown): void {
    if (this.stream.destroyed) return;
    if (this.stream.writableLength > MAX_BACKLOG_BYTES) this.writeError = 'the disk fell behind';
    else this.stream.write(encodeEntry(value));
  }

  close(): Promise<void> {
    this.stream.end();
    return this.closed;
  }
}

/** `torn`: the file ends inside an entry. `corrupt`: an entry has a bad length or checksum. */
export type Damage = 'torn' | 'corrupt';

/** Streams the complete entries in constant memory. Stops at the first damage and reports it. */
export async function* readLog(
  path: string,
  onDamage: (damage: Damage) => void = () => {},
): AsyncGenerator<unknown> {
  let chunks: Buffer[] = [];
  let bufferedBytes = 0;
  let neededBytes = HEADER_BYTES;

  for await (const chunk of createReadStream(path, { highWaterMark: 1024 * 1024 })) {
    chunks.push(chunk);
    bufferedBytes += chunk.length;
    if (bufferedBytes < neededBytes) continue;

    let bytes = Buffer.concat(chunks);
    for (neededBytes = HEADER_BYTES; bytes.length >= neededBytes; neededBytes = HEADER_BYTES) {
      neededBytes = HEADER_BYTES + bytes.readUInt32LE(0);
      if (neededBytes === HEADER_BYTES || neededBytes > MAX_ENTRY_BYTES) return onDamage('corrupt');
      if (bytes.length < neededBytes) break;
      const packed = bytes.subarray(HEADER_BYTES, neededBytes);
      if (crc32(packed) !== bytes.readUInt32LE(4)) return onDamage('corrupt');
      yield packer.unpack(packed);
      bytes = bytes.subarray(neededBytes);
    }
    chunks = [bytes];
    bufferedBytes = bytes.length;
  }
  if (bufferedBytes > 0) onDamage('torn');
}
