import { randomInt, randomUUID } from 'node:crypto';
import { readdir, readFile, rm, writeFile } from 'node:fs/promises';
import { hostname } from 'node:os';
import { join } from 'node:path';
import { setTimeout as delay } from 'node:timers/promises';
import { errorCode, type UserError, userError } from '../core/errors.js';
import { isJsonObject, tryParseJson } from '../core/json.js';
import { writeJson } from '../io/write-file.js';

const LOCK_FILE = 'study.lock';
/** An empty file that announces an attempt to take the lock. It names a pid and its start time. */
const CLAIM_FILE = /^study\.lock\.claim-(\d+)-(\d*)-/;
const MAX_ATTEMPTS = 100;
const MAX_BACKOFF_MS = 100;

/** Whether the name is that of the lock, or of a file that was made while taking it. */
export function isLockFile(name: string): boolean {
  return name.startsWith(LOCK_FILE);
}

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

/** Whether another live process has a claim in the folder. Dead processes' claims are removed. */
async function hasRival(folder: string, ownClaim: string): Promise<boolean> {
  for (const name of await readdir(folder)) {
    const [, pid, birth] = CLAIM_FILE.exec(name) ?? [];
    if (pid === undefined || name === ownClaim) continue;
    if ((await processStartTime(Number(pid))) === birth) return true;
    await rm(join(folder, name), { force: true });
  }
  return false;
}

/**
 * Reading a dead process's lock and replacing it are two steps, so only a process that sees no
 * claim but its own may take them. Each claims before it looks, so two never both see none.
 */
async function tryLock(folder: string): Promise<boolean> {
  const { pid } = process;
  const birth = await processStartTime(pid);
  const claim = `${LOCK_FILE}.claim-${pid}-${birth}-${randomUUID()}`;
  await writeFile(join(folder, claim), '');
  try {
    if (await hasRival(folder, claim)) return false;
    const holder = await lockHolder(folder);
    if (holder !== null) throw studyRunningError(folder, holder);
    await writeJson(join(folder, LOCK_FILE), { format: 1, host: hostname(), pid, birth }, 0);
    return true;
  } finally {
    await rm(join(folder, claim), { force: true });
  }
}

/** Locks the folder and returns the unlock function. A dead process's lock is taken over. */
export async function lockFolder(folder: string): Promise<() => Promise<void>> {
  for (let attempt = 0; attempt < MAX_ATTEMPTS; attempt++) {
    if (await tryLock(folder)) return () => rm(join(folder, LOCK_FILE), { force: true });
    await delay(randomInt(MAX_BACKOFF_MS));
  }
  throw studyRunningError(folder, null);
}
