import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { vi } from 'vitest';

export const SMALL = ['--input-tokens', 4, '--output-tokens', 2, '--workers', 1];

export const until = (test) => vi.waitUntil(test, { timeout: 50_000, interval: 5 });

export const readJson = (...path) => JSON.parse(readFileSync(join(...path), 'utf8'));

/** The names in a folder, which need not be there yet. */
export const namesIn = (...path) =>
  existsSync(join(...path)) ? readdirSync(join(...path)).sort() : [];

/** Every file under a folder, as one text. */
export function allText(folder) {
  return readdirSync(folder, { recursive: true, withFileTypes: true })
    .filter((entry) => entry.isFile())
    .map((entry) => readFileSync(join(entry.parentPath, entry.name), 'latin1'))
    .join('\n');
}
