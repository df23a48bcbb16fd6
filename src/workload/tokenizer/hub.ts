/** Tokenizers from the Hugging Face hub, through the cache that Python tools use. */

import { writeAtomically } from '../../io/write-file.js';
import {
  cachedCommit,
  cachedSnapshots,
  isCommit,
  repositoryFolders,
  type SnapshotFile,
  storeSnapshot,
} from '../hub/cache.js';
import { type HubClient, type HubSubject, refuseWebPage, withHub } from '../hub/client.js';
import { DEFINITION_FILES, definitionIn, HUB_ID, TIKTOKEN_FILE } from './reference.js';

const OPTIONAL_FILES = ['tokenizer_config.json', 'chat_template.jinja'];
const SUBJECT: Omit<HubSubject, 'name'> = {
  kind: 'tokenizer',
  ifMissing: `Name a model that has a ${DEFINITION_FILES.join(' or a ')}`,
  alternatives: 'give --tokenizer a folder or tokenizer.json, or leave it out',
  maxBytes: 256 * 1024 * 1024,
};

interface DownloadedFile extends SnapshotFile {
  readonly commit: string | null;
}

/** The files that the repository has, with the tokenizer's definition last. */
async function downloadAll(hub: HubClient, route: string): Promise<DownloadedFile[]> {
  const download = (name: string, absentStatuses: number[]): Promise<DownloadedFile | null> =>
    hub.get(`${route}/${name}`, absentStatuses, async ({ response, commit }) => {
      const bytes = Buffer.from(await response.arrayBuffer());
      if (name.endsWith('.json')) JSON.parse(bytes.toString());
      else refuseWebPage(bytes);
      return { name, commit, write: (path: string) => writeAtomically(path, bytes) };
    });

  const main = (await download('tokenizer.json', [404])) ?? (await download(TIKTOKEN_FILE, []));
  const rest = await Promise.all(OPTIONAL_FILES.map((name) => download(name, [403, 404])));
  return [...rest, main].filter((file) => file !== null);
}

/** The folder that holds a hub id's tokenizer. The hub is asked only if no cache has it. */
export async function hubFolder(id: string): Promise<string> {
  const [, repository = '', revision = 'main'] = HUB_ID.exec(id) ?? [];
  const folders = repositoryFolders('models', repository);
  const cached = (await cachedSnapshots(folders, revision)).find(definitionIn);
  if (cached !== undefined) return cached;

  // Updating a ref would hide the weights cached under its old commit from offline tools.
  const pinned = await cachedCommit(folders.shared, revision);
  const route = `${repository}/resolve/${encodeURIComponent(pinned ?? revision)}`;
  const files = await withHub({ ...SUBJECT, name: repository }, (hub) => downloadAll(hub, route));
  const commit = pinned ?? files.map((file) => file.commit).find(isCommit) ?? null;
  return storeSnapshot(folders, revision, commit, files);
}
