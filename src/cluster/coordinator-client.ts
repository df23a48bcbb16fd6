import { Agent, request } from 'node:http';
import { setTimeout as delay } from 'node:timers/promises';
import { errorMessage, UserError } from '../core/errors.js';
import { isJsonObject, tryParseJson } from '../core/json.js';
import { versionOf } from '../core/version.js';
import { formatMs, printable } from '../io/text.js';
import type { FileChunk, FileEntry } from './file-copy.js';
import { clusterError, deserializeError, type SerializedError } from './protocol.js';

export const VERSION_HEADER = 'x-loadgen-version';
const RETRY_MS = 200;
const LARGEST_REPLY_BYTES = 64 * 1024 * 1024;
/** Of a single try, so that a connection which died in silence does not use up all the patience. */
const LONGEST_SILENCE_MS = 20_000;

export interface CoordinatorClientSettings {
  readonly token: string;
  /** The coordinator's origin, asked for before each try. */
  readonly origin: () => Promise<string>;
  /** Told of a try that got no answer. It may throw, to give up at once. */
  readonly onSilence?: () => void;
}

export interface Call {
  readonly body?: unknown;
  /** How long to go on trying. */
  readonly patienceMs: number;
  readonly signal?: AbortSignal;
}

function refusal(status: number, reply: Buffer): Error {
  const failure = tryParseJson(reply.toString());
  if (isJsonObject(failure) && typeof failure.problem === 'string') {
    return deserializeError(failure as unknown as SerializedError);
  }
  return new Error(`status ${status} from something else: ${printable(reply.toString(), 100)}`);
}

/** Calls the coordinator. Every route can be called twice without harm, so each call retries. */
export class CoordinatorClient {
  private readonly agent = new Agent({ keepAlive: true });
  private readonly version = versionOf('loadgen');
  private readonly settings: CoordinatorClientSettings;
  private isClosed = false;

  constructor(settings: CoordinatorClientSettings) {
    this.settings = settings;
  }

  async json<Reply>(route: string, call: Call): Promise<Reply> {
    return JSON.parse((await this.bytes(route, call)).toString());
  }

  download(route: string, file: FileEntry, offset: number, call: Call): Promise<Buffer> {
    return this.bytes(route, { ...call, body: { file, offset } });
  }

  upload(route: string, name: string, piece: FileChunk, call: Call): Promise<Buffer> {
    const query = new URLSearchParams({ name, offset: String(piece.offset) });
    if (piece.wholeSize !== null) query.set('size', String(piece.wholeSize));
    const joiner = route.includes('?') ? '&' : '?';
    return this.bytes(`${route}${joiner}${query}`, { ...call, body: piece.bytes });
  }

  /** Also ends the calls that are still trying. */
  close(): void {
    this.isClosed = true;
    this.agent.destroy();
  }

  private async bytes(route: string, { body = {}, patienceMs, signal }: Call): Promise<Buffer> {
    const payload = Buffer.isBuffer(body) ? body : Buffer.from(JSON.stringify(body));
    const deadlineMs = performance.now() + patienceMs;
    for (;;) {
      if (this.isClosed) throw new Error('The link to the coordinator is closed.');
      try {
        const silenceMs = Math.max(RETRY_MS, deadlineMs - performance.now());
        const url = (await this.settings.origin()) + route;
        return await this.post(url, payload, Math.min(silenceMs, LONGEST_SILENCE_MS), signal);
      } catch (error) {
        signal?.throwIfAborted();
        if (error instanceof UserError) throw error;
        this.settings.onSilence?.();
        if (performance.now() >= deadlineMs) {
          throw clusterError('coordinator-lost', {
            problem: `The coordinator did not answer for ${formatMs(patienceMs)}.`,
            evidence: printable(errorMessage(error)),
          });
        }
      }
      await delay(RETRY_MS, undefined, { signal });
    }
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
        readBounded(response, LARGEST_REPLY_BYTES)
          .then((reply) => {
            if (response.statusCode !== 200) throw refusal(response.statusCode ?? 0, reply);
            resolve(reply);
          })
          .catch(reject);
      });
      call.end(body);
    });
  }
}

export async function readBounded(stream: AsyncIterable<Buffer>, limit: number): Promise<Buffer> {
  const pieces: Buffer[] = [];
  let size = 0;
  for await (const piece of stream) {
    size += piece.length;
    if (size > limit) throw new Error(`a message is longer than ${limit} bytes`);
    pieces.push(piece);
  }
  return Buffer.concat(pieces);
}
