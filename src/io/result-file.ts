/** Files that the user asked for by path, outside the run folder. */
import { constants, createWriteStream, existsSync } from 'node:fs';
import { access, lstat, mkdir, stat } from 'node:fs/promises';
import { dirname } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { EXIT, errorMessage, type UserError, userError } from '../core/errors.js';
import { printable } from './text.js';
import { writeAtomically } from './write-file.js';

function notWritable(path: string, error: unknown, fix: string, exitCode: number): UserError {
  const problem = `Cannot write ${printable(path)}.`;
  const evidence = printable(errorMessage(error));
  return userError('result-not-writable', { problem, evidence, fix }, exitCode);
}

/** Checks, without creating anything, that a file could be written. */
export async function checkWritable(path: string): Promise<void> {
  let nearest = path;
  while (!existsSync(nearest)) nearest = dirname(nearest);
  try {
    const isFolder = (await stat(nearest)).isDirectory();
    if (isFolder === (nearest === path)) {
      throw new Error(`${nearest} is ${isFolder ? 'a folder' : 'not a folder'}`);
    }
    await access(nearest, constants.W_OK);
  } catch (error) {
    throw notWritable(path, error, 'Choose another place for the results.', EXIT.badInput);
  }
}

/** Replaces a file atomically, or appends to it, with `separator` after what it holds. */
export async function writeChunks(
  path: string,
  chunks: Iterable<string> | AsyncIterable<string>,
  isAppended = false,
  separator = '\n',
): Promise<void> {
  const existing = await stat(path).catch(() => null);
  const entry = await lstat(path).catch(() => null);
  try {
    await mkdir(dirname(path), { recursive: true });
    // A device, a pipe or a link, such as /dev/stdout, must not be replaced.
    if (!isAppended && entry?.isFile() !== false) return await writeAtomically(path, chunks);
    const stream = createWriteStream(path, { flags: isAppended ? 'a' : 'w' });
    if (isAppended && existing?.size) stream.write(separator);
    await pipeline(chunks, stream);
  } catch (error) {
    throw notWritable(path, error, "Every request is in loadgen's own run folder.", EXIT.failed);
  }
}
