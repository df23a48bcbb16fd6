/** Checks a dataset's media files before each run, as they can change while the dataset does not. */
import { closeSync, openSync, realpathSync, statSync } from 'node:fs';
import { basename, isAbsolute, relative, resolve, sep } from 'node:path';
import { errorCode, errorMessage, type UserError, userError } from '../../core/errors.js';
import { MEDIA_LIMITS } from '../../core/media.js';
import type { DatasetSpec } from '../../core/workload.js';
import { counted, formatNumber, printable } from '../../io/text.js';
import { readAt } from '../cache-file.js';
import type { DatasetIndex } from '../dataset/dataset-index.js';
import type { MediaFile } from './dataset-media.js';
import { typeOf } from './stored.js';

const MIB = 2 ** 20;
/** Enough to tell a file's type. */
const HEAD_BYTES = 4100;
const TOO_LARGE = `is over the limit of ${formatNumber(MEDIA_LIMITS.itemBytes / MIB)} MiB`;

interface Fault {
  readonly problem: string;
  readonly fix: string;
}

const OUTSIDE: Fault = {
  problem: "leads outside the dataset's folder",
  fix: 'If you trust the dataset with your files, which are sent to the server, add --allow-outside-paths.',
};
const MISSING: Fault = {
  problem: 'does not exist',
  fix: "Paths start from the dataset's own folder. Pods receive that file alone: give them a data volume, or put the media in data URIs.",
};
const OVERSIZED: Fault = { problem: TOO_LARGE, fix: 'Scale it down, or remove the row.' };

function isInside(folder: string, path: string): boolean {
  const steps = relative(folder, path);
  return steps.split(sep)[0] !== '..' && !isAbsolute(steps);
}

function readHead(path: string, size: number): Buffer {
  const fd = openSync(path, 'r');
  try {
    return readAt(fd, 0, Math.min(size, HEAD_BYTES));
  } finally {
    closeSync(fd);
  }
}

/** `root` is the real path of the folder that files must be in, or null if they may be anywhere. */
async function faultOf(
  path: string,
  kind: MediaFile[1],
  root: string | null,
): Promise<Fault | null> {
  try {
    if (root !== null && !isInside(root, realpathSync.native(path))) return OUTSIDE;
    const stats = statSync(path);
    if (!stats.isFile()) return { problem: 'is not a file', fix: 'Correct the row.' };
    if (stats.size > MEDIA_LIMITS.itemBytes) return OVERSIZED;
    if ((await typeOf(readHead(path, stats.size), kind)) !== null) return null;
    const fix = 'If it is a Git LFS pointer or was cut short, fetch it again.';
    return { problem: `is in no known ${kind} format`, fix };
  } catch (error) {
    if (errorCode(error) === 'ENOENT') return MISSING;
    const problem = `cannot be read (${errorCode(error) ?? printable(errorMessage(error))})`;
    return { problem, fix: 'Check its path and its permissions.' };
  }
}

function badMedia(
  { path, container }: DatasetSpec,
  line: number,
  subject: string,
  { problem, fix }: Fault,
  others = 0,
): UserError {
  const row = `${container === 'parquet' ? 'row' : 'line'} ${line}`;
  return userError('bad-media', {
    problem: `${printable(basename(path))}, ${row}: ${subject} ${problem}.`,
    evidence: others === 0 ? undefined : `${counted(others, 'other file')} cannot be sent either.`,
    fix,
  });
}

export async function checkMediaFiles(
  index: DatasetIndex,
  dataset: DatasetSpec,
  signal?: AbortSignal,
): Promise<void> {
  const oversizedLine = index.facts.media?.oversizedLine;
  if (oversizedLine) throw badMedia(dataset, oversizedLine, 'its inline media', OVERSIZED);

  const root = dataset.allowsOutsidePaths ? null : realpathSync.native(index.folder);
  const faults: [MediaFile, Fault][] = [];
  for (const file of index.mediaFiles()) {
    signal?.throwIfAborted();
    const path = resolve(index.folder, file[0]);
    // Judged by its name first, so that the message does not show what exists elsewhere.
    const isOutside = root !== null && !isInside(index.folder, path) && !isInside(root, path);
    const fault = isOutside ? OUTSIDE : await faultOf(path, file[1], root);
    if (fault !== null) faults.push([file, fault]);
  }

  const [first] = faults;
  if (first === undefined) return;
  const [[path, kind, line], fault] = first;
  throw badMedia(dataset, line, `the ${kind} "${printable(path, 200)}"`, fault, faults.length - 1);
}
