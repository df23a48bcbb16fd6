import { isUtf8 } from 'node:buffer';
import { brotliDecompressSync, gunzipSync } from 'node:zlib';
import { decompress } from 'fzstd';
import {
  type AsyncBuffer,
  asyncBufferFromFile,
  type Compressors,
  parquetMetadataAsync,
  parquetReadObjects,
} from 'hyparquet';
import { errorMessage, UserError } from '../../core/errors.js';
import { printable } from '../../io/text.js';
import { type DatasetFile, readBytes } from './bytes.js';
import { badDataset, type RawRow, type Table } from './table.js';

/** Parquet's metadata is at the end, so a gzipped file must be unzipped into memory. */
const MAX_UNZIPPED_BYTES = 512 * 1024 * 1024;
/** The first batch is small, since format detection needs no more. */
const FIRST_ROWS = 64;

const compressors: Compressors = {
  GZIP: (input) => new Uint8Array(gunzipSync(input)),
  BROTLI: (input) => new Uint8Array(brotliDecompressSync(input)),
  ZSTD: (input, length) => decompress(input, new Uint8Array(length)),
};

/** As text, because a Date would lose what is finer than a millisecond. */
function instantText(microseconds: bigint): string {
  const second = new Date(Number(microseconds / 1_000_000n) * 1000).toISOString().slice(0, -5);
  return `${second}.${String(microseconds % 1_000_000n).padStart(6, '0')}Z`;
}

const parsers = {
  timestampFromMilliseconds: (time: bigint) => instantText(time * 1000n),
  timestampFromMicroseconds: instantText,
  timestampFromNanoseconds: (time: bigint) => instantText(time / 1000n),
};

/** Converts a Parquet value to what `parseRowJson` would give. */
function plainValue(value: unknown, name = ''): unknown {
  if (typeof value === 'bigint') return Number.isSafeInteger(Number(value)) ? Number(value) : value;
  if (typeof value !== 'object' || value === null) return value;
  if (Array.isArray(value)) return value.map((item) => plainValue(item));
  if (value instanceof Date) return value.toISOString();
  if (value instanceof Uint8Array) {
    // Older writers do not mark text as such. Hugging Face holds a media file as `bytes`.
    const bytes = Buffer.from(value.buffer, value.byteOffset, value.length);
    if (name === 'bytes') return bytes.toString('base64');
    return isUtf8(bytes) ? bytes.toString() : { bytes: bytes.toString('base64') };
  }
  const fields = Object.entries(value).map(([key, inner]) => [key, plainValue(inner, key)]);
  return Object.fromEntries(fields);
}

async function unzipped(path: string): Promise<AsyncBuffer> {
  const chunks: Buffer[] = [];
  let length = 0;
  for await (const chunk of readBytes(path, true)) {
    chunks.push(chunk);
    length += chunk.length;
    if (length <= MAX_UNZIPPED_BYTES) continue;
    throw badDataset(path, { problem: 'is gzipped Parquet of over 512 MiB', fix: 'Unzip it.' });
  }
  const bytes = Buffer.concat(chunks);
  return {
    byteLength: length,
    slice: (from, to) => new Uint8Array(bytes.subarray(from, to)).buffer,
  };
}

async function* parquetRows({ path, isGzipped }: DatasetFile): AsyncGenerator<RawRow[]> {
  try {
    const file = await (isGzipped ? unzipped(path) : asyncBufferFromFile(path));
    const metadata = await parquetMetadataAsync(file);
    let rowStart = 0;
    let groupEnd = 0;
    for (const group of metadata.row_groups) {
      groupEnd += Number(group.num_rows);
      while (rowStart < groupEnd) {
        const rowEnd = rowStart === 0 ? Math.min(FIRST_ROWS, groupEnd) : groupEnd;
        const options = { file, metadata, compressors, parsers, utf8: false, rowStart, rowEnd };
        const rows = await parquetReadObjects(options);
        yield rows.map((row, at) => ({ line: rowStart + at + 1, value: plainValue(row) }));
        rowStart = rowEnd;
      }
    }
  } catch (error) {
    if (error instanceof UserError) throw error;
    throw badDataset(path, {
      problem: 'is a Parquet file that cannot be read',
      evidence: printable(errorMessage(error), 200),
      fix: 'If it was cut short, fetch it again. Else save it with Snappy, Zstandard, gzip or Brotli.',
    });
  }
}

export function parquetTable(file: DatasetFile): Table {
  return { decimalMark: '.', batches: parquetRows(file) };
}
