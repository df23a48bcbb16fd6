import { join } from 'node:path';
import { errorMessage, UserError } from '../core/errors.js';
import type { RunRequest } from '../core/runner.js';
import type { Summary } from '../core/summary.js';
import { printable } from '../io/text.js';
import { removeUnusedFolder } from '../results/store/new-folder.js';
import { listShards } from '../results/store/run-folder.js';
import { rebuildRun } from '../run/finish.js';
import { Copier, type FileEntry, isSafeName, writeChunk } from './file-copy.js';
import { clusterError } from './protocol.js';
import { readRecord, writeRecord } from './record.js';
import type { RemoteCoordinator } from './remote.js';

export type Collection = Pick<RunRequest, 'folder' | 'signal' | 'onProgress'>;

export interface Collected {
  readonly summary: Summary;
  /** False when the coordinator was lost first, so that it may hold more. */
  readonly isAll: boolean;
}

/** The summary comes last, so that a folder which has one has everything. */
function inCopyOrder(files: readonly FileEntry[]): FileEntry[] {
  const rank = ({ name }: FileEntry): number => Number(name === 'summary.json');
  return files.filter(({ name }) => isSafeName(name)).sort((a, b) => rank(a) - rank(b));
}

async function finishFromCopy(folder: string, { problem, evidence }: UserError): Promise<Summary> {
  const cause = [problem, evidence].filter(Boolean).join(' ');
  const record = await readRecord(folder);
  if (record !== null) await writeRecord(folder, { ...record, coordinator_lost: cause });
  const message = `${cause} This result is what had been fetched by then. The pods stop sending by themselves.`;
  return rebuildRun(folder, { isJoined: true, findings: [{ code: 'coordinator-lost', message }] });
}

/** Copies the coordinator's run folder as it grows, so that losing the coordinator loses little. */
export async function collectRun(
  remote: RemoteCoordinator,
  { folder, signal, onProgress }: Collection,
): Promise<Collected> {
  const copier = new Copier(remote.readResult, (name, piece) =>
    writeChunk(join(folder, name), piece).catch((error: unknown) => {
      const problem = `Cannot write to the output folder ${folder}.`;
      throw clusterError('out-not-writable', { problem, evidence: printable(errorMessage(error)) });
    }),
  );
  try {
    const outcome = await remote.follow({
      signal,
      onEvent(event) {
        if (event.kind === 'progress') onProgress?.(event.progress);
      },
      onResults: (files) => copier.copy(inCopyOrder(files)),
    });
    if (outcome.kind !== 'finished') throw new Error('The coordinator is not playing a run.');
    return { summary: outcome.summary, isAll: true };
  } catch (error) {
    const hasParts = (await listShards(folder)).length > 0;
    if (!hasParts) await removeUnusedFolder(folder, 0);
    if (!(hasParts && error instanceof UserError && error.code === 'coordinator-lost')) throw error;
    return { summary: await finishFromCopy(folder, error), isAll: false };
  }
}
