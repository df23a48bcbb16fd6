import { existsSync } from 'node:fs';
import { mkdir, readdir, rename, rm, writeFile } from 'node:fs/promises';
import { dirname, join, resolve } from 'node:path';
import { errorCode, errorMessage, UserError, userError } from '../../core/errors.js';
import type { Plan } from '../../core/plan.js';
import { scrapesFile } from './blocks.js';
import { hostFile, planFile, shardFolder, shardsFolder, summaryFile } from './layout.js';

/** `loadgen-runs/<UTC time>`, with a suffix if that is taken. */
export function defaultFolder(): string {
  const stem = join('loadgen-runs', new Date().toISOString().replace(/[:.]/g, '-'));
  let folder = stem;
  for (let attempt = 2; existsSync(folder); attempt++) folder = `${stem}-${attempt}`;
  return folder;
}

function notEmpty(folder: string): UserError {
  return userError('out-not-empty', {
    problem: `The output folder ${folder} is not empty, and a run is never overwritten.`,
    fix: 'Give --out a new or an empty folder.',
  });
}

function notWritable(folder: string, error: unknown): UserError {
  return userError('out-not-writable', {
    problem: `Cannot write to the output folder ${folder}.`,
    evidence: errorMessage(error),
    fix: 'Give --out a folder that you may write to, on a disk with free space.',
  });
}

/** The folders on the path that do not exist yet, outermost first. */
function missingFolders(folder: string): string[] {
  const missing: string[] = [];
  for (let path = resolve(folder); !existsSync(path); path = dirname(path)) missing.unshift(path);
  return missing;
}

async function checkEmpty(folder: string): Promise<void> {
  // The root of a new volume holds lost+found, and counts as empty.
  if ((await readdir(folder)).some((name) => name !== 'lost+found')) throw notEmpty(folder);
}

/** Checks before any load is sent that a run can be saved here. Leaves nothing behind. */
export async function checkWritable(folder: string): Promise<void> {
  const [outermost] = missingFolders(folder);
  const testFile = join(outermost ? dirname(outermost) : folder, `.write-test-${process.pid}`);
  try {
    if (outermost === undefined) await checkEmpty(folder);
    await writeFile(testFile, Buffer.alloc(16 * 1024));
  } catch (error) {
    throw error instanceof UserError ? error : notWritable(folder, error);
  } finally {
    await rm(testFile, { force: true }).catch(() => {});
  }
}

/** Creates each level in turn, because a recursive `mkdir` can loop forever under /proc. */
async function ensureEmpty(folder: string): Promise<void> {
  try {
    for (const path of missingFolders(folder)) {
      await mkdir(path).catch((error: unknown) => {
        if (errorCode(error) !== 'EEXIST') throw error;
      });
    }
    await checkEmpty(folder);
  } catch (error) {
    throw error instanceof UserError ? error : notWritable(folder, error);
  }
}

/** Claims the folder by writing the plan. Of two runs that race for it, one is refused. */
export async function createRunFolder(folder: string, plan: Plan): Promise<void> {
  await ensureEmpty(folder);
  try {
    await writeFile(planFile(folder), `${JSON.stringify(plan, null, 2)}\n`, { flag: 'wx' });
  } catch (error) {
    if (errorCode(error) === 'EEXIST') throw notEmpty(folder);
    await rm(planFile(folder), { force: true }).catch(() => {});
    throw notWritable(folder, error);
  }
}

/** In the order in which they are moved into place. The plan makes a folder a run, so it is last. */
const RUN_FILES = [shardsFolder, scrapesFile, summaryFile, planFile];
const STAGING_NAME = /^\.unfinished-([1-9]\d*)$/;

const remove = (path: string): Promise<void> => rm(path, { recursive: true, force: true });

/** In a container, each attempt can have the same process id. */
function isAnotherProcess(pid: number): boolean {
  try {
    return pid !== process.pid && process.kill(pid, 0);
  } catch (error) {
    return errorCode(error) === 'EPERM';
  }
}

/** Removes what a killed `createRunAtomically` left, if the folder holds nothing else. */
async function removeAbandoned(folder: string): Promise<void> {
  const names = (await readdir(folder).catch(() => [])).filter((name) => name !== 'lost+found');
  const staging = names.find((name) => STAGING_NAME.test(name));
  if (staging === undefined || existsSync(planFile(folder))) return;
  if (isAnotherProcess(Number(STAGING_NAME.exec(staging)?.[1]))) return;

  const paths = [...RUN_FILES.map((pathIn) => pathIn(folder)), join(folder, staging)];
  if (!names.every((name) => paths.includes(join(folder, name)))) return;
  for (const path of paths) await remove(path);
}

/**
 * Makes a run folder that is whole or is no run at all, wherever the process is killed. It is built
 * inside `folder`, which may be a mount point and so cannot be replaced by a rename.
 */
export async function createRunAtomically<Result>(
  folder: string,
  plan: Plan,
  fill: (staging: string) => Promise<Result>,
): Promise<Result> {
  await removeAbandoned(folder);
  await ensureEmpty(folder);
  const staging = join(folder, `.unfinished-${process.pid}`);
  const moved: string[] = [];
  try {
    await createRunFolder(staging, plan);
    const result = await fill(staging);
    for (const pathIn of RUN_FILES.filter((pathIn) => existsSync(pathIn(staging)))) {
      await rename(pathIn(staging), pathIn(folder));
      moved.push(pathIn(folder));
    }
    return result;
  } catch (error) {
    for (const path of moved) await remove(path);
    const isSystemError = !(error instanceof UserError) && errorCode(error) !== null;
    throw isSystemError ? notWritable(folder, error) : error;
  } finally {
    await remove(staging);
  }
}

/** Empties the folder of a run that sent nothing, so that the same command can be tried again. */
export async function removeUnusedFolder(folder: string, shard: number): Promise<void> {
  if (existsSync(hostFile(shardFolder(folder, shard)))) return;
  await rm(shardsFolder(folder), { recursive: true, force: true });
  await rm(planFile(folder), { force: true });
}
