/** A dataset's content as a stream, whatever it was compressed or encoded with. */
import { createHash } from 'node:crypto';
import { createReadStream } from 'node:fs';
import { stat } from 'node:fs/promises';
import { pipeline, type Readable } from 'node:stream';
import { createGunzip } from 'node:zlib';
import { errorCode, errorMessage } from '../../core/errors.js';
import { detectEncoding, openDecoder, type SavedAs } from '../../io/encoding.js';
import { unreadableFile } from '../../io/read-file.js';
import { printable } from '../../io/text.js';
import { badDataset } from './table.js';

const CHUNK_BYTES = 256 * 1024;

export interface DatasetFile extends SavedAs {
  readonly path: string;
  readonly isGzipped: boolean;
  /** Its first bytes, unzipped. */
  readonly sample: Buffer;
  readonly isSampleWhole: boolean;
}

/** Changes whenever the file's content can have. */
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
  // The pipeline hands a failure on to its last stream, where the loop meets it.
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
  const sample = isGzipped ? await readSample(path, true) : start;
  const isSampleWhole = sample.length < CHUNK_BYTES;
  return { path, isGzipped, sample, isSampleWhole, ...detectEncoding(sample, isSampleWhole) };
}

/** The whole lines of the sample, for telling the format. */
export function sampleText(file: DatasetFile): string {
  const decoded = openDecoder(file.encoding)(file.sample.subarray(file.markBytes));
  const text = decoded.replace(/\r\n?/g, '\n');
  return file.isSampleWhole ? text : text.slice(0, text.lastIndexOf('\n') + 1 || undefined);
}

/** Whether `readText` gives the file's own bytes, so that a row can be found again by its offset. */
export function isReadInPlace(file: DatasetFile): boolean {
  return !file.isGzipped && !file.encoding.startsWith('utf-16');
}

/**
 * The content after any byte-order mark, with UTF-16 turned into UTF-8. Other bytes pass as they
 * are, and each row is decoded by itself: the first accent may come long after the sample.
 */
export async function* readText(file: DatasetFile): AsyncGenerator<Buffer> {
  const decode = file.encoding.startsWith('utf-16') ? openDecoder(file.encoding) : null;
  let toSkip = file.markBytes;
  for await (const whole of readBytes(file.path, file.isGzipped)) {
    const chunk = whole.subarray(toSkip);
    toSkip = Math.max(0, toSkip - whole.length);
    yield decode === null ? chunk : Buffer.from(decode(chunk));
  }
}
