/** Copies files that may still be growing, in chunks that can safely be sent twice. */
import type { Stats } from 'node:fs';
import { constants, mkdir, open, readdir, rename, stat } from 'node:fs/promises';
import { dirname, join, posix } from 'node:path';

export const CHUNK_BYTES = 1024 * 1024;

export interface FileEntry {
  /** Relative, with forward slashes. */
  readonly name: string;
  readonly size: number;
  /** Changes when the file is replaced, and not when a log grows. */
  readonly version: string;
}

export interface FileChunk {
  readonly offset: number;
  readonly bytes: Buffer;
  /** The size of a file that must appear atomically; null when appending to a log. */
  readonly wholeSize: number | null;
}

/** Returns no bytes if the file has been replaced since it was listed. */
type ReadChunk = (file: FileEntry, offset: number) => Promise<Buffer>;
export type WriteChunk = (name: string, chunk: FileChunk) => Promise<unknown>;

function versionOf(path: string, { ino, mtimeMs }: Stats): string {
  return path.endsWith('.msgpack') ? String(ino) : `${ino}-${mtimeMs}`;
}

/** Whether a name from another host is free of path traversal and unusual characters. */
export function isSafeName(name: string): boolean {
  return name.length <= 200 && name.split('/').every((step) => /^\w[\w.-]*$/.test(step));
}

export async function describeFile(path: string, name: string): Promise<FileEntry> {
  const stats = await stat(path);
  return { name, size: stats.size, version: versionOf(path, stats) };
}

/** Lists a folder recursively, skipping temporary files and files deleted meanwhile. */
export async function listFiles(root: string, under = ''): Promise<FileEntry[]> {
  const found: FileEntry[] = [];
  for (const entry of await readdir(join(root, under), { withFileTypes: true }).catch(() => [])) {
    const name = posix.join(under, entry.name);
    if (entry.isDirectory()) {
      found.push(...(await listFiles(root, name)));
    } else if (!name.endsWith('.tmp') && isSafeName(name)) {
      const file = await describeFile(join(root, name), name).catch(() => null);
      if (file !== null) found.push(file);
    }
  }
  return found;
}

export async function readChunk(path: string, file: FileEntry, offset: number): Promise<Buffer> {
  const handle = await open(path);
  try {
    if (versionOf(path, await handle.stat()) !== file.version) return Buffer.alloc(0);
    const bytes = Buffer.allocUnsafe(Math.max(0, Math.min(CHUNK_BYTES, file.size - offset)));
    return bytes.subarray(0, (await handle.read(bytes, 0, bytes.length, offset)).bytesRead);
  } finally {
    await handle.close();
  }
}

async function sizeOf(path: string): Promise<number> {
  return (await stat(path).catch(() => null))?.size ?? 0;
}

export async function writeChunk(
  path: string,
  { offset, bytes, wholeSize }: FileChunk,
): Promise<void> {
  const target = wholeSize === null ? path : `${path}.tmp`;
  if ((await sizeOf(target)) < offset) {
    const repeatsLastChunk = wholeSize !== null && (await sizeOf(path)) === wholeSize;
    if (repeatsLastChunk) return;
    throw new Error(`A chunk at byte ${offset} would leave a gap in ${path}.`);
  }

  await mkdir(dirname(path), { recursive: true });
  const handle = await open(target, constants.O_WRONLY | constants.O_CREAT);
  try {
    for (let done = 0; done < bytes.length; ) {
      done += (await handle.write(bytes, done, bytes.length - done, offset + done)).bytesWritten;
    }
    if (offset + bytes.length === wholeSize) await handle.truncate(wholeSize);
  } finally {
    await handle.close();
  }
  if (offset + bytes.length === wholeSize) await rename(target, path);
}

/** Tracks how much of each file has been copied, so that each pass transfers only new bytes. */
export class Copier {
  private readonly copied = new Map<string, FileEntry>();

  constructor(
    private readonly read: ReadChunk,
    private readonly write: WriteChunk,
  ) {}

  /** False if a file was replaced while it was read, so that another pass is needed. */
  async copy(files: readonly FileEntry[]): Promise<boolean> {
    let isCopied = true;
    for (const file of files) isCopied = (await this.copyFile(file)) && isCopied;
    return isCopied;
  }

  private async copyFile(file: FileEntry): Promise<boolean> {
    const earlier = this.copied.get(file.name);
    const isGrowth = earlier?.version === file.version;
    let offset = isGrowth ? earlier.size : 0;
    if (isGrowth && offset >= file.size) return true;

    do {
      const bytes = await this.read(file, offset);
      if (bytes.length === 0 && file.size > 0) return false;
      await this.write(file.name, { offset, bytes, wholeSize: isGrowth ? null : file.size });
      offset += bytes.length;
    } while (offset < file.size);
    this.copied.set(file.name, file);
    return true;
  }
}
