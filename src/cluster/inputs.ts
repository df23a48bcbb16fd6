/** The files that a run reads, and their paths on another host. */
import { existsSync } from 'node:fs';
import { basename, isAbsolute, posix, relative, resolve, sep } from 'node:path';
import { isBackendName } from '../backends/catalog.js';
import { isJsonObject, tryParseJson } from '../core/json.js';
import type { Plan } from '../core/plan.js';
import type { RunOptions } from '../options/table.js';
import { relocateWorkload, workloadFiles } from '../workload/portable.js';
import { HUB_ID } from '../workload/tokenizer/reference.js';

/** Where every pod has the user's volume of datasets and tokenizers, if there is one. */
export const DATA_MOUNT = '/data';

export type FileSetting = 'dataset' | 'tokenizer' | 'backend' | 'caFile';
type Move = (typed: string, setting: FileSetting) => string;

function movedMix(typed: unknown, move: Move): unknown {
  const mix = typeof typed === 'string' ? (tryParseJson(typed) ?? typed) : typed;
  const moved = (entry: unknown): unknown =>
    isJsonObject(entry) && typeof entry.dataset === 'string'
      ? { ...entry, dataset: move(entry.dataset, 'dataset') }
      : entry;
  if (Array.isArray(mix)) return mix.map(moved);
  if (!isJsonObject(mix)) return mix;
  return Object.fromEntries(Object.entries(mix).map(([name, entry]) => [name, moved(entry)]));
}

/** The options with each file's name changed. A tokenizer's hub id counts as a name. */
export function moveFiles(options: RunOptions, move: Move): RunOptions {
  const moved = (setting: FileSetting): string | undefined => {
    const typed = options[setting];
    const isFile = typeof typed === 'string' && !(setting === 'backend' && isBackendName(typed));
    return isFile ? move(typed, setting) : typed;
  };
  return {
    ...options,
    dataset: moved('dataset'),
    tokenizer: moved('tokenizer'),
    backend: moved('backend'),
    caFile: moved('caFile'),
    workloads: movedMix(options.workloads, move) as RunOptions['workloads'],
  };
}

export function namedFiles(options: RunOptions): { typed: string; setting: FileSetting }[] {
  const found: { typed: string; setting: FileSetting }[] = [];
  moveFiles(options, (typed, setting) => {
    found.push({ typed, setting });
    return typed;
  });
  return found;
}

export function isHubId(typed: string, setting: FileSetting): boolean {
  const looksLocal = typed.endsWith('.json') || existsSync(typed);
  return setting === 'tokenizer' && HUB_ID.test(typed) && !looksLocal;
}

export function isOnVolume(path: string): boolean {
  return path.startsWith(`${DATA_MOUNT}/`);
}

/** A path from the working folder is taken from the volume's root. Any other keeps its last name. */
export function pathOnVolume(typed: string, setting: FileSetting): string {
  if (isHubId(typed, setting) || isOnVolume(typed)) return typed;
  const inside = relative('.', resolve(typed));
  const isOutside = inside.split(sep)[0] === '..' || isAbsolute(inside);
  return posix.join(DATA_MOUNT, ...(isOutside ? [basename(typed)] : inside.split(sep)));
}

export function planFiles({ workload, target }: Plan): string[] {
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

/** A name for a copy that any host accepts. The extension is kept, since readers look at it. */
export function copyName(folder: string, path: string): string {
  const name = basename(path).replace(/[^\w.-]/g, '_');
  return `${folder}/${name.slice(-100).replace(/^\W/, '_')}`;
}
