/**
 * Tokenizers from the Hugging Face hub, through the cache that Python tools use. The hub's own
 * JavaScript client does not serve here: it prints to stdout, and neither reads nor writes `refs`.
 */

import { existsSync } from 'node:fs';
import { mkdir, readFile } from 'node:fs/promises';
import { homedir } from 'node:os';
import { dirname, join } from 'node:path';
import { errorMessage, userError } from '../../core/errors.js';
import { printable } from '../../io/text.js';
import { writeAtomically } from '../../io/write-file.js';
import { cacheFolders } from '../cache-file.js';
import { downloadFromHub, type HubFile } from './hub-download.js';
import { HUB_ID } from './reference.js';

const COMMIT = /^[0-9a-f]{40}$/;
const OPTIONAL_FILES = ['tokenizer_config.json', 'chat_template.jinja'];

function hubHome(): string {
  const { HF_HOME, XDG_CACHE_HOME } = process.env;
  return HF_HOME || join(XDG_CACHE_HOME || join(homedir(), '.cache'), 'huggingface');
}

function pythonCache(): string {
  return process.env.HF_HUB_CACHE || process.env.HUGGINGFACE_HUB_CACHE || join(hubHome(), 'hub');
}

async function readLine(path: string): Promise<string | null> {
  return (await readFile(path, 'utf8').catch(() => '')).trim() || null;
}

async function hubToken(): Promise<string | null> {
  const { HF_TOKEN, HUGGING_FACE_HUB_TOKEN, HF_TOKEN_PATH } = process.env;
  const given = (HF_TOKEN || HUGGING_FACE_HUB_TOKEN)?.trim();
  return given || readLine(HF_TOKEN_PATH || join(hubHome(), 'token'));
}

async function cachedCommit(folder: string, revision: string): Promise<string | null> {
  const commit = COMMIT.test(revision) ? revision : await readLine(join(folder, 'refs', revision));
  return commit !== null && /^\w+$/.test(commit) ? commit : null;
}

async function writeCacheFile(path: string, content: Uint8Array | string): Promise<void> {
  await mkdir(dirname(path), { recursive: true });
  await writeAtomically(path, content);
}

async function store(
  folders: readonly string[],
  revision: string,
  commit: string,
  files: readonly HubFile[],
): Promise<string> {
  let failure: unknown;
  for (const folder of folders) {
    try {
      const snapshot = join(folder, 'snapshots', commit);
      for (const { name, bytes } of files) {
        if (!existsSync(join(snapshot, name))) await writeCacheFile(join(snapshot, name), bytes);
      }
      if (!COMMIT.test(revision)) await writeCacheFile(join(folder, 'refs', revision), commit);
      return snapshot;
    } catch (error) {
      failure ??= error;
    }
  }
  throw userError('cache-unwritable', {
    problem: 'The tokenizer could not be written to any cache folder.',
    evidence: printable(errorMessage(failure)),
    fix: 'Set HF_HOME to a folder that can be written.',
  });
}

/** The folder that holds a hub id's `tokenizer.json`. The hub is asked only if no cache has it. */
export async function hubFolder(id: string): Promise<string> {
  const [, repository = '', revision = 'main'] = HUB_ID.exec(id) ?? [];
  const name = `models--${repository.replace('/', '--')}`;
  const shared = join(pythonCache(), name);
  const own = cacheFolders().map((folder) => join(folder, name));
  for (const folder of [shared, ...own]) {
    const commit = await cachedCommit(folder, revision);
    const snapshot = join(folder, 'snapshots', commit ?? '');
    if (commit !== null && existsSync(join(snapshot, 'tokenizer.json'))) return snapshot;
  }

  // Updating a ref would hide the weights cached under its old commit from offline tools.
  const pinned = await cachedCommit(shared, revision);
  const source = { repository, revision: pinned ?? revision, token: await hubToken() };
  const files = await downloadFromHub(source, 'tokenizer.json', OPTIONAL_FILES);
  const commit = pinned ?? files.map((file) => file.commit).find((it) => COMMIT.test(it ?? ''));
  // Python tools cannot use a snapshot without a commit, so it goes only in our own cache.
  return store(commit ? [shared, ...own] : own, revision, commit ?? 'unnamed', files);
}
