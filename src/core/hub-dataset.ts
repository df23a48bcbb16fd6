import { percentDecoded } from './url.js';

export const HUB_SCHEME = 'hf://';

/** Python's hub file system puts `datasets/` first. Only these two kinds of revision have a slash. */
const HUB_DATASET =
  /^hf:\/\/(?:datasets\/(?=[^/@]+\/))?(\w[\w.-]*\/\w[\w.-]*)(?:@(refs\/(?:pr|convert)\/\w+|[^/]+))?(?:\/(.*))?$/;
const REVISION = /^\w[\w.-]*(\/\w[\w.-]*)*$/;

export interface HubDataset {
  readonly repository: string;
  readonly revision: string;
  /** A file, a folder or a pattern. Empty for the whole repository. */
  readonly path: string;
}

/** Whether a repository's path stays inside the folder that it is joined to. */
export function isRepositoryPath(path: string): boolean {
  return path.split('/').every((name) => !/^\.{0,2}$|[\\\0]/.test(name));
}

/** Reads `hf://OWNER/NAME[@REVISION][/PATH]`; null if it is anything else. */
export function parseHubDataset(typed: string): HubDataset | null {
  const [, repository, encoded = 'main', rest = ''] = HUB_DATASET.exec(typed) ?? [];
  const revision = percentDecoded(encoded);
  const path = rest.replace(/\/$/, '');
  const isValid = REVISION.test(revision) && (path === '' || isRepositoryPath(path));
  return repository !== undefined && isValid ? { repository, revision, path } : null;
}
