/** A dataset's files: one, or those of a folder in order of their names. */
import { readdir, stat } from 'node:fs/promises';
import { join } from 'node:path';
import { unreadableFile } from '../../io/read-file.js';
import { formatNumber } from '../../io/text.js';
import { digestOf } from '../cache-file.js';
import { fileDigest, fileStamp } from './bytes.js';
import { badDataset } from './table.js';

const MAX_ENTRIES = 100_000;
const DATA_FILE = /\.(json|jsonl|ndjson|csv|tsv|parquet)(\.gz)?$/i;
const TEXT_FILE = /\.txt(\.gz)?$/i;
/** Hidden files, and what archivers and dataset tools put beside the data. */
const NOT_DATA =
  /^(\.|__MACOSX$|(dataset_(infos?|dict)|state)\.json$|(readme|licen[cs]e|notice)\b)/i;

export interface DatasetFiles {
  /** Absolute. */
  readonly paths: readonly string[];
  readonly isFolder: boolean;
  /** How many of a folder's files are not read, hidden ones aside. */
  readonly skipped: number;
}

/** Does not follow a link to a folder, which could lead back to this one. */
async function filesUnder(root: string): Promise<string[]> {
  const [folders, files]: [string[], string[]] = [[root], []];
  for (const folder of folders) {
    const entries = await readdir(folder, { withFileTypes: true }).catch((error: unknown) => {
      throw unreadableFile(folder, 'dataset', error);
    });
    for (const entry of entries.filter(({ name }) => !NOT_DATA.test(name))) {
      (entry.isDirectory() ? folders : files).push(join(folder, entry.name));
    }
    if (folders.length + files.length <= MAX_ENTRIES) continue;
    throw badDataset(root, {
      problem: `has more than ${formatNumber(MAX_ENTRIES)} files and folders, the limit`,
      fix: 'Check that it is the right folder. If so, join its files into JSONL.',
    });
  }
  return files.sort();
}

/** Text files count only where there is no other data, since they are mostly notes. */
function preferringData(paths: readonly string[]): string[] {
  const data = paths.filter((path) => DATA_FILE.test(path));
  return data.length > 0 ? data : paths.filter((path) => TEXT_FILE.test(path));
}

/** Those of a repository's paths that would be read if it were a folder. */
export function dataFilesAmong(paths: readonly string[]): string[] {
  return preferringData(paths.filter((path) => !path.split('/').some((it) => NOT_DATA.test(it))));
}

export async function datasetFiles(path: string): Promise<DatasetFiles> {
  const stats = await stat(path).catch(() => null);
  if (!stats?.isDirectory()) return { paths: [path], isFolder: false, skipped: 0 };

  const all = await filesUnder(path);
  const paths = preferringData(all);
  if (paths.length > 0) return { paths, isFolder: true, skipped: all.length - paths.length };
  throw badDataset(path, {
    problem: 'is a folder without a data file',
    fix: 'Their names must end in .json, .jsonl, .ndjson, .csv, .tsv, .parquet or .txt, with or without .gz.',
  });
}

/** Starts with the size in bytes, and changes whenever the content may have changed. */
export async function datasetStamp({ paths, isFolder }: DatasetFiles): Promise<string> {
  const stamps = await Promise.all(paths.map(fileStamp));
  if (!isFolder) return stamps.join();
  const bytes = stamps.reduce((sum, stamp) => sum + Number.parseInt(stamp, 10), 0);
  return `${bytes} ${digestOf(JSON.stringify([paths, stamps]))}`;
}

/** A folder's digest leaves out the names, which a copy for another host changes. */
export async function datasetDigest({ paths, isFolder }: DatasetFiles): Promise<string> {
  const digests: string[] = [];
  for (const path of paths) digests.push(await fileDigest(path));
  return isFolder ? digestOf(digests.join()) : digests.join();
}
