/** A run's input files: finding them in options and plans, and moving them to another host. */

import { existsSync } from 'node:fs';
import { basename, dirname, isAbsolute, join, posix, relative, resolve, sep } from 'node:path';
import { isBackendName } from '../backends/catalog.js';
import { parseHubDataset } from '../core/hub-dataset.js';
import type { Plan } from '../core/plan.js';
import { ifGiven } from '../io/values.js';
import { mapPaths } from '../options/config-file.js';
import type { RunOptions } from '../options/parse.js';
import { readMix } from '../options/parsers/workload.js';
import { sumBy } from '../results/stats/statistics.js';
import { relocateWorkload, workloadFiles } from '../workload/portable.js';
import { HUB_ID } from '../workload/tokenizer/reference.js';
import { Copier, describeFile, readChunk, type WriteChunk } from './file-copy.js';
import { clusterError, type ShardAssignment } from './protocol.js';

/** Where pods mount the user's volume of datasets and tokenizers, if there is one. */
export const DATA_MOUNT = '/data';

/** Maps each file path in the options. `--workloads` given as JSON text is parsed first. */
export function moveFiles(
  options: RunOptions,
  move: (typed: string, key: string) => string,
): RunOptions {
  const workloads = ifGiven('--workloads', options.workloads, readMix) ?? undefined;
  return mapPaths({ ...options, workloads } as RunOptions, move);
}

export function namedFiles(options: RunOptions): { typed: string; setting: string }[] {
  const found: { typed: string; setting: string }[] = [];
  moveFiles(options, (typed, setting) => {
    found.push({ typed, setting });
    return typed;
  });
  return found;
}

function isHubId(typed: string, setting: string): boolean {
  if (setting === 'dataset') return parseHubDataset(typed) !== null;
  const looksLocal = typed.endsWith('.json') || existsSync(typed);
  return setting === 'tokenizer' && HUB_ID.test(typed) && !looksLocal;
}

export function isOnVolume(path: string): boolean {
  return path.startsWith(`${DATA_MOUNT}/`);
}

/** Maps the working folder to the volume's root. A path outside it keeps only its base name. */
export function pathOnVolume(typed: string, setting: string): string {
  if (isHubId(typed, setting) || isOnVolume(typed)) return typed;
  const inside = relative('.', resolve(typed));
  const isOutside = inside.split(sep)[0] === '..' || isAbsolute(inside);
  return posix.join(DATA_MOUNT, ...(isOutside ? [basename(typed)] : inside.split(sep)));
}

function planFiles({ workload, target }: Plan): string[] {
  return [...workloadFiles(workload), ...(isBackendName(target.backend) ? [] : [target.backend])];
}

export function relocatePlan(plan: Plan, move: (path: string) => string): Plan {
  const { backend } = plan.target;
  return {
    ...plan,
    target: { ...plan.target, backend: isBackendName(backend) ? backend : move(backend) },
    workload: relocateWorkload(plan.workload, move),
  };
}

/** A portable file name for a copy. The extension is kept because it selects the reader. */
function copyName(path: string): string {
  const name = basename(path).replace(/[^\w.-]/g, '_');
  return name.slice(-100).replace(/^\W/, '_');
}

/** A file to copy. `folder` is the dataset that it is part of, if that is a folder. */
type InputFile = ShardAssignment['inputs'][number];

/** Describes the copies of a file, or of a dataset folder's files, which are numbered to keep their order. */
async function describeCopies(path: string, under: string): Promise<InputFile[]> {
  const { datasetFiles } = await import('../workload/dataset/folder.js');
  const { paths, isFolder } = await datasetFiles(path);
  const copies = paths.map(async (each, index) => {
    const prefix = isFolder ? `${String(index).padStart(6, '0')}-` : '';
    const file = await describeFile(each, `${under}/${prefix}${copyName(each)}`);
    return { ...file, path: each, folder: isFolder ? path : undefined };
  });
  return Promise.all(copies);
}

/** The files that pods fetch from the coordinator. */
export async function describeInputs(plan: Plan): Promise<InputFile[]> {
  const paths = planFiles(plan).filter((path) => !isOnVolume(path));
  const copies = await Promise.all(paths.map((path, index) => describeCopies(path, String(index))));
  return copies.flat();
}

/** One of these holds the chat template, which affects prompt lengths. */
const TOKENIZER_COMPANIONS = ['tokenizer_config.json', 'chat_template.jinja'];

/** The file that an option names, followed by any that must be in the same folder. */
async function localFiles(typed: string, setting: string): Promise<string[]> {
  // A Hub id is downloaded here, with the user's token and cache: many clusters have no egress.
  const dataset = parseHubDataset(typed);
  if (dataset !== null) {
    return [await (await import('../workload/hub/dataset.js')).fetchHubDataset(dataset)];
  }
  if (setting !== 'tokenizer') return [resolve(typed)];
  const { readTokenizerFiles } = await import('../workload/tokenizer/files.js');
  const { path } = await readTokenizerFiles(typed);
  const companions = TOKENIZER_COMPANIONS.map((name) => join(dirname(path), name));
  return [path, ...companions.filter((file) => existsSync(file))];
}

/** Uploads the local files that runs need, each once however many runs use it. */
export class InputUploader {
  /** The name of each uploaded copy, by the path that the user typed. */
  private readonly names = new Map<string, string>();
  private pending: InputFile[] = [];

  /** Queues the files that the options name. With a data volume, only Hub ids need it. */
  async add(options: RunOptions, hasVolume: boolean): Promise<void> {
    for (const { typed, setting } of namedFiles(options)) {
      if ((hasVolume && !isHubId(typed, setting)) || this.names.has(typed)) continue;
      const folder = String(this.names.size);
      for (const path of await localFiles(typed, setting)) {
        for (const file of await describeCopies(path, folder)) {
          this.pending.push(file);
          if (!this.names.has(typed)) this.names.set(typed, file.folder ? folder : file.name);
        }
      }
    }
  }

  get pendingBytes(): number {
    return sumBy(this.pending, (file) => file.size);
  }

  async send(write: WriteChunk): Promise<void> {
    for (const { path, folder, ...file } of this.pending) {
      const copier = new Copier((_, offset) => readChunk(path, file, offset), write);
      if (await copier.copy([file])) continue;
      throw clusterError('file-changed', { problem: `${path} changed while it was uploaded.` });
    }
    this.pending = [];
  }

  /** Points the options at the uploaded copies, or at the data volume for the other files. */
  relocate(options: RunOptions, uploadsFolder: string): RunOptions {
    return moveFiles(options, (typed, setting) => {
      const name = this.names.get(typed);
      return name === undefined ? pathOnVolume(typed, setting) : posix.join(uploadsFolder, name);
    });
  }

  /** Replaces the uploaded copies' paths in a message with the paths that the user typed. */
  restorePaths(message: string, uploadsFolder: string): string {
    let text = message;
    for (const [typed, name] of this.names) {
      text = text.replaceAll(posix.join(uploadsFolder, name), () => typed);
    }
    return text;
  }
}
