/** Writing the other tools' files. They can be larger than a string may be, so they go in pieces. */

import { constants, createWriteStream, existsSync } from 'node:fs';
import { access, mkdir, stat } from 'node:fs/promises';
import { dirname } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { EXIT, errorMessage, type UserError, userError } from '../core/errors.js';
import type { Summary } from '../core/summary.js';
import { printable } from '../io/text.js';
import { writeAtomically } from '../io/write-file.js';
import { headline } from '../report/text.js';

export type Pieces = Iterable<string> | AsyncIterable<string>;

function notWritable(path: string, error: unknown, fix: string, exitCode: number): UserError {
  const problem = `Cannot write ${printable(path)}.`;
  const evidence = printable(errorMessage(error));
  return userError('result-not-writable', { problem, evidence, fix }, exitCode);
}

/** Makes sure before any load that a file could be written, and leaves nothing behind. */
export async function testFile(path: string): Promise<void> {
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

/** A file that is replaced stays whole until the new one is. One that is added to gains a line. */
export async function writePieces(path: string, pieces: Pieces, isAppended = false): Promise<void> {
  const before = await stat(path).catch(() => null);
  try {
    await mkdir(dirname(path), { recursive: true });
    // A device or a pipe, such as /dev/stdout, must not be replaced.
    if (!isAppended && before?.isFile() !== false) return await writeAtomically(path, pieces);
    const stream = createWriteStream(path, { flags: isAppended ? 'a' : 'w' });
    if (isAppended && before?.size) stream.write('\n');
    await pipeline(pieces, stream);
  } catch (error) {
    throw notWritable(path, error, "Every request is in loadgen's own run folder.", EXIT.failed);
  }
}

/** A JSON list, one item at a time. */
export async function* listPieces(
  items: Iterable<unknown> | AsyncIterable<unknown>,
): AsyncGenerator<string> {
  let separator = '';
  yield '[';
  for await (const item of items) {
    yield separator + JSON.stringify(item);
    separator = ', ';
  }
  yield ']';
}

/** An extra field for figures that must not pass for a real server's whole, undistorted result. */
export function caveatField(summary: Summary): { loadgen_verdict?: string } {
  const isPlain =
    summary.verdict.trustworthy && summary.status === 'complete' && !summary.simulated;
  const gaps = summary.verdict.findings.find(({ code }) => code === 'gaps-sampled');
  if (isPlain && gaps === undefined) return {};
  return { loadgen_verdict: [headline(summary), gaps?.message].filter(Boolean).join(' ') };
}

/** A number as Python prints a float: `200.0`, `0.5`, `inf`. */
export function floatText(value: number): string {
  if (!Number.isFinite(value)) return 'inf';
  return Number.isInteger(value) ? value.toFixed(1) : String(value);
}
