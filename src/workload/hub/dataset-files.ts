/** Lists a hub dataset's files, and chooses those of one split. */

import { posix } from 'node:path';
import * as v from 'valibot';
import { type HubDataset, isRepositoryPath } from '../../core/hub-dataset.js';
import { groupBy } from '../../core/json.js';
import { dataFilesAmong } from '../dataset/folder.js';
import type { HubClient } from './client.js';

const MAX_PAGES = 100;
const SPLIT_NAME = /(?<![a-z])(train|test|validation|valid|val|dev|eval)(?![a-z])/i;

const TREE = v.array(
  v.object({ type: v.string(), path: v.string(), size: v.optional(v.number()) }),
);
/** Addresses by configuration and split. */
const CONVERSION = v.record(v.string(), v.record(v.string(), v.array(v.pipe(v.string(), v.url()))));

export interface RemoteFile {
  readonly name: string;
  /** Null if the hub does not list it. */
  readonly bytes: number | null;
  /** Where a converted file is fetched; absent for the repository's own. */
  readonly route?: string;
}

function checked<Schema extends v.GenericSchema>(
  schema: Schema,
  value: unknown,
): v.InferInput<Schema> {
  if (v.is(schema, value)) return value;
  throw new Error('the response is not a list of files');
}

export async function listRepository(
  hub: HubClient,
  { repository, revision }: HubDataset,
): Promise<RemoteFile[]> {
  const route = `api/datasets/${repository}/tree/${encodeURIComponent(revision)}`;
  const files: RemoteFile[] = [];
  let query: string | null = '?recursive=true';
  for (let page = 1; query !== null; page++) {
    query = await hub.get(route + query, [], async ({ response }): Promise<string | null> => {
      for (const { type, path, size = null } of checked(TREE, await response.json())) {
        if (type === 'file' && isRepositoryPath(path)) files.push({ name: path, bytes: size });
      }
      const next = /<[^>?]*(\?[^>]*)>;\s*rel="next"/.exec(response.headers.get('link') ?? '')?.[1];
      if (next === undefined || page < MAX_PAGES) return next ?? null;
      throw new Error(`the list of files has more than ${MAX_PAGES} pages, the limit`);
    });
  }
  return files;
}

/** The hub's Parquet copy, as `CONFIG/SPLIT/FILE`. Empty if it has made none. */
export async function listConversion(hub: HubClient, repository: string): Promise<RemoteFile[]> {
  const route = `api/datasets/${repository}/parquet`;
  const configs = await hub.get(route, [400, 404, 501], async ({ response }) =>
    checked(CONVERSION, await response.json()),
  );
  const files = Object.entries(configs ?? {}).flatMap(([config, splits]) =>
    Object.entries(splits).flatMap(([split, urls]) =>
      urls.map((url, index) => ({
        name: `${config}/${split}/${String(index).padStart(4, '0')}.parquet`,
        bytes: null,
        // A mirror lists the hub's own addresses.
        route: new URL(url).pathname.replace(/^.*?\/(?=(api\/)?datasets\/)|^\//, ''),
      })),
    ),
  );
  return files.filter(({ name }) => isRepositoryPath(name));
}

/** `*` stands for any part of one name. A folder's pattern matches all that is under it. */
function isUnder(pattern: string, name: string): boolean {
  const parts = pattern.split(/\*+/).map((part) => part.replace(/[^\w/]/g, '\\$&'));
  return pattern === '' || new RegExp(`^${parts.join('[^/]*')}(/|$)`).test(name);
}

/** A pattern for the files of the same folder and split. */
function splitOf({ name }: RemoteFile): string {
  const { dir, base } = posix.parse(name);
  const split = SPLIT_NAME.exec(base)?.[0];
  return split === undefined ? dir : posix.join(dir, `*${split}*`);
}

/** The data files that `path` names, by split. A file or a pattern is taken as it is. */
export function splitsUnder(files: readonly RemoteFile[], path: string): Map<string, RemoteFile[]> {
  const exact = files.filter(({ name }) => name === path);
  if (exact.length > 0) return new Map([[path, exact]]);

  const matching = files.filter(({ name }) => isUnder(path, name));
  const names = new Set(dataFilesAmong(matching.map(({ name }) => name)));
  const data = matching.filter(({ name }) => names.has(name));
  return groupBy(data, path.includes('*') ? () => path : splitOf);
}

/** The only split, else the only one for training, else that of the default configuration. */
export function defaultSplit(splits: readonly string[]): string | undefined {
  const training = splits.filter((split) => SPLIT_NAME.exec(split)?.[0].toLowerCase() === 'train');
  const inDefault = training.filter((split) => /^(default|data)\//.test(split));
  return [splits, training, inDefault].find((choices) => choices.length === 1)?.[0];
}
