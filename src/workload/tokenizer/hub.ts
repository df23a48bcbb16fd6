/**
 * Tokenizers from the Hugging Face hub, through the cache that Python tools use. The hub's own
 * JavaScript client does not serve here: it prints to stdout, and neither reads nor writes `refs`.
 */

import { existsSync } from 'node:fs';
import { mkdir, readFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import type { Dispatcher, Response } from 'undici';
import { EXIT, errorMessage, UserError, userError } from '../../core/errors.js';
import { trustedCertificates } from '../../io/certificates.js';
import { printable } from '../../io/text.js';
import { writeAtomically } from '../../io/write-file.js';
import { cacheFolders } from '../cache-file.js';
import {
  hubEndpoint,
  idleTimeoutMs,
  isTokenDisabled,
  offlineVariable,
  pythonCache,
  tokenPath,
} from './hub-settings.js';
import { DEFINITION_FILES, definitionIn, HUB_ID, TIKTOKEN_FILE } from './reference.js';

const COMMIT = /^[0-9a-f]{40}$/;
const MAX_REDIRECTS = 5;
const MAX_FILE_BYTES = 256 * 1024 * 1024;
const OPTIONAL_FILES = ['tokenizer_config.json', 'chat_template.jinja'];
const ALTERNATIVES = 'give --tokenizer a folder or tokenizer.json, or leave it out';

interface HubSource {
  readonly repository: string;
  readonly revision: string;
  readonly token: string | null;
}

interface HubFile {
  readonly name: string;
  readonly bytes: Uint8Array;
  readonly commit: string | null;
}

function unavailable(source: HubSource, evidence: string, fix: string, exit?: number): UserError {
  const problem = `The tokenizer "${source.repository}" could not be fetched from the hub.`;
  const safe = source.token === null ? evidence : evidence.replaceAll(source.token, '[hidden]');
  return userError('tokenizer-unavailable', { problem, evidence: printable(safe), fix }, exit);
}

function refusal(source: HubSource, url: URL, response: Response): UserError {
  const { status, headers } = response;
  const evidence = `GET ${url} gave ${status} ${headers.get('x-error-message') ?? ''}`;
  if (status === 401 || status === 403) {
    const giveToken = isTokenDisabled() ? 'unset HF_HUB_DISABLE_IMPLICIT_TOKEN' : 'set HF_TOKEN';
    const access = source.token === null ? giveToken : 'check that HF_TOKEN has access';
    const fix = `Check the name, ${access} if it is gated, ${ALTERNATIVES}.`;
    return unavailable(source, evidence, fix);
  }
  if (status !== 404) return unavailable(source, evidence, `Retry, ${ALTERNATIVES}.`, EXIT.failed);
  const fix = `Name a model that has a ${DEFINITION_FILES.join(' or a ')}, ${ALTERNATIVES}.`;
  return unavailable(source, evidence, fix);
}

/**
 * Follows redirects manually: only the first response names the commit, and only the hub may
 * receive the token.
 */
async function follow(
  url: URL,
  token: string | null,
  dispatcher: Dispatcher,
): Promise<{ response: Response; commit: string | null }> {
  const { fetch } = await import('undici');
  let commit: string | null = null;
  let next = url;
  for (let hops = 0; ; hops++) {
    const isHub = next.origin === url.origin;
    const headers = token !== null && isHub ? { authorization: `Bearer ${token}` } : undefined;
    const response = await fetch(next, { headers, dispatcher, redirect: 'manual' });
    commit ??= response.headers.get('x-repo-commit');
    const location = response.headers.get('location');
    if (location === null || response.ok || hops === MAX_REDIRECTS) return { response, commit };
    await response.body?.cancel();
    next = new URL(location, next);
  }
}

/** Gives no file if the hub answers with one of `absentStatuses`. */
async function download(
  source: HubSource,
  name: string,
  absentStatuses: readonly number[],
  dispatcher: Dispatcher,
): Promise<HubFile[]> {
  const revision = encodeURIComponent(source.revision);
  const url = new URL(`${source.repository}/resolve/${revision}/${name}`, hubEndpoint());
  try {
    const { response, commit } = await follow(url, source.token, dispatcher);
    if (absentStatuses.includes(response.status)) return [];
    if (!response.ok) throw refusal(source, url, response);
    const bytes = Buffer.from(await response.arrayBuffer());
    // A proxy's sign-in page must not be cached as the tokenizer.
    if (name.endsWith('.json')) JSON.parse(bytes.toString());
    else if (/^\s*<(!doctype|html)/i.test(bytes.toString('latin1', 0, 100)))
      throw new Error('the response is a web page');
    return [{ name, bytes, commit }];
  } catch (error) {
    if (error instanceof UserError) throw error;
    const reason = error instanceof SyntaxError ? 'the response is not JSON' : errorMessage(error);
    const fix = `Set HF_ENDPOINT or HTTPS_PROXY, ${ALTERNATIVES}.`;
    throw unavailable(source, `GET ${url}: ${reason}`, fix, EXIT.failed);
  }
}

/** The files that the repository has, with the tokenizer's definition last. */
async function downloadFromHub(source: HubSource): Promise<HubFile[]> {
  const offline = offlineVariable();
  if (offline !== null) {
    const evidence = `It is not in the cache, and ${offline} is set.`;
    throw unavailable(source, evidence, `Unset ${offline}, ${ALTERNATIVES}.`);
  }
  const { EnvHttpProxyAgent } = await import('undici');
  const trust = { ca: trustedCertificates() };
  const dispatcher = new EnvHttpProxyAgent({
    headersTimeout: idleTimeoutMs(),
    bodyTimeout: idleTimeoutMs(),
    maxResponseSize: MAX_FILE_BYTES,
    connect: trust,
    requestTls: trust,
    proxyTls: trust,
  });
  try {
    const json = await download(source, 'tokenizer.json', [404], dispatcher);
    const main = json.length > 0 ? json : await download(source, TIKTOKEN_FILE, [], dispatcher);
    const rest = await Promise.all(
      OPTIONAL_FILES.map((name) => download(source, name, [403, 404], dispatcher)),
    );
    return [...rest.flat(), ...main];
  } finally {
    await dispatcher.destroy();
  }
}

async function readLine(path: string): Promise<string | null> {
  return (await readFile(path, 'utf8').catch(() => '')).trim() || null;
}

async function hubToken(): Promise<string | null> {
  if (isTokenDisabled()) return null;
  const { HF_TOKEN, HUGGING_FACE_HUB_TOKEN } = process.env;
  const given = (HF_TOKEN || HUGGING_FACE_HUB_TOKEN)?.trim();
  return given || readLine(tokenPath());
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

/** The folder that holds a hub id's tokenizer. The hub is asked only if no cache has it. */
export async function hubFolder(id: string): Promise<string> {
  const [, repository = '', revision = 'main'] = HUB_ID.exec(id) ?? [];
  const name = `models--${repository.replace('/', '--')}`;
  const shared = join(pythonCache(), name);
  const own = cacheFolders().map((folder) => join(folder, name));
  for (const folder of [shared, ...own]) {
    const commit = await cachedCommit(folder, revision);
    const snapshot = join(folder, 'snapshots', commit ?? '');
    if (commit !== null && definitionIn(snapshot) !== undefined) return snapshot;
  }

  // Updating a ref would hide the weights cached under its old commit from offline tools.
  const pinned = await cachedCommit(shared, revision);
  const source = { repository, revision: pinned ?? revision, token: await hubToken() };
  const files = await downloadFromHub(source);
  const commit = pinned ?? files.map((file) => file.commit).find((it) => COMMIT.test(it ?? ''));
  // Python tools cannot use a snapshot without a commit, so it goes only in our own cache.
  return store(commit ? [shared, ...own] : own, revision, commit ?? 'unnamed', files);
}
