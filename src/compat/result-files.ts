/** Writers for the tools' result files, in chunks, since a file may exceed V8's string limit. */

import { constants, createWriteStream, existsSync } from 'node:fs';
import { access, mkdir, stat } from 'node:fs/promises';
import { dirname } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { EXIT, errorMessage, type UserError, userError } from '../core/errors.js';
import type { JsonObject } from '../core/json.js';
import type { Summary } from '../core/summary.js';
import { printable } from '../io/text.js';
import { writeAtomically } from '../io/write-file.js';
import { csvLine } from '../report/csv.js';
import { headline } from '../report/text.js';

type Sequence<Item> = Iterable<Item> | AsyncIterable<Item>;
export type CsvRow = readonly (string | number | null)[];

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

/** Replaces a file atomically, or appends to it on a new line. */
export async function writeChunks(
  path: string,
  chunks: Sequence<string>,
  isAppended = false,
): Promise<void> {
  const existing = await stat(path).catch(() => null);
  try {
    await mkdir(dirname(path), { recursive: true });
    // A device or a pipe, such as /dev/stdout, must not be replaced.
    if (!isAppended && existing?.isFile() !== false) return await writeAtomically(path, chunks);
    const stream = createWriteStream(path, { flags: isAppended ? 'a' : 'w' });
    if (isAppended && existing?.size) stream.write('\n');
    await pipeline(chunks, stream);
  } catch (error) {
    throw notWritable(path, error, "Every request is in loadgen's own run folder.", EXIT.failed);
  }
}

async function* listChunks(items: Sequence<unknown>): AsyncGenerator<string> {
  let separator = '';
  yield '[';
  for await (const item of items) {
    yield separator + JSON.stringify(item);
    separator = ', ';
  }
  yield ']';
}

/** A JSON object with Python's spacing. Arrays and async iterables are written item by item. */
export async function* jsonChunks(fields: JsonObject): AsyncGenerator<string> {
  let opening = '{';
  for (const [name, value] of Object.entries(fields)) {
    yield `${opening}${JSON.stringify(name)}: `;
    const isList = Array.isArray(value) || Symbol.asyncIterator in Object(value);
    yield* isList ? listChunks(value as Sequence<unknown>) : [JSON.stringify(value)];
    opening = ', ';
  }
  yield '}';
}

/** Python's CSV writer ends a row with CRLF. */
export function pythonCsv(rows: readonly CsvRow[]): string {
  return rows.map((row) => csvLine(row).replace(/\n$/, '\r\n')).join('');
}

/** An extra field that marks a result as simulated, partial, sampled or untrustworthy. */
export function caveatField(summary: Summary): { loadgen_verdict?: string } {
  const isClean =
    summary.verdict.trustworthy && summary.status === 'complete' && !summary.simulated;
  const gaps = summary.verdict.findings.find(({ code }) => code === 'gaps-sampled');
  if (isClean && gaps === undefined) return {};
  return { loadgen_verdict: [headline(summary), gaps?.message].filter(Boolean).join(' ') };
}

/** A number as Python prints a float: `200.0`, `0.5`, `inf`. */
export function floatText(value: number): string {
  if (!Number.isFinite(value)) return 'inf';
  return Number.isInteger(value) ? value.toFixed(1) : String(value);
}
