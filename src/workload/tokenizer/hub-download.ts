import type { Dispatcher, Response } from 'undici';
import { EXIT, errorMessage, UserError, userError } from '../../core/errors.js';
import { printable } from '../../io/text.js';

const MAX_REDIRECTS = 5;
const IDLE_TIMEOUT_MS = 15_000;
const MAX_FILE_BYTES = 256 * 1024 * 1024;
const ALTERNATIVES = 'give --tokenizer a folder or tokenizer.json, or leave it out';

export interface HubSource {
  readonly repository: string;
  readonly revision: string;
  readonly token: string | null;
}

export interface HubFile {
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
    return unavailable(
      source,
      evidence,
      `Check the name, ${access} if it is gated, ${ALTERNATIVES}.`,
    );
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
  isOptional: boolean,
  dispatcher: Dispatcher,
): Promise<HubFile[]> {
  const url = new URL(`${source.repository}/resolve/${source.revision}/${name}`, hubEndpoint());
  try {
    const { response, commit } = await follow(url, source.token, dispatcher);
    if (isOptional && [403, 404].includes(response.status)) return [];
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

/** The files that the repository has, with the required one last. */
export async function downloadFromHub(
  source: HubSource,
  required: string,
  optional: readonly string[],
): Promise<HubFile[]> {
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
    const main = await download(source, required, false, dispatcher);
    const rest = await Promise.all(
      optional.map((name) => download(source, name, true, dispatcher)),
    );
    return [...rest.flat(), ...main];
  } finally {
    await dispatcher.destroy();
  }
}
