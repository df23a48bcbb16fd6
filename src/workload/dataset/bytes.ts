/** Streams a dataset's content, decompressed and decoded. */
import { isAscii } from 'node:buffer';
import { createHash } from 'node:crypto';
import { createReadStream } from 'node:fs';
import { stat } from 'node:fs/promises';
import { pipeline, type Readable } from 'node:stream';
import { createGunzip } from 'node:zlib';
import { errorCode, errorMessage, type UserError } from '../../core/errors.js';
import { decoderFor, unreadableFile } from '../../io/read-file.js';
import { printable } from '../../io/text.js';
import { badDataset, MAX_ROW_BYTES } from './table.js';

const CHUNK_BYTES = 256 * 1024;

export interface DatasetFile {
  readonly path: string;
  readonly isGzipped: boolean;
  /** Its first bytes, unzipped. */
  readonly sample: Buffer;
}

/** A chunk of a dataset's text, as UTF-8. */
export interface TextChunk {
  readonly bytes: Buffer;
  /** Whether the text so far is the file's own bytes, so that a row can be read again by offset. */
  readonly isInPlace: boolean;
}

/** Changes whenever the file's content may have changed. */
export async function fileStamp(path: string): Promise<string> {
  const stats = await stat(path).catch((error: unknown) => {
    throw unreadableFile(path, 'dataset', error);
  });
  if (stats.isFile()) return [stats.size, stats.mtimeMs, stats.ctimeMs, stats.ino].join(' ');
  throw badDataset(path, {
    problem: stats.isDirectory() ? 'is a folder' : 'is a pipe or a device',
    fix: 'Give one ordinary file. It may be gzipped.',
  });
}

export async function* readBytes(path: string, isGzipped: boolean): AsyncGenerator<Buffer> {
  const file = createReadStream(path, { highWaterMark: CHUNK_BYTES });
  // The pipeline destroys its last stream with any error, so iteration throws it.
  const stream: Readable = isGzipped
    ? pipeline(file, createGunzip({ chunkSize: CHUNK_BYTES }), () => {})
    : file;
  try {
    yield* stream;
  } catch (error) {
    if (!errorCode(error)?.startsWith('Z_')) throw unreadableFile(path, 'dataset', error);
    throw badDataset(path, {
      problem: 'is a gzip file that is damaged or cut short',
      evidence: printable(errorMessage(error)),
      fix: 'Download or copy it again.',
    });
  }
}

export async function fileDigest(path: string): Promise<string> {
  const hash = createHash('sha256');
  for await (const chunk of readBytes(path, false)) hash.update(chunk);
  return hash.digest('hex');
}

async function readSample(path: string, isGzipped: boolean): Promise<Buffer> {
  let sample = Buffer.alloc(0);
  for await (const chunk of readBytes(path, isGzipped)) {
    sample = Buffer.concat([sample, chunk]);
    if (sample.length >= CHUNK_BYTES) break;
  }
  return sample.subarray(0, CHUNK_BYTES);
}

export async function openDatasetFile(path: string): Promise<DatasetFile> {
  await fileStamp(path);
  const start = await readSample(path, false);
  const isGzipped = start[0] === 0x1f && start[1] === 0x8b;
  return { path, isGzipped, sample: isGzipped ? await readSample(path, true) : start };
}

export function notText(path: string): UserError {
  return badDataset(path, {
    problem: 'is neither Parquet nor text, or is UTF-32',
    fix: 'Give Parquet, or JSON, JSONL, CSV or plain text saved as UTF-8.',
  });
}

/** Ends each chunk on an ASCII byte, so that no UTF-8 character is split between two. */
async function* readWholeCharacters({ path, isGzipped }: DatasetFile): AsyncGenerator<Buffer> {
  let tail: Buffer = Buffer.alloc(0);
  for await (const chunk of readBytes(path, isGzipped)) {
    const bytes = tail.length === 0 ? chunk : Buffer.concat([tail, chunk]);
    const end = bytes.findLastIndex((byte) => byte < 0x80) + 1;
    tail = bytes.subarray(end);
    if (tail.length > MAX_ROW_BYTES) throw notText(path);
    yield bytes.subarray(0, end);
  }
  yield tail;
}

/**
 * The content as UTF-8. In a large file the first non-ASCII byte may come late, and only that chunk
 * shows the encoding. From there, the file is transcoded unless that changes nothing.
 */
export async function* readText(file: DatasetFile): AsyncGenerator<TextChunk> {
  let source: Awaited<ReturnType<typeof decoderFor>> | null = null;
  let isTranscoded = false;
  for await (const chunk of readWholeCharacters(file)) {
    let bytes = chunk;
    if (source === null || (source.encoding === 'ascii' && !isAscii(chunk))) {
      source = await decoderFor(chunk);
      bytes = Buffer.from(source.decoder.write(chunk));
      isTranscoded = !bytes.equals(chunk);
    } else if (isTranscoded) {
      bytes = Buffer.from(source.decoder.write(chunk));
    }
    yield { bytes, isInPlace: !file.isGzipped && !isTranscoded };
  }
  if (isTranscoded) yield { bytes: Buffer.from(source?.decoder.end() ?? ''), isInPlace: false };
}

/** The first whole lines, for detecting the format. */
export async function sampleText(file: DatasetFile): Promise<string> {
  let text = '';
  for await (const { bytes } of readText(file)) {
    text += bytes.toString();
    if (Buffer.byteLength(text) >= CHUNK_BYTES) break;
  }
  text = text.replace(/\r\n?/g, '\n');
  const isWhole = file.sample.length < CHUNK_BYTES;
  return isWhole ? text : text.slice(0, text.lastIndexOf('\n') + 1 || undefined);
}
