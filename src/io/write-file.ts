import { randomUUID } from 'node:crypto';
import { createWriteStream } from 'node:fs';
import { rename, rm } from 'node:fs/promises';
import { pipeline } from 'node:stream/promises';

type Chunk = string | Uint8Array;

/** Writes a temporary file, syncs it and renames it, so that a reader never finds a partial one. */
export async function writeAtomically(
  path: string,
  content: Chunk | Iterable<Chunk> | AsyncIterable<Chunk>,
): Promise<void> {
  const temporary = `${path}.${randomUUID().slice(0, 8)}.tmp`;
  const chunks = typeof content === 'string' || content instanceof Uint8Array ? [content] : content;
  try {
    await pipeline(chunks, createWriteStream(temporary, { flush: true }));
    await rename(temporary, path);
  } catch (error) {
    await rm(temporary, { force: true }).catch(() => {});
    throw error;
  }
}

export function writeJson(path: string, value: unknown, indent = 2): Promise<void> {
  return writeAtomically(path, `${JSON.stringify(value, null, indent)}\n`);
}
