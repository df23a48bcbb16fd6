/** The environment variables of Python's huggingface_hub, with the meaning that they have there. */
import { readFile } from 'node:fs/promises';
import { homedir } from 'node:os';
import { join } from 'node:path';
import { userError } from '../../core/errors.js';

const DEFAULT_IDLE_TIMEOUT_MS = 15_000;

function isTrue(value = ''): boolean {
  return /^(1|true|yes|on)$/i.test(value);
}

/** No shell expands a value from a Dockerfile, a manifest or a `.env` file. */
function expandPath(path: string): string {
  return path
    .replace(/^~(?=$|[\\/])/, () => homedir())
    .replace(/\$(\w+)|\$\{(\w+)\}/g, (whole, bare, braced) => process.env[bare ?? braced] ?? whole);
}

function hubHome(): string {
  const { HF_HOME, XDG_CACHE_HOME } = process.env;
  return HF_HOME || join(XDG_CACHE_HOME || join(homedir(), '.cache'), 'huggingface');
}

export function pythonCache(): string {
  const { HF_HUB_CACHE, HUGGINGFACE_HUB_CACHE } = process.env;
  return expandPath(HF_HUB_CACHE || HUGGINGFACE_HUB_CACHE || join(hubHome(), 'hub'));
}

function tokenPath(): string {
  return expandPath(process.env.HF_TOKEN_PATH || join(hubHome(), 'token'));
}

export function isTokenDisabled(): boolean {
  return isTrue(process.env.HF_HUB_DISABLE_IMPLICIT_TOKEN);
}

export async function readLine(path: string): Promise<string | null> {
  return (await readFile(path, 'utf8').catch(() => '')).trim() || null;
}

export async function hubToken(): Promise<string | null> {
  if (isTokenDisabled()) return null;
  const { HF_TOKEN, HUGGING_FACE_HUB_TOKEN } = process.env;
  const given = (HF_TOKEN || HUGGING_FACE_HUB_TOKEN)?.trim();
  return given || readLine(tokenPath());
}

/** The variable that forbids downloads, else null. The first that is set decides. */
export function offlineVariable(): string | null {
  const name = ['HF_HUB_OFFLINE', 'TRANSFORMERS_OFFLINE'].find((each) => process.env[each]);
  return name !== undefined && isTrue(process.env[name]) ? name : null;
}

export function idleTimeoutMs(): number {
  const seconds = Number.parseInt(process.env.HF_HUB_DOWNLOAD_TIMEOUT ?? '', 10);
  return seconds > 0 ? seconds * 1000 : DEFAULT_IDLE_TIMEOUT_MS;
}

export function hubEndpoint(): URL {
  const endpoint = process.env.HF_ENDPOINT || 'https://huggingface.co';
  const url = URL.canParse(endpoint) ? new URL(endpoint.replace(/\/*$/, '/')) : null;
  if (url?.protocol.startsWith('http') && url.username === '' && url.password === '') return url;
  throw userError('bad-value', {
    problem: 'HF_ENDPOINT is not an http or https URL without a password.',
    fix: 'Correct or unset it. An access token goes in HF_TOKEN.',
  });
}
