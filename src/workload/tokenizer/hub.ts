/**
 * Tokenizers from the Hugging Face hub, through the cache that Python tools use. The hub's own
 * JavaScript client does not serve here: it prints to stdout, and neither reads nor writes `refs`.
 */

import { existsSync } from 'node:fs';
import { mkdir, readFile } from 'node:fs/promises';
import { homedir } from 'node:os';
import { dirname, join } from 'node:path';
import type { Dispatcher, Response } from 'undici';
import { EXIT, errorMessage, UserError, userError } from '../../core/errors.js';
import { printable } from '../../io/text.js';
import { writeAtomically } from '../../io/write-file.js';
import { cacheFolders } from '../cache-file.js';
import { HUB_ID } from './reference.js';

const COMMIT = /^[0-9a-f]{40}$/;
const MAX_REDIRECTS = 5;
const IDLE_TIMEOUT_MS = 15_000;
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

function hubEndpoint(): URL {
  const endpoint = process.env.HF_ENDPOINT || 'https://huggingface.co';
  const url = URL.canParse(endpoint) ? new URL(endpoint.replace(/\/*$/, '/')) : null;
  if (url?.protocol.startsWith('http') && url.username === '' && url.password === '') return url;
  throw userError('bad-value', {
    problem: 'HF_ENDPOINT is not an http or https URL without a password.',
    fix: 'Correct or unset it. An access token goes in HF_TOKEN.',
  });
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
    const access = source.token === null ? 'set HF_TOKEN' : 'check that HF_TOKEN has access';
    const fix = `Check the name, ${access} if it is gated, ${ALTERNATIVES}.`;
    return unavailable(source, evidence, fix);
  }
  if (status !== 404) return unavailable(source, evidence, `Retry, ${ALTERNATIVES}.`, EXIT.failed);
  return unavailable(source, evidence, `Name a model that has a tokenizer.json, ${ALTERNATIVES}.`);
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

async function download(
  source: HubSource,
  name: string,
  dispatcher: Dispatcher,
): Promise<HubFile[]> {
  const url = new URL(`${source.repository}/resolve/${source.revision}/${name}`, hubEndpoint());
  try {
    const { response, commit } = await follow(url, source.token, dispatcher);
    if (OPTIONAL_FILES.includes(name) && [403, 404].includes(response.status)) return [];
    if (!response.ok) throw refusal(source, url, response);
    const bytes = Buffer.from(await response.arrayBuffer());
    // A proxy's sign-in page must not be cached as the tokenizer.
    if (name.endsWith('.json')) JSON.parse(bytes.toString());
    return [{ name, bytes, commit }];
  } catch (error) {
    if (error instanceof UserError) throw error;
    const reason = error instanceof SyntaxError ? 'the response is not JSON' : errorMessage(error);
    const fix = `Set HF_ENDPOINT or HTTPS_PROXY, ${ALTERNATIVES}.`;
    throw unavailable(source, `GET ${url}: ${reason}`, fix, EXIT.failed);
  }
}

/** The files that the repository has, with `tokenizer.json` last. */
async function downloadFromHub(source: HubSource): Promise<HubFile[]> {
  if (/^(1|true|yes|on)$/i.test(process.env.HF_HUB_OFFLINE ?? '')) {
    const evidence = 'It is not in the cache, and HF_HUB_OFFLINE is set.';
    throw unavailable(source, evidence, `Unset HF_HUB_OFFLINE, ${ALTERNATIVES}.`);
  }
  const { EnvHttpProxyAgent } = await import('undici');
  const dispatcher = new EnvHttpProxyAgent({
    headersTimeout: IDLE_TIMEOUT_MS,
    bodyTimeout: IDLE_TIMEOUT_MS,
    maxResponseSize: MAX_FILE_BYTES,
  });
  try {
    const main = await download(source, 'tokenizer.json', dispatcher);
    const rest = await Promise.all(
      OPTIONAL_FILES.map((name) => download(source, name, dispatcher)),
    );
    return [...rest.flat(), ...main];
  } finally {
    await dispatcher.destroy();
  }
}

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
  const files = await downloadFromHub(source);
  const commit = pinned ?? files.map((file) => file.commit).find((it) => COMMIT.test(it ?? ''));
  // Python tools cannot use a snapshot without a commit, so it goes only in our own cache.
  return store(commit ? [shared, ...own] : own, revision, commit ?? 'unnamed', files);
}
