/** The files that a run reads, and their paths on another host. */

import { existsSync } from 'node:fs';
import { basename, isAbsolute, posix, relative, resolve, sep } from 'node:path';
import { isBackendName } from '../backends/catalog.js';
import type { Plan } from '../core/plan.js';
import { ifGiven } from '../io/values.js';
import { mapPaths } from '../options/config-file.js';
import type { RunOptions } from '../options/parse.js';
import { readMix } from '../options/parsers/workload.js';
import { relocateWorkload, workloadFiles } from '../workload/portable.js';
import { HUB_ID } from '../workload/tokenizer/reference.js';

/** Where every pod has the user's volume of datasets and tokenizers, if there is one. */
export const DATA_MOUNT = '/data';

/** The options with each file's path changed. A mix that was typed as JSON text is parsed first. */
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

export function isHubId(typed: string, setting: string): boolean {
  const looksLocal = typed.endsWith('.json') || existsSync(typed);
  return setting === 'tokenizer' && HUB_ID.test(typed) && !looksLocal;
}

export function isOnVolume(path: string): boolean {
  return path.startsWith(`${DATA_MOUNT}/`);
}

/** A path from the working folder is taken from the volume's root. Any other keeps its last name. */
export function pathOnVolume(typed: string, setting: string): string {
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
