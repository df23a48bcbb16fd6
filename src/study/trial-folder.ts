/** Where a trial's run folder lies, and what becomes of one that is there already. */
import { existsSync } from 'node:fs';
import { mkdir, readdir, rename } from 'node:fs/promises';
import { basename, join } from 'node:path';
import type { Plan } from '../core/plan.js';
import type { Summary } from '../core/summary.js';
import { readPlan, readSummary } from '../results/store/run-folder.js';

const ASIDE_FOLDER = 'unfinished';
const LONGEST_NAME = 60;

/** A name for a file, which sorts by its number. */
export function numberedName(number: number, label: string): string {
  const words = label.replace(/[^\w.]+/g, '-').slice(0, LONGEST_NAME);
  return `${String(number).padStart(3, '0')}-${words.replace(/^-|[-.]+$/g, '')}`;
}

/** How many trials have been set aside. It salts seeds, so that a second attempt has new prompts. */
export async function countSetAside(studyFolder: string): Promise<number> {
  return (await readdir(join(studyFolder, ASIDE_FOLDER)).catch(() => [])).length;
}

/** Keeps what an unfinished trial wrote, out of the way of its next attempt. */
export async function setAside(studyFolder: string, folder: string): Promise<void> {
  const number = (await countSetAside(studyFolder)) + 1;
  await mkdir(join(studyFolder, ASIDE_FOLDER), { recursive: true });
  await rename(folder, join(studyFolder, ASIDE_FOLDER, `${basename(folder)}.${number}`));
}

/** A run that got as far as its summary, though a kill may have kept it out of the checkpoint. */
export async function readEndedRun(
  folder: string,
): Promise<{ plan: Plan; summary: Summary } | null> {
  if (!existsSync(folder)) return null;
  const summary = await readSummary(folder).catch(() => null);
  return summary && { plan: await readPlan(folder), summary };
}
