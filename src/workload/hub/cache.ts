/** The hub's cache as Python tools lay it out: `refs/REVISION` names a folder in `snapshots`. */

import { existsSync } from 'node:fs';
import { mkdir } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { errorMessage, UserError, userError } from '../../core/errors.js';
import { printable } from '../../io/text.js';
import { writeAtomically } from '../../io/write-file.js';
import { cacheFolders } from '../cache-file.js';
import { pythonCache, readLine } from './settings.js';

const COMMIT = /^[0-9a-f]{40}$/;

/** A repository's folder in Python's cache, and in each of our own. */
export interface RepositoryFolders {
  readonly shared: string;
  readonly own: readonly string[];
}

export interface SnapshotFile {
  readonly name: string;
  write(path: string): Promise<unknown>;
}

export function repositoryFolders(
  kind: 'models' | 'datasets',
  repository: string,
): RepositoryFolders {
  const name = `${kind}--${repository.replace('/', '--')}`;
  const own = cacheFolders().map((folder) => join(folder, name));
  return { shared: join(pythonCache(), name), own };
}

export function isCommit(text: string | null): text is string {
  return COMMIT.test(text ?? '');
}

export async function cachedCommit(folder: string, revision: string): Promise<string | null> {
  const commit = isCommit(revision) ? revision : await readLine(join(folder, 'refs', revision));
  return commit !== null && /^\w+$/.test(commit) ? commit : null;
}

/** The folders that may hold files of a revision. */
export async function cachedSnapshots(
  { shared, own }: RepositoryFolders,
  revision: string,
): Promise<string[]> {
  const snapshots: string[] = [];
  for (const folder of [shared, ...own]) {
    const commit = await cachedCommit(folder, revision);
    if (commit !== null) snapshots.push(join(folder, 'snapshots', commit));
  }
  return snapshots;
}

/** Runs `write` on each folder in turn, until one can be written. */
export async function inWritableFolder<Result>(
  folders: readonly string[],
  write: (folder: string) => Promise<Result>,
): Promise<Result> {
  let failure: unknown;
  for (const folder of folders) {
    try {
      return await write(folder);
    } catch (error) {
      if (error instanceof UserError || !(error instanceof Error && 'syscall' in error))
        throw error;
      failure ??= error;
    }
  }
  throw userError('cache-unwritable', {
    problem: 'A download from the hub could not be written to any cache folder.',
    evidence: printable(errorMessage(failure)),
    fix: 'Set HF_HOME to a folder that can be written.',
  });
}

/** Adds the files that the commit's snapshot lacks, and returns its folder. */
export function storeSnapshot(
  { shared, own }: RepositoryFolders,
  revision: string,
  commit: string | null,
  files: readonly SnapshotFile[],
): Promise<string> {
  const name = commit ?? 'unnamed';
  // Python tools cannot use a snapshot without a commit, so it goes only in our own cache.
  return inWritableFolder(commit === null ? own : [shared, ...own], async (folder) => {
    const snapshot = join(folder, 'snapshots', name);
    for (const file of files) {
      const path = join(snapshot, file.name);
      if (existsSync(path)) continue;
      await mkdir(dirname(path), { recursive: true });
      await file.write(path);
    }

    if (isCommit(revision)) return snapshot;
    const ref = join(folder, 'refs', revision);
    await mkdir(dirname(ref), { recursive: true });
    await writeAtomically(ref, name);
    return snapshot;
  });
}
