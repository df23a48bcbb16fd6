import { existsSync } from 'node:fs';
import { readdir } from 'node:fs/promises';
import { join } from 'node:path';
import { planFile } from './layout.js';

/** The folder of a repeat (from 1), zero-padded so that the names sort. */
export function repeatFolder(parent: string, repeat: number, count: number): string {
  return join(parent, `run-${String(repeat).padStart(String(count).length, '0')}`);
}

/** The runs directly inside a folder. None, if the folder is itself a run. */
export async function runsInside(folder: string): Promise<string[]> {
  if (existsSync(planFile(folder))) return [];
  const names = await readdir(folder).catch(() => []);
  return names
    .sort()
    .map((name) => join(folder, name))
    .filter((path) => existsSync(planFile(path)));
}
