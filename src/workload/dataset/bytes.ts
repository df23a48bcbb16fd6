/** Streams a dataset's content, decompressed and decoded. */
import { isAscii, isUtf8 } from 'node:buffer';
import { createHash } from 'node:crypto';
import { createReadStream, readFileSync, statSync } from 'node:fs';
import { stat } from 'node:fs/promises';
import { pipeline, type Readable } from 'node:stream';
import { createGunzip } from 'node:zlib';
import { errorCode, errorMessage, UserError } from '../../core/errors.js';
import { decoderFor, unreadableFile } from '../../io/read-file.js';
import { formatNumber, printable } from '../../io/text.js';
import { badDataset, MAX_ROW_BYTES } from './table.js';

const CHUNK_BYTES = 256 * 1024;
const MAX_LINES = 100_000_000;
/** Real datasets unzip to 3 to 20 times their size. Up to `FREE_UNZIPPED_BYTES`, any ratio is allowed. */
const MAX_UNZIP_RATIO = 200;
const FREE_UNZIPPED_BYTES = 128 * 1024 * 1024;
const LF = 0x0a;
const REPLACEMENT_CHARACTER = '\ufffd';

export interface DatasetFile {
  readonly path: string;
  readonly isGzipped: boolean;
  /** Its first bytes, unzipped. */
  readonly sample: Buffer;
  /** As the user named it; undefined to detect it. */
  readonly encoding: string | undefined;
  /** Why the text that has been read so far may be garbled. Set by `readText`. */
  encodingDoubt: string | null;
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
    fix: 'Give an ordinary file. It may be gzipped.',
  });
}

function unzipsTooFar(path: string): UserError {
  return badDataset(path, {
    problem: `unzips to over 128 MiB and over ${MAX_UNZIP_RATIO} times its size, the limit`,
    fix: 'Check that it is the right file. If so, unzip it, or keep only the rows that the run needs.',
  });
}

function openChunks(path: string, size: number, isGzipped: boolean): Readable | Buffer[] {
  // A stream costs more than reading a small file, and a folder may hold thousands.
  if (size < CHUNK_BYTES && !isGzipped) return [readFileSync(path)];

  const file = createReadStream(path, { highWaterMark: CHUNK_BYTES });
  // The pipeline destroys its last stream with any error, so iteration throws it.
  return isGzipped ? pipeline(file, createGunzip({ chunkSize: CHUNK_BYTES }), () => {}) : file;
}

export async function* readBytes(path: string, isGzipped: boolean): AsyncGenerator<Buffer> {
  try {
    const { size } = statSync(path);
    const maxBytes = Math.max(FREE_UNZIPPED_BYTES, size * MAX_UNZIP_RATIO);
    let bytes = 0;
    for await (const chunk of openChunks(path, size, isGzipped)) {
      bytes += chunk.length;
      if (bytes > maxBytes) throw unzipsTooFar(path);
      yield chunk;
    }
  } catch (error) {
    if (error instanceof UserError) throw error;
    if (!errorCode(error)?.startsWith('Z_')) throw unreadableFile(path, 'dataset', error);
    throw badDataset(path, {
      problem: 'is a gzip file that is damaged or cut short',
      evidence: printable(errorMessage(error)),
      fix: 'Download or copy it again.',
    });
  }
}

/** A file that fits in its sample is not read again, since a folder may hold thousands. */
function chunksOf({ path, isGzipped, sample }: DatasetFile): AsyncIterable<Buffer> | Buffer[] {
  return sample.length < CHUNK_BYTES ? [sample] : readBytes(path, isGzipped);
}

/** Refuses a file past a limit. Parsing is far slower than this pass, and would get there late. */
export async function checkSize(file: DatasetFile, signal?: AbortSignal): Promise<void> {
  let lines = 0;
  for await (const chunk of chunksOf(file)) {
    signal?.throwIfAborted();
    for (let at = chunk.indexOf(LF); at !== -1; at = chunk.indexOf(LF, at + 1)) lines++;
    if (lines <= MAX_LINES) continue;
    throw badDataset(file.path, {
      problem: `has more than ${formatNumber(MAX_LINES)} lines, the limit`,
      fix: 'Keep only the rows that the run needs.',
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

export async function openDatasetFile(path: string, encoding?: string): Promise<DatasetFile> {
  await fileStamp(path);
  const start = await readSample(path, false);
  const isGzipped = start[0] === 0x1f && start[1] === 0x8b;
  const sample = isGzipped ? await readSample(path, true) : start;
  return { path, isGzipped, sample, encoding, encodingDoubt: null };
}

export function notText(path: string): UserError {
  return badDataset(path, {
    problem: 'is neither Parquet nor text, or is UTF-32',
    fix: 'Give Parquet, or JSON, JSONL, CSV or plain text saved as UTF-8, or name its encoding with --dataset-encoding.',
  });
}

/** Ends each chunk on an ASCII byte, so that no UTF-8 character is split between two. */
async function* readWholeCharacters(file: DatasetFile): AsyncGenerator<Buffer> {
  let tail: Buffer = Buffer.alloc(0);
  for await (const chunk of chunksOf(file)) {
    const bytes = tail.length === 0 ? chunk : Buffer.concat([tail, chunk]);
    const end = bytes.findLastIndex((byte) => byte < 0x80) + 1;
    tail = bytes.subarray(end);
    if (tail.length > MAX_ROW_BYTES) throw notText(file.path);
    yield bytes.subarray(0, end);
  }
  yield tail;
}

/** Why a chunk's text may not be what its author wrote; null if nothing suggests it. */
function doubtAbout(
  chunk: Buffer,
  decoded: Buffer,
  encoding: string,
  isNamed: boolean,
): string | null {
  const isGuess = !isNamed && !/^(utf|ascii)/i.test(encoding);
  if (!isGuess && isUtf8(chunk)) return null;
  const text = decoded.toString();
  const at = isGuess ? text.search(/\P{ASCII}/u) : text.indexOf(REPLACEMENT_CHARACTER);
  if (at === -1) return null;

  const example = printable(text.slice(Math.max(0, at - 15), at + 25));
  const problem = isGuess
    ? `It is not UTF-8, so it was read as ${encoding}`
    : `It was read as ${encoding}, in which some of its bytes are invalid`;
  return `${problem}: "${example}". If that is garbled, name the encoding with --dataset-encoding, such as shift_jis, gbk or windows-1251.`;
}

/**
 * The content as UTF-8. In a large file the first non-ASCII byte may come late, and only that chunk
 * shows the encoding. From there, the file is transcoded unless that changes nothing.
 */
export async function* readText(file: DatasetFile): AsyncGenerator<TextChunk> {
  let source: Awaited<ReturnType<typeof decoderFor>> | null = null;
  const isNamed = file.encoding !== undefined;
  let isTranscoded = false;
  for await (const chunk of readWholeCharacters(file)) {
    let bytes = chunk;
    if (source === null || (!isNamed && source.encoding === 'ascii' && !isAscii(chunk))) {
      // Detection is slow, which adds up over a folder. Of ASCII bytes, only NUL suggests UTF-16.
      const evident = isAscii(chunk) && !chunk.includes(0) ? 'ascii' : undefined;
      source = await decoderFor(chunk, file.encoding ?? evident);
      if (isNamed || source.encoding !== 'ascii') bytes = Buffer.from(source.decoder.write(chunk));
      isTranscoded = isNamed || !bytes.equals(chunk);
    } else if (isTranscoded) {
      bytes = Buffer.from(source.decoder.write(chunk));
    }
    file.encodingDoubt ??= doubtAbout(chunk, bytes, source.encoding, isNamed);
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
