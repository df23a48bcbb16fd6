/**
 * Keeps a server's first config, and puts it back. From before the first change until the restore,
 * a mark lies in the study's folder. A pointer to that folder lies in the cache, so that the next
 * study of this server finds it even when it has another plan, and so another folder.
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
import { lockHolder, studyRunning } from '../lock.js';
import { scrubLog } from './log.js';
import type { Original } from './servers/server.js';

const MARK_FORMAT = 1;

interface Mark {
  readonly server: string;
  readonly study: string;
}

export const originalFolder = (study: string): string => join(study, 'original');
const markFile = (study: string): string => join(originalFolder(study), 'changed.json');
const logFile = (study: string): string => join(originalFolder(study), 'restore.log');
const readMark = (path: string): Promise<Mark | null> =>
  readVersioned<Mark>(path, MARK_FORMAT, ['server', 'study']);

export class ConfigBackup {
  private readonly original: Original;
  private readonly notifier: Notifier;
  private readonly redact: (text: string) => string;
  private readonly pointer: string;
  private isSaved = false;

  constructor(original: Original, notifier: Notifier, redact: (text: string) => string) {
    this.original = original;
    this.notifier = notifier;
    this.redact = redact;
    this.pointer = join(cacheFolder(), 'tune', `${original.key.slice(0, 16)}.json`);
  }

  /** Restores the server if a study left it changed: the one in this folder, or any other. */
  async recover(folder: string | undefined): Promise<void> {
    const pointed = await readMark(this.pointer).catch(() => null);
    for (const study of [folder, pointed?.study]) {
      if (study === undefined || (await readMark(markFile(study)))?.server !== this.original.key)
        continue;
      const holder = await lockHolder(study);
      if (holder !== null && holder !== process.pid) throw studyRunning(study, holder);
      this.notifier.status(`The study in ${study} left the server changed.`);
      await this.restore(study);
    }
  }

  /** Comes before every change. */
  async aboutToChange(study: string): Promise<void> {
    if (!this.isSaved) await this.save(study);
    const mark = { format: MARK_FORMAT, server: this.original.key, study: resolve(study) };
    // The mark alone is enough to resume, so a cache that cannot be written stops nothing.
    await mkdir(dirname(this.pointer), { recursive: true })
      .then(() => writeJson(this.pointer, mark))
      .catch(() => {});
    await writeJson(markFile(study), mark);
  }

  /** Does nothing unless the server was changed. It heeds no interrupt. */
  async restore(study: string): Promise<void> {
    if (!existsSync(markFile(study))) return;
    this.notifier.status("Restoring the server's first config.");
    try {
      await this.original.restore(originalFolder(study), logFile(study));
    } catch (error) {
      const problem = "The server's first config could not be restored.";
      const fix = `It is kept in ${originalFolder(study)}, with a log, and the next start tries again.\nIf you restore the server yourself, delete ${markFile(study)}.`;
      throw userError(
        'restore-failed',
        { problem, evidence: printable(errorMessage(error)), fix },
        EXIT.failed,
      );
    } finally {
      await scrubLog(logFile(study), this.redact);
    }
    await this.forget(study);
  }

  /** For when it turns out that nothing was changed. */
  async forget(study: string): Promise<void> {
    await rm(markFile(study), { force: true });
    await rm(this.pointer, { force: true }).catch(() => {});
  }

  async save(study: string): Promise<void> {
    await mkdir(originalFolder(study), { recursive: true });
    try {
      await this.original.save(originalFolder(study), logFile(study));
      this.isSaved = true;
    } catch (error) {
      if (error instanceof UserError) throw error;
      const evidence = `${errorMessage(error)} ${printable(await scrubLog(logFile(study), this.redact))}`;
      const problem = "The server's first config could not be saved, so nothing was changed.";
      throw userError('save-failed', { problem, evidence, fix: 'Mend server.save.' }, EXIT.failed);
    }
  }
}
