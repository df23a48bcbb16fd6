import { cpSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { scratch } from '../support/cli.js';

export const ROOT = join(import.meta.dirname, '../..');

// These files are what released versions wrote. They are never regenerated: a new format adds its own.
export const FIXTURES = join(ROOT, 'test/fixtures/format-1');

export const readText = (...path) => readFileSync(join(...path), 'utf8');
export const readJson = (...path) => JSON.parse(readText(...path));

/** A copy of a stored folder, which the test may change. */
export function released(name) {
  const folder = join(scratch(), name);
  cpSync(join(FIXTURES, name), folder, { recursive: true });
  return folder;
}

/** What the release gave, by the name of each case. */
export const expected = (topic) => readJson(FIXTURES, 'expected', `${topic}.json`);

/** A command line as arguments. No argument may hold a space. */
export const words = (line) => line.trim().split(/\s+/);
