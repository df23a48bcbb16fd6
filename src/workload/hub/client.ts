/**
 * Requests to the Hugging Face hub. Its own JavaScript client does not serve here: it prints to
 * stdout, and neither reads nor writes the cache's `refs`.
 */

import type { Dispatcher, Response } from 'undici';
import { EXIT, errorMessage, UserError, userError } from '../../core/errors.js';
import { trustedCertificates } from '../../io/certificates.js';
import { printable } from '../../io/text.js';
import {
  hubEndpoint,
  hubToken,
  idleTimeoutMs,
  isTokenDisabled,
  offlineVariable,
} from './settings.js';

const MAX_REDIRECTS = 5;

/** What is being fetched, and how its errors are worded. */
export interface HubSubject {
  readonly kind: 'tokenizer' | 'dataset';
  readonly name: string;
  /** The start of the advice after a 404. */
  readonly ifMissing: string;
  /** The end of every piece of advice. */
  readonly alternatives: string;
  /** The limit on one response. */
  readonly maxBytes: number;
}

interface HubResponse {
  readonly response: Response;
  readonly commit: string | null;
}

/** A proxy's sign-in page must not be cached as a file. */
export function refuseWebPage(start: Uint8Array): void {
  const text = Buffer.from(start.subarray(0, 100)).toString('latin1');
  if (/^\s*<(!doctype|html)/i.test(text)) throw new Error('the response is a web page');
}

export class HubClient {
  constructor(
    private readonly subject: HubSubject,
    private readonly token: string | null,
    private readonly dispatcher: Dispatcher,
    private readonly signal?: AbortSignal,
  ) {}

  /** Gives `read` a successful response. Null if the hub answers with one of `absentStatuses`. */
  async get<Result>(
    route: string,
    absentStatuses: readonly number[],
    read: (found: HubResponse) => Promise<Result>,
  ): Promise<Result | null> {
    const url = new URL(`./${route}`, hubEndpoint());
    try {
      const found = await this.follow(url);
      if (absentStatuses.includes(found.response.status)) return null;
      if (!found.response.ok) throw this.refusal(url, found.response);
      return await read(found);
    } catch (error) {
      this.signal?.throwIfAborted();
      const isDiskError = error instanceof Error && 'syscall' in error;
      if (error instanceof UserError || isDiskError) throw error;

      const reason =
        error instanceof SyntaxError ? 'the response is not JSON' : errorMessage(error);
      const advice = 'Set HF_ENDPOINT or HTTPS_PROXY';
      throw this.failure(`GET ${url}: ${reason}`, advice, EXIT.failed);
    }
  }

  /**
   * Follows redirects manually: only the first response names the commit, and only the hub may
   * receive the token.
   */
  private async follow(url: URL): Promise<HubResponse> {
    const { fetch } = await import('undici');
    const { token, dispatcher, signal } = this;
    let commit: string | null = null;
    let next = url;
    for (let hops = 0; ; hops++) {
      const isHub = next.origin === url.origin;
      const headers = token !== null && isHub ? { authorization: `Bearer ${token}` } : undefined;
      const response = await fetch(next, { headers, dispatcher, signal, redirect: 'manual' });
      commit ??= response.headers.get('x-repo-commit');
      const location = response.headers.get('location');
      if (location === null || response.ok || hops === MAX_REDIRECTS) return { response, commit };
      await response.body?.cancel();
      next = new URL(location, next);
    }
  }

  private refusal(url: URL, { status, headers }: Response): UserError {
    const evidence = `GET ${url} gave ${status} ${headers.get('x-error-message') ?? ''}`;
    if (status === 404) return this.failure(evidence, this.subject.ifMissing);
    if (status !== 401 && status !== 403) return this.failure(evidence, 'Retry', EXIT.failed);

    const giveToken = isTokenDisabled() ? 'unset HF_HUB_DISABLE_IMPLICIT_TOKEN' : 'set HF_TOKEN';
    const access = this.token === null ? giveToken : 'check that HF_TOKEN has access';
    return this.failure(evidence, `Check the name, ${access} if it is gated`);
  }

  private failure(evidence: string, advice: string, exit?: number): UserError {
    const safe = this.token === null ? evidence : evidence.replaceAll(this.token, '[hidden]');
    return unavailable(this.subject, safe, advice, exit);
  }
}

export function unavailable(
  { kind, name, alternatives }: HubSubject,
  evidence: string,
  advice: string,
  exit?: number,
): UserError {
  const problem = `The ${kind} "${printable(name)}" could not be fetched from the hub.`;
  const fix = `${advice}, ${alternatives}.`;
  return userError(`${kind}-unavailable`, { problem, evidence: printable(evidence), fix }, exit);
}

/** Leaves no connection open when `work` ends. */
export async function withHub<Result>(
  subject: HubSubject,
  work: (hub: HubClient) => Promise<Result>,
  signal?: AbortSignal,
): Promise<Result> {
  const offline = offlineVariable();
  if (offline !== null) {
    throw unavailable(
      subject,
      `It is not in the cache, and ${offline} is set.`,
      `Unset ${offline}`,
    );
  }

  const { EnvHttpProxyAgent } = await import('undici');
  const trust = { ca: trustedCertificates() };
  const dispatcher = new EnvHttpProxyAgent({
    headersTimeout: idleTimeoutMs(),
    bodyTimeout: idleTimeoutMs(),
    maxResponseSize: subject.maxBytes,
    connect: trust,
    requestTls: trust,
    proxyTls: trust,
  });
  try {
    return await work(new HubClient(subject, await hubToken(), dispatcher, signal));
  } finally {
    await dispatcher.destroy();
  }
}
