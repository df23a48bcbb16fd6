/** Names a trial's run folder, and handles the folders that interrupted trials leave. */
import { existsSync } from 'node:fs';
import { mkdir, readdir, rename } from 'node:fs/promises';
import { basename, join } from 'node:path';
import type { Plan } from '../core/plan.js';
import type { Summary } from '../core/summary.js';
import { readPlan, readSummary } from '../results/store/run-folder.js';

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

/** Reads a run that wrote its summary, though the study may have been killed before saving it. */
export async function readEndedRun(
  folder: string,
): Promise<{ plan: Plan; summary: Summary } | null> {
  if (!existsSync(folder)) return null;
  const summary = await readSummary(folder).catch(() => null);
  return summary && { plan: await readPlan(folder), summary };
}
