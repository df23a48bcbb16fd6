/**
 * Saves and restores a server's original config. From the first change until the restore, a marker
 * file exists in the study's folder. A pointer to that folder is kept in the cache, so that the
 * next study of this server finds the marker even if it uses another folder.
 */
import { existsSync } from 'node:fs';
import { mkdir, rm } from 'node:fs/promises';
import { dirname, join, resolve } from 'node:path';
import { cacheFolder } from '../../core/cache.js';
import { EXIT, errorMessage, UserError, userError } from '../../core/errors.js';
import type { Notifier } from '../../core/finding.js';
import { printable } from '../../io/text.js';
import { writeJson } from '../../io/write-file.js';
import { readVersioned } from '../../results/store/json-file.js';
import { lockHolder, studyRunningError } from '../lock.js';
import { scrubLog } from './servers/program.js';
import type { OriginalConfig } from './servers/server.js';

const MARKER_FORMAT = 1;

interface Marker {
  readonly server: string;
  readonly study: string;
}

export const originalFolder = (study: string): string => join(study, 'original');
const markerFile = (study: string): string => join(originalFolder(study), 'changed.json');
const logFile = (study: string): string => join(originalFolder(study), 'restore.log');
const readMarker = (path: string): Promise<Marker | null> =>
  readVersioned<Marker>(path, MARKER_FORMAT, ['server', 'study']);

export class ConfigBackup {
  private readonly pointer: string;
  private isSaved = false;

  constructor(
    private readonly original: OriginalConfig,
    private readonly notifier: Notifier,
    private readonly redact: (text: string) => string,
  ) {
    this.pointer = join(cacheFolder(), 'tune', `${original.key.slice(0, 16)}.json`);
  }

  /** Restores the server if a study left it changed: the one in this folder, or any other. */
  async recover(folder: string | undefined): Promise<void> {
    const pointedTo = await readMarker(this.pointer).catch(() => null);
    for (const study of [folder, pointedTo?.study]) {
      if (study === undefined) continue;
      if ((await readMarker(markerFile(study)))?.server !== this.original.key) continue;
      const holder = await lockHolder(study);
      if (holder !== null && holder !== process.pid) throw studyRunningError(study, holder);
      this.notifier.status(`The study in ${study} left the server changed.`);
      await this.restore(study);
    }
  }

  /** Call before every change to the server. */
  async markChanged(study: string): Promise<void> {
    if (!this.isSaved) await this.save(study);
    const marker = { format: MARKER_FORMAT, server: this.original.key, study: resolve(study) };
    // The marker is enough to resume, so an unwritable cache is not an error.
    await mkdir(dirname(this.pointer), { recursive: true })
      .then(() => writeJson(this.pointer, marker))
      .catch(() => {});
    await writeJson(markerFile(study), marker);
  }

  /** Does nothing unless the server was changed. An interrupt does not stop it. */
  async restore(study: string): Promise<void> {
    if (!existsSync(markerFile(study))) return;
    this.notifier.status("Restoring the server's original config.");
    try {
      await this.original.restore(originalFolder(study), logFile(study));
    } catch (error) {
      const problem = "The server's original config could not be restored.";
      const fix = `It is kept in ${originalFolder(study)}, with a log, and the next start tries again.\nIf you restore the server yourself, delete ${markerFile(study)}.`;
      const evidence = printable(errorMessage(error));
      throw userError('restore-failed', { problem, evidence, fix }, EXIT.failed);
    } finally {
      await scrubLog(logFile(study), this.redact);
    }
    await this.clearMarker(study);
  }

  /** Removes the marker and the pointer, once the server has its original config. */
  async clearMarker(study: string): Promise<void> {
    await rm(markerFile(study), { force: true });
    await rm(this.pointer, { force: true }).catch(() => {});
  }

  private async save(study: string): Promise<void> {
    await mkdir(originalFolder(study), { recursive: true });
    try {
      await this.original.save(originalFolder(study), logFile(study));
      this.isSaved = true;
    } catch (error) {
      if (error instanceof UserError) throw error;
      const evidence = `${errorMessage(error)} ${printable(await scrubLog(logFile(study), this.redact))}`;
      const problem = "The server's original config could not be saved, so nothing was changed.";
      throw userError('save-failed', { problem, evidence, fix: 'Fix server.save.' }, EXIT.failed);
    }
  }
}
