/** A study's folder and its checkpoint, `study.json`, which holds every finished step. */

import { existsSync } from 'node:fs';
import { mkdir, readdir, rename, rm, rmdir } from 'node:fs/promises';
import { basename, join } from 'node:path';
import { UserError, userError } from '../core/errors.js';
import { isJsonObject, type JsonObject } from '../core/json.js';
import type { DatasetReading } from '../core/workload.js';
import { printable } from '../io/text.js';
import { ifGiven, readText } from '../io/values.js';
import { writeJson } from '../io/write-file.js';
import { freshSeed } from '../options/make-plan.js';
import type { RunOptions } from '../options/parse.js';
import { RUN_OPTIONS } from '../options/table.js';
import { damagedFile, readVersioned } from '../results/store/json-file.js';
import { checkWritable } from '../results/store/new-folder.js';
import { digestOf, upgradeIdentity } from './identity.js';
import { isLockFile, lockFolder } from './lock.js';

const STUDY_FORMAT = 1;
/** In reading 1, the first release's, a dataset's rows have no sessions, tools or media. */
const DATASET_READING = 2;
const RUNS_FOLDER = 'loadgen-runs';
const STUDY_FILE = 'study.json';

export type StudyKind = 'sweep' | 'capacity' | 'tune';

interface StudyFile {
  readonly format: number;
  readonly kind: StudyKind;
  readonly seed: number;
  readonly started_at: string;
  readonly finished: boolean;
  readonly plan: JsonObject;
  /** How its trials read datasets, which must not change between them. Absent for 1. */
  readonly dataset_reading?: number;
  /** By key, in the order in which they finished. */
  readonly steps: JsonObject;
  /** A hash of `steps`, so that a damaged step is never mistaken for a measurement. */
  readonly digest: string;
}

/** What is wrong with a checkpoint that is valid JSON, or null. */
function faultIn({
  kind,
  seed,
  started_at,
  finished,
  plan,
  steps,
  digest,
}: StudyFile): string | null {
  const isValid = {
    kind: typeof kind === 'string',
    seed: Number.isSafeInteger(seed) && seed >= 0,
    started_at: typeof started_at === 'string' && !Number.isNaN(Date.parse(started_at)),
    finished: typeof finished === 'boolean',
    plan: isJsonObject(plan),
    steps: isJsonObject(steps),
  };
  const [field] = Object.entries(isValid).find(([, valid]) => !valid) ?? [];
  if (field !== undefined) return `its "${field}" is missing or invalid`;
  return digest === digestOf(steps) ? null : 'its trials do not match their digest';
}

export async function readStudyFile(folder: string): Promise<StudyFile | null> {
  const path = join(folder, STUDY_FILE);
  try {
    const stored = await readVersioned<StudyFile>(path, STUDY_FORMAT, []);
    const fault = stored && faultIn(stored);
    if (fault !== null) throw damagedFile(path, fault);
    return stored;
  } catch (error) {
    if (!(error instanceof UserError) || error.code !== 'damaged-file') throw error;
    const fix =
      'Nothing was changed, and each folder in trials/ is still a run. To start again, give --out a new folder.';
    throw userError('damaged-file', { problem: error.problem, fix });
  }
}

function checkSamePlan(folder: string, saved: JsonObject, now: JsonObject): void {
  const shown = (value: unknown): string => printable(JSON.stringify(value) ?? 'unset', 100);
  const differences = [...new Set([...Object.keys(saved), ...Object.keys(now)])]
    .filter((name) => JSON.stringify(saved[name]) !== JSON.stringify(now[name]))
    .map((name) => `${printable(name)}: was ${shown(saved[name])}, and is ${shown(now[name])}`);
  if (differences.length === 0) return;
  throw userError('other-study', {
    problem: `${folder} holds a study of another plan.`,
    evidence: differences.join('\n'),
    fix: 'Its trials are untouched. Repeat its settings to resume it, or give --out a new folder.',
  });
}

/** A hash of the plan names the folder, so the same command resumes it. */
function folderStem(kind: StudyKind, plan: JsonObject, seed: number | null): string {
  return join(RUNS_FOLDER, `${kind}-${digestOf([plan, seed]).slice(0, 8)}`);
}

/** An unfinished study of this plan, which an earlier release named by text that is now withheld. */
async function olderStudyFolder(
  kind: StudyKind,
  plan: JsonObject,
  seed: number | null,
): Promise<string | null> {
  const names = await readdir(RUNS_FOLDER).catch(() => []);
  for (const name of names.filter((candidate) => candidate.startsWith(`${kind}-`))) {
    const folder = join(RUNS_FOLDER, name);
    // Another study's damage must not stop this one.
    const stored = await readStudyFile(folder).catch(() => null);
    if (stored === null || stored.finished || digestOf(stored.plan) === digestOf(plan)) continue;

    const isSamePlan = digestOf(upgradeIdentity(stored.plan)) === digestOf(plan);
    if (isSamePlan && folder.startsWith(folderStem(kind, stored.plan, seed))) return folder;
  }
  return null;
}

/** Finished studies are skipped. */
async function defaultStudyFolder(stem: string): Promise<string> {
  for (let attempt = 1; ; attempt++) {
    const folder = attempt === 1 ? stem : `${stem}-${attempt}`;
    if (!(await readStudyFile(folder))?.finished) return folder;
  }
}

/** Whether the folder holds only the files of a study that was killed before its first save. */
async function hasOnlyLeftovers(folder: string): Promise<boolean> {
  const names = await readdir(folder).catch(() => []);
  const isLeftover = (name: string): boolean =>
    isLockFile(name) || /^(study\.json\.[\da-f]+\.tmp|\.write-test-\d+|lost\+found)$/.test(name);
  return names.length > 0 && names.every(isLeftover);
}

const UNFINISHED_FOLDER = 'unfinished';
const MAX_NAME_LENGTH = 60;

/** A file name that sorts by its number. */
export function numberedName(number: number, label: string): string {
  const slug = label.replace(/[^\w.]+/g, '-').slice(0, MAX_NAME_LENGTH);
  return `${String(number).padStart(3, '0')}-${slug.replace(/^-|[-.]+$/g, '')}`;
}

/** The number of unfinished trials. It salts seeds, so that a second attempt has new prompts. */
export async function countSetAside(studyFolder: string): Promise<number> {
  return (await readdir(join(studyFolder, UNFINISHED_FOLDER)).catch(() => [])).length;
}

/** Moves an unfinished trial's folder into `unfinished/`, freeing its name for a retry. */
export async function setAside(studyFolder: string, folder: string): Promise<void> {
  const number = (await countSetAside(studyFolder)) + 1;
  await mkdir(join(studyFolder, UNFINISHED_FOLDER), { recursive: true });
  await rename(folder, join(studyFolder, UNFINISHED_FOLDER, `${basename(folder)}.${number}`));
}

function readingOf(stored: StudyFile | null): DatasetReading {
  return stored !== null && stored.dataset_reading === undefined ? { isTextOnly: true } : {};
}

export class Checkpoint {
  constructor(
    readonly folder: string,
    private stored: StudyFile,
    /** Releases the folder's lock. */
    readonly close: () => Promise<void>,
  ) {}

  /** The fields that are fixed when the study starts. */
  get header(): Pick<StudyFile, 'kind' | 'seed' | 'started_at'> {
    return this.stored;
  }

  get reading(): DatasetReading {
    return readingOf(this.stored);
  }

  find<Step>(key: string): Step | undefined {
    return Object.hasOwn(this.stored.steps, key) ? (this.stored.steps[key] as Step) : undefined;
  }

  /** The steps whose keys start with `prefix`, oldest first. */
  list<Step>(prefix: string): Step[] {
    const steps = Object.entries(this.stored.steps).filter(([key]) => key.startsWith(prefix));
    return steps.map(([, step]) => step as Step);
  }

  async add(key: string, step: unknown): Promise<void> {
    const steps = { ...this.stored.steps, [key]: step };
    await this.save({ steps, digest: digestOf(steps), finished: false });
  }

  /** Saves facts known only after preparing a trial, and refuses to resume if they change. */
  async pin(name: string, facts: JsonObject): Promise<void> {
    const saved = this.find<JsonObject>(`facts ${name}`);
    if (saved === undefined) await this.add(`facts ${name}`, facts);
    else checkSamePlan(this.folder, saved, facts);
  }

  finish(): Promise<void> {
    return this.save({ finished: true });
  }

  /** Removes a checkpoint without trials, so that a corrected command can use the same folder. */
  async discardIfEmpty(): Promise<void> {
    await rmdir(join(this.folder, 'trials')).catch(() => {});
    const names = await readdir(this.folder).catch(() => []);
    const isEmpty = names.every((name) => name === STUDY_FILE || isLockFile(name));
    if (isEmpty) await rm(join(this.folder, STUDY_FILE), { force: true });
  }

  async save(changes: Partial<StudyFile> = {}): Promise<void> {
    const stored = { ...this.stored, ...changes };
    await writeJson(join(this.folder, STUDY_FILE), stored);
    this.stored = stored;
  }
}

async function findStudyFolder(
  kind: StudyKind,
  plan: JsonObject,
  options: Pick<RunOptions, 'out' | 'seed'>,
): Promise<string> {
  const seed = ifGiven('--seed', options.seed, RUN_OPTIONS.seed.parse);
  return (
    ifGiven('--out', options.out, readText) ??
    (await olderStudyFolder(kind, plan, seed)) ??
    (await defaultStudyFolder(folderStem(kind, plan, seed)))
  );
}

/**
 * How the study with this plan will read its datasets. Its settings are checked against that
 * reading, before the checkpoint is opened. `openCheckpoint` reports one that cannot be read.
 */
export function findReading(
  kind: StudyKind,
  plan: JsonObject,
  options: Pick<RunOptions, 'out' | 'seed'>,
): Promise<DatasetReading> {
  return findStudyFolder(kind, plan, options)
    .then(readStudyFile)
    .then(readingOf, () => ({}));
}

/** Starts a study, or reopens the one with this plan and reuses its seed. */
export async function openCheckpoint(
  kind: StudyKind,
  plan: JsonObject,
  options: Pick<RunOptions, 'out' | 'seed'>,
): Promise<Checkpoint> {
  const seed = ifGiven('--seed', options.seed, RUN_OPTIONS.seed.parse);
  const folder = await findStudyFolder(kind, plan, options);
  if (!existsSync(join(folder, STUDY_FILE)) && !(await hasOnlyLeftovers(folder))) {
    await checkWritable(folder);
    await mkdir(folder, { recursive: true });
  }

  const release = await lockFolder(folder);
  try {
    const saved = await readStudyFile(folder);
    const stored = saved ?? {
      format: STUDY_FORMAT,
      kind,
      seed: seed ?? freshSeed(),
      started_at: new Date().toISOString(),
      finished: false,
      plan,
      dataset_reading: DATASET_READING,
      steps: {},
      digest: digestOf({}),
    };
    checkSamePlan(
      folder,
      { command: stored.kind, seed: stored.seed, ...(saved ? upgradeIdentity(saved.plan) : plan) },
      { command: kind, seed: seed ?? stored.seed, ...plan },
    );
    return new Checkpoint(folder, stored, release);
  } catch (error) {
    await release();
    throw error;
  }
}
