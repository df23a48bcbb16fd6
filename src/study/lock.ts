import { readFile, rm, writeFile } from 'node:fs/promises';
import { hostname } from 'node:os';
import { join } from 'node:path';
import { errorCode, type UserError, userError } from '../core/errors.js';
import { isJsonObject, tryParseJson } from '../core/json.js';

export const LOCK_FILE = 'study.lock';

/** A process's start time, which detects a reused pid. Null if the process is not alive. */
async function processStartTime(pid: number): Promise<string | null> {
  try {
    process.kill(pid, 0);
  } catch (error) {
    if (errorCode(error) !== 'EPERM') return null;
  }
  const stat = await readFile(`/proc/${pid}/stat`, 'utf8').catch(() => '');
  const fields = stat.slice(stat.lastIndexOf(')') + 2).split(' ');
  return fields[0] === 'Z' ? null : (fields[19] ?? '');
}

/** The live process on this host that holds the folder's lock, if any. */
export async function lockHolder(folder: string): Promise<number | null> {
  const lock = tryParseJson(await readFile(join(folder, LOCK_FILE), 'utf8').catch(() => ''));
  if (!isJsonObject(lock) || lock.host !== hostname() || typeof lock.pid !== 'number') return null;
  return lock.pid > 0 && (await processStartTime(lock.pid)) === lock.birth ? lock.pid : null;
}

export function studyRunningError(folder: string, pid: number | null): UserError {
  return userError('study-running', {
    problem: `The study in ${folder} is still running${pid === null ? '' : `, as process ${pid}`}.`,
    fix: "Wait for it, or stop it. Two studies would measure each other's load.",
  });
}

/** Locks the folder and returns the unlock function. A dead process's lock is taken over. */
export async function lockFolder(folder: string): Promise<() => Promise<void>> {
  const path = join(folder, LOCK_FILE);
  const { pid } = process;
  const birth = await processStartTime(pid);
  const content = JSON.stringify({ format: 1, host: hostname(), pid, birth });
  const release = (): Promise<void> => rm(path, { force: true });

  for (let isRetry = false; ; isRetry = true) {
    try {
      await writeFile(path, content, { flag: 'wx' });
      return release;
    } catch (error) {
      if (errorCode(error) !== 'EEXIST') throw error;
    }
    const holder = await lockHolder(folder);
    if (holder !== null || isRetry) throw studyRunningError(folder, holder);
    await release();
  }
}
