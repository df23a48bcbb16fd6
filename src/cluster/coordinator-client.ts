import { Agent, request } from 'node:http';
import { errorMessage, UserError } from '../core/errors.js';
import { isJsonObject, tryParseJson } from '../core/json.js';
import { versionOf } from '../core/version.js';
import { formatMs, printable } from '../io/text.js';
import { waitUntil } from '../io/wait.js';
import type { FileChunk, FileEntry } from './file-copy.js';
import { clusterError, deserializeError, type SerializedError } from './protocol.js';

export const VERSION_HEADER = 'x-loadgen-version';
const RETRY_MS = 200;
const MAX_REPLY_BYTES = 64 * 1024 * 1024;
/** Limits one attempt, so that a silently dropped connection leaves time for a retry. */
const ATTEMPT_TIMEOUT_MS = 20_000;

export interface CoordinatorClientSettings {
  readonly token: string;
  /** Resolves the coordinator's origin before each attempt. */
  readonly origin: () => Promise<string>;
  /** Called after an attempt that got no reply. It may throw to stop the retries. */
  readonly onNoReply?: () => void;
}

export interface CallOptions {
  readonly body?: unknown;
  readonly retryForMs: number;
  readonly signal?: AbortSignal;
}

function replyError(status: number, reply: Buffer): Error {
  const failure = tryParseJson(reply.toString());
  if (isJsonObject(failure) && typeof failure.problem === 'string') {
    return deserializeError(failure as unknown as SerializedError);
  }
  return new Error(`unexpected reply with status ${status}: ${printable(reply.toString(), 100)}`);
}

/** Calls the coordinator. Every route is idempotent, so every call is retried. */
export class CoordinatorClient {
  private readonly agent = new Agent({ keepAlive: true });
  private readonly version = versionOf('loadgen');
  private isClosed = false;

  constructor(private readonly settings: CoordinatorClientSettings) {}

  async json<Reply>(route: string, call: CallOptions): Promise<Reply> {
    return JSON.parse((await this.bytes(route, call)).toString());
  }

  download(route: string, file: FileEntry, offset: number, call: CallOptions): Promise<Buffer> {
    return this.bytes(route, { ...call, body: { file, offset } });
  }

  upload(route: string, name: string, chunk: FileChunk, call: CallOptions): Promise<Buffer> {
    const query = new URLSearchParams({ name, offset: String(chunk.offset) });
    if (chunk.wholeSize !== null) query.set('size', String(chunk.wholeSize));
    const separator = route.includes('?') ? '&' : '?';
    return this.bytes(`${route}${separator}${query}`, { ...call, body: chunk.bytes });
  }

  /** Also aborts calls that are still retrying. */
  close(): void {
    this.isClosed = true;
    this.agent.destroy();
  }

  private async bytes(
    route: string,
    { body = {}, retryForMs, signal }: CallOptions,
  ): Promise<Buffer> {
    const payload = Buffer.isBuffer(body) ? body : Buffer.from(JSON.stringify(body));
    const deadlineMs = performance.now() + retryForMs;
    const attempt = async (): Promise<Buffer | null> => {
      if (this.isClosed) throw new Error('The connection to the coordinator is closed.');
      try {
        const leftMs = Math.max(RETRY_MS, deadlineMs - performance.now());
        const url = (await this.settings.origin()) + route;
        return await this.post(url, payload, Math.min(leftMs, ATTEMPT_TIMEOUT_MS), signal);
      } catch (error) {
        signal?.throwIfAborted();
        if (error instanceof UserError) throw error;
        this.settings.onNoReply?.();
        if (performance.now() < deadlineMs) return null;
        throw clusterError('coordinator-lost', {
          problem: `The coordinator did not answer for ${formatMs(retryForMs)}.`,
          evidence: printable(errorMessage(error)),
        });
      }
    };
    return waitUntil(attempt, { intervalMs: RETRY_MS, signal });
  }

  private post(url: string, body: Buffer, timeout: number, signal?: AbortSignal): Promise<Buffer> {
    const headers = {
      authorization: `Bearer ${this.settings.token}`,
      [VERSION_HEADER]: this.version,
    };
    return new Promise((resolve, reject) => {
      const call = request(url, { method: 'POST', agent: this.agent, headers, timeout, signal });
      call.on('timeout', () => call.destroy(new Error('the call timed out')));
      call.on('error', reject);
      call.on('response', (response) => {
        readBounded(response, MAX_REPLY_BYTES)
          .then((reply) => {
            if (response.statusCode !== 200) throw replyError(response.statusCode ?? 0, reply);
            resolve(reply);
          })
          .catch(reject);
      });
      call.end(body);
    });
  }
}

export async function readBounded(stream: AsyncIterable<Buffer>, limit: number): Promise<Buffer> {
  const chunks: Buffer[] = [];
  let size = 0;
  for await (const chunk of stream) {
    size += chunk.length;
    if (size > limit) throw new Error(`a message is longer than ${limit} bytes`);
    chunks.push(chunk);
  }
  return Buffer.concat(chunks);
}
