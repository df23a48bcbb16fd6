/**
 * Cache files for results that are slow to compute. Layout: payload, metadata as JSON, the
 * metadata's length, and a checksum. A file that is missing, damaged or of another version is
 * rebuilt.
 */

import { createHash, randomUUID } from 'node:crypto';
import * as fs from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { crc32 } from 'node:zlib';
import { cacheFolder } from '../core/cache.js';
import { errorMessage, type UserError, userError } from '../core/errors.js';
import { printable } from '../io/text.js';

/** Increment it whenever a layout changes, or the way a dataset is read or counted. */
const VERSION = 6;
const TRAILER_BYTES = 8;
const BLOCK_BYTES = 1024 * 1024;
const ABANDONED_AFTER_MS = 24 * 3_600_000;

export interface CachedFile<Facts> {
  /** Open for reading. The caller closes it. */
  readonly fd: number;
  readonly payloadBytes: number;
  readonly facts: Facts;
}

export function digestOf(content: string | Uint8Array): string {
  return createHash('sha256').update(content).digest('hex');
}

export function cacheName(kind: string, key: readonly unknown[]): string {
  return `${kind}-${digestOf(JSON.stringify(key)).slice(0, 32)}`;
}

/** The user's cache, then a private temporary folder for when that one is read-only. */
export function cacheFolders(): string[] {
  const uid = process.getuid?.();
  const temporary = join(tmpdir(), `loadgen-cache-${uid ?? 'user'}`);
  let isOwned = true;
  try {
    isOwned = uid === undefined || fs.lstatSync(temporary).uid === uid;
  } catch {
    // The folder does not exist yet.
  }
  const roots = isOwned ? [cacheFolder(), temporary] : [cacheFolder()];
  return roots.map((root) => join(root, `workload-${VERSION}`));
}

export function readAt(fd: number, position: number, length: number): Buffer {
  const bytes = Buffer.allocUnsafe(length);
  return bytes.subarray(0, fs.readSync(fd, bytes, 0, length, position));
}

function verify<Facts>(fd: number): CachedFile<Facts> {
  const end = fs.fstatSync(fd).size - TRAILER_BYTES;
  const trailer = readAt(fd, Math.max(0, end), TRAILER_BYTES);
  const block = Buffer.allocUnsafe(Math.min(BLOCK_BYTES, end));
  let checksum = 0;
  for (let at = 0; at < end; at += BLOCK_BYTES) {
    const length = fs.readSync(fd, block, 0, Math.min(BLOCK_BYTES, end - at), at);
    checksum = crc32(block.subarray(0, length), checksum);
  }
  if (checksum !== trailer.readUInt32LE(4)) throw new Error('The checksum differs.');
  const payloadBytes = end - trailer.readUInt32LE(0);
  const facts = JSON.parse(readAt(fd, payloadBytes, end - payloadBytes).toString());
  return { fd, payloadBytes, facts };
}

/** The first intact file of this name whose metadata is accepted, else null. */
export function openCached<Facts>(
  name: string,
  accept: (facts: Facts) => boolean = () => true,
): CachedFile<Facts> | null {
  for (const folder of cacheFolders()) {
    let fd: number | null = null;
    try {
      fd = fs.openSync(join(folder, name), 'r');
      const file = verify<Facts>(fd);
      if (accept(file.facts)) return file;
    } catch {
      // A missing or damaged file is rebuilt by the caller.
    }
    if (fd !== null) fs.closeSync(fd);
  }
  return null;
}

function removeAbandoned(folder: string): void {
  for (const name of fs.readdirSync(folder).filter((entry) => entry.endsWith('.part'))) {
    const stats = fs.statSync(join(folder, name), { throwIfNoEntry: false });
    const isAbandoned = stats !== undefined && Date.now() - stats.mtimeMs > ABANDONED_AFTER_MS;
    if (isAbandoned) fs.rmSync(join(folder, name), { force: true });
  }
}

function cannotWrite(error: unknown): UserError {
  return userError('cache-unwritable', {
    problem: "The dataset's index could not be written to any cache folder.",
    evidence: printable(errorMessage(error)),
    fix: 'Set LOADGEN_CACHE to a folder that can be written.',
  });
}

/** Writes to a temporary name, so that no reader sees a partial file. Blocking: use before the load. */
export class CacheWriter {
  /** The bytes appended so far. */
  position = 0;
  private checksum = 0;
  private readonly fd: number;
  private readonly path: string;
  private readonly partPath: string;

  constructor(name: string) {
    let failure: unknown;
    for (const folder of cacheFolders()) {
      try {
        fs.mkdirSync(folder, { recursive: true, mode: 0o700 });
        removeAbandoned(folder);
        this.path = join(folder, name);
        this.partPath = `${this.path}.${randomUUID()}.part`;
        this.fd = fs.openSync(this.partPath, 'wx+', 0o600);
        return;
      } catch (error) {
        failure ??= error;
      }
    }
    throw cannotWrite(failure);
  }

  append(bytes: Uint8Array): void {
    if (bytes.length === 0) return;
    try {
      fs.writeFileSync(this.fd, bytes);
    } catch (error) {
      throw cannotWrite(error);
    }
    this.checksum = crc32(bytes, this.checksum);
    this.position += bytes.length;
  }

  /** Reads back what was appended. */
  read(position: number, length: number): Buffer {
    return readAt(this.fd, position, length);
  }

  commit<Facts>(facts: Facts): CachedFile<Facts> {
    const payloadBytes = this.position;
    this.append(Buffer.from(JSON.stringify(facts)));
    const trailer = Buffer.alloc(TRAILER_BYTES);
    trailer.writeUInt32LE(this.position - payloadBytes, 0);
    trailer.writeUInt32LE(this.checksum, 4);
    this.append(trailer);
    try {
      fs.renameSync(this.partPath, this.path);
    } catch {
      // The file cannot be kept for later runs, but this run can use the open descriptor.
      fs.rmSync(this.partPath, { force: true });
    }
    return { fd: this.fd, payloadBytes, facts };
  }

  abandon(): void {
    fs.closeSync(this.fd);
    fs.rmSync(this.partPath, { force: true });
  }
}

/** Reads a small cache file into memory. */
export function readCached<Facts>(name: string): { facts: Facts; payload: Buffer } | null {
  const file = openCached<Facts>(name);
  if (file === null) return null;
  const payload = readAt(file.fd, 0, file.payloadBytes);
  fs.closeSync(file.fd);
  return { facts: file.facts, payload };
}

/** Writes a small cache file. Failure is ignored: it only slows the next run's start. */
export function writeCached(
  name: string,
  facts: unknown,
  payload: Uint8Array = new Uint8Array(),
): void {
  let writer: CacheWriter | null = null;
  try {
    writer = new CacheWriter(name);
    writer.append(payload);
    fs.closeSync(writer.commit(facts).fd);
  } catch {
    writer?.abandon();
  }
}
