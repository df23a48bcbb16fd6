/** Datasets from the Hugging Face hub, through the cache that Python tools use. */

import { existsSync, statSync } from 'node:fs';
import { mkdir, readFile, rm, symlink } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import * as v from 'valibot';
import type { Notifier } from '../../core/finding.js';
import { HUB_SCHEME, type HubDataset } from '../../core/hub-dataset.js';
import { tryParseJson } from '../../core/json.js';
import { counted, formatNumber, printable } from '../../io/text.js';
import { writeAtomically, writeJson } from '../../io/write-file.js';
import { sumBy } from '../../results/stats/statistics.js';
import { cacheName } from '../cache-file.js';
import {
  cachedCommit,
  cachedSnapshots,
  inWritableFolder,
  isCommit,
  type RepositoryFolders,
  repositoryFolders,
  storeSnapshot,
} from './cache.js';
import { type HubClient, type HubSubject, refuseWebPage, unavailable, withHub } from './client.js';
import {
  defaultSplit,
  listConversion,
  listRepository,
  type RemoteFile,
  splitsUnder,
} from './dataset-files.js';

const MAX_GIB = 32;
const MAX_BYTES = MAX_GIB * 1024 ** 3;
const CONVERTED_REVISION = 'refs/convert/parquet';
const SPLITS_SHOWN = 12;

/** What an id stood for when it was downloaded. It lets later runs start without the hub. */
const SELECTION = v.object({
  /** The file, or a folder of links to the files. */
  path: v.string(),
  files: v.array(v.string()),
  description: v.string(),
});
type Selection = v.InferOutput<typeof SELECTION>;

interface Download {
  readonly hub: HubClient;
  readonly subject: HubSubject;
  readonly dataset: HubDataset;
  readonly folders: RepositoryFolders;
  readonly notifier?: Notifier;
}

function subjectOf({ repository }: HubDataset): HubSubject {
  return {
    kind: 'dataset',
    name: repository,
    ifMissing: 'Check the name and the revision',
    alternatives: 'or download it and give --dataset the file',
    maxBytes: MAX_BYTES,
  };
}

function selectionName({ revision, path }: HubDataset): string {
  return cacheName('selection', [revision, path]);
}

async function cachedSelection(
  dataset: HubDataset,
  folders: RepositoryFolders,
): Promise<Selection | null> {
  for (const folder of folders.own) {
    const saved = join(folder, `${selectionName(dataset)}.json`);
    const selection = tryParseJson(await readFile(saved, 'utf8').catch(() => ''));
    if (v.is(SELECTION, selection) && selection.files.every(existsSync)) return selection;
  }

  // One file is known to be whole even if another tool downloaded it.
  for (const snapshot of await cachedSnapshots(folders, dataset.revision)) {
    const path = join(snapshot, dataset.path);
    if (!existsSync(path) || !statSync(path).isFile()) continue;
    return { path, files: [path], description: `the cached ${printable(path)}` };
  }
  return null;
}

/** `listed` has the revision that is asked of the hub. `others` are the splits that are left out. */
async function chooseFiles(
  { hub, subject, dataset }: Download,
  listed: HubDataset,
): Promise<{ files: RemoteFile[]; others: string[] }> {
  const all = await listRepository(hub, listed);
  let splits = splitsUnder(all, dataset.path);
  if (splits.size === 0 && dataset.revision === 'main') {
    splits = splitsUnder(await listConversion(hub, dataset.repository), dataset.path);
  }

  const chosen = defaultSplit([...splits.keys()]);
  const files = chosen === undefined ? undefined : splits.get(chosen);
  if (files !== undefined)
    return { files, others: [...splits.keys()].filter((it) => it !== chosen) };

  const advice = `Name one, as in ${HUB_SCHEME}${dataset.repository}/PATH`;
  if (splits.size > 1) {
    throw unavailable(subject, `It has several parts: ${shortList([...splits.keys()])}`, advice);
  }
  const where = dataset.path === '' ? '' : ` at "${dataset.path}"`;
  const names = shortList(all.map(({ name }) => name));
  throw unavailable(subject, `It has no data file${where}. Its files: ${names}`, advice);
}

function shortList(names: readonly string[]): string {
  const shown = names.slice(0, SPLITS_SHOWN).map((name) => name || '*.*');
  return shown.join(', ') + (names.length > shown.length ? ' and others' : '');
}

async function* checkedBytes(
  body: AsyncIterable<Uint8Array> | readonly Uint8Array[],
  expected: number | null,
): AsyncGenerator<Uint8Array> {
  let bytes = 0;
  for await (const chunk of body) {
    if (bytes === 0) refuseWebPage(chunk);
    bytes += chunk.length;
    yield chunk;
  }
  if (expected === null || bytes === expected) return;
  throw new Error(`it gave ${formatNumber(bytes)} of ${counted(expected, 'byte')}`);
}

function routeOf({ name, route }: RemoteFile, { repository, revision }: HubDataset): string {
  const path = name.split('/').map(encodeURIComponent).join('/');
  return route ?? `datasets/${repository}/resolve/${encodeURIComponent(revision)}/${path}`;
}

/** Returns the snapshot's folder. All files come from one commit, even if the branch moves. */
async function downloadFiles(
  { hub, dataset, folders, notifier }: Download,
  listed: HubDataset,
  files: readonly [RemoteFile, ...RemoteFile[]],
): Promise<{ snapshot: string; commit: string | null }> {
  const isConverted = files[0].route !== undefined;
  // The names of converted files are ours, so they must stay out of Python's cache.
  const named = isConverted
    ? null
    : await hub.get(routeOf(files[0], listed), [], async ({ response, commit }) => {
        await response.body?.cancel();
        return commit;
      });
  const commit = isCommit(named) ? named : null;
  const source = { ...listed, revision: commit ?? listed.revision };

  const downloads = files.map((file, index) => ({
    name: commit === null ? join(selectionName(dataset), file.name) : file.name,
    write(path: string) {
      const size = file.bytes === null ? '' : `, ${formatNumber(file.bytes / 1e6, 1)} MB`;
      const place = `${index + 1} of ${files.length}${size}`;
      notifier?.status(`Downloading ${printable(file.name)} of ${dataset.repository} (${place}).`);
      return hub.get(routeOf(file, source), [], ({ response }) =>
        writeAtomically(path, checkedBytes(response.body ?? [], file.bytes)),
      );
    },
  }));
  const revision = isConverted ? CONVERTED_REVISION : dataset.revision;
  const snapshot = await storeSnapshot(folders, revision, commit, downloads);
  return { snapshot: commit === null ? join(snapshot, selectionName(dataset)) : snapshot, commit };
}

/** A snapshot may also hold other splits, so a dataset of several files is a folder of links. */
async function linkFiles(folder: string, snapshot: string, names: string[]): Promise<string[]> {
  await rm(folder, { recursive: true, force: true });
  for (const name of names) {
    await mkdir(dirname(join(folder, name)), { recursive: true });
    await symlink(join(snapshot, name), join(folder, name));
  }
  return names.map((name) => join(folder, name));
}

function describeChoice(
  files: readonly [RemoteFile, ...RemoteFile[]],
  others: readonly string[],
  commit: string | null,
): string {
  const more = files.length === 1 ? '' : ` and ${counted(files.length - 1, 'more file')}`;
  const origin =
    files[0].route === undefined ? '' : ", from the hub's Parquet copy, which may stop at 5 GB";
  const version = commit === null ? '' : `, at commit ${commit}`;
  const rest = others.length === 0 ? '' : `. Its other parts are not read: ${shortList(others)}`;
  return printable(`${files[0].name}${more}${origin}${version}${rest}`, 1000);
}

async function downloadSelection(download: Download): Promise<Selection> {
  const { subject, dataset, folders } = download;
  // Updating a ref would hide the files cached under its old commit from offline tools.
  const pinned = await cachedCommit(folders.shared, dataset.revision);
  const listed = { ...dataset, revision: pinned ?? dataset.revision };
  const chosen = await chooseFiles(download, listed);
  const files = chosen.files as [RemoteFile, ...RemoteFile[]];
  if (sumBy(files, ({ bytes }) => bytes ?? 0) > MAX_BYTES) {
    const evidence = `Its files exceed ${MAX_GIB} GiB, the limit: ${shortList(files.map(({ name }) => name))}`;
    throw unavailable(subject, evidence, 'Name fewer, with a path or a pattern');
  }

  const { snapshot, commit } = await downloadFiles(download, listed, files);
  const description = describeChoice(files, chosen.others, commit);
  const names = files.map(({ name }) => name);
  return inWritableFolder(folders.own, async (folder) => {
    const base = join(folder, selectionName(dataset));
    const isOne = files.length === 1;
    const path = isOne ? join(snapshot, files[0].name) : join(base, dataset.repository);
    const paths = isOne ? [path] : await linkFiles(path, snapshot, names);

    const selection = { path, files: paths, description };
    await mkdir(folder, { recursive: true });
    await writeJson(`${base}.json`, selection);
    return selection;
  });
}

/** The file or folder that holds a hub dataset. The hub is asked only if no cache has it. */
export async function fetchHubDataset(
  dataset: HubDataset,
  notifier?: Notifier,
  signal?: AbortSignal,
): Promise<string> {
  const folders = repositoryFolders('datasets', dataset.repository);
  const subject = subjectOf(dataset);
  const download = (hub: HubClient): Promise<Selection> =>
    downloadSelection({ hub, subject, dataset, folders, notifier });

  const { path, description } =
    (await cachedSelection(dataset, folders)) ?? (await withHub(subject, download, signal));
  notifier?.note(`The hub's dataset ${dataset.repository} is read as ${description}.`);
  return path;
}
