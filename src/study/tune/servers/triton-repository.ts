/** Triton's model repository API, over HTTP, for one model. */
import { appendFile } from 'node:fs/promises';
import { EXIT, type UserError, userError } from '../../../core/errors.js';
import { isJsonObject, type JsonObject, tryParseJson } from '../../../core/json.js';
import type { Endpoint, Secrets, Target } from '../../../core/plan.js';
import type { SideReply } from '../../../core/probe.js';
import { openProber } from '../../../engine/exchange/prober.js';
import { formatMs, printable } from '../../../io/text.js';
import { waitUntil } from '../../../io/wait.js';
import { OWNER_ONLY } from './program.js';
import { SettingError } from './server.js';

const POLL_MS = 100;

export interface TritonAccess {
  readonly target: Target;
  readonly secrets: Secrets;
  readonly endpoint: Endpoint;
  readonly model: string;
  readonly timeoutMs: number;
}

function refusal({ url, failure }: SideReply, problem: string, fix: string): UserError {
  const evidence = `${url}: ${failure?.message ?? 'the reply is not what Triton sends'}`;
  return userError('triton-refused', { problem, evidence, fix }, EXIT.failed);
}

export class TritonRepository {
  private readonly name: string;

  constructor(
    private readonly access: TritonAccess,
    private readonly log: string,
    private readonly signal?: AbortSignal,
  ) {
    this.name = encodeURIComponent(access.model);
  }

  async config(): Promise<JsonObject> {
    const reply = await this.request(`/v2/models/${this.name}/config`);
    const config = tryParseJson(reply.bytes.toString());
    if (reply.failure === null && isJsonObject(config)) return config;
    throw refusal(
      reply,
      `Triton gave no config for "${printable(this.access.model)}".`,
      "Check that the model is loaded, and that the URL is Triton's HTTP port.",
    );
  }

  /** Unloads first: Triton would hold both copies at once, and a large model does not fit twice. */
  async reload(parameters: JsonObject): Promise<void> {
    const { timeoutMs } = this.access;
    await this.control('unload', {});
    const polling = { intervalMs: POLL_MS, timeoutMs, signal: this.signal };
    if (!(await waitUntil(async () => !(await this.isLoaded()), polling))) {
      throw new SettingError('hung', `The model had not unloaded after ${formatMs(timeoutMs)}.`);
    }
    await this.control('load', { parameters });
  }

  private async isLoaded(): Promise<boolean> {
    const index = tryParseJson((await this.request('/v2/repository/index', {})).text);
    const models = Array.isArray(index) ? index.filter(isJsonObject) : [];
    return models.some(
      ({ name, state }) =>
        name === this.access.model && state !== undefined && state !== 'UNAVAILABLE',
    );
  }

  private async control(action: 'load' | 'unload', body: JsonObject): Promise<void> {
    const reply = await this.request(`/v2/repository/models/${this.name}/${action}`, body);
    const { failure, status, text } = reply;
    const line = `POST ${reply.url}: ${status ?? failure?.message} ${text}\n`;
    await appendFile(this.log, line, { mode: OWNER_ONLY });
    if (failure === null) return;

    if (/explicit model load/.test(text) || status === 401 || status === 403) {
      const error = refusal(
        reply,
        'Triton refuses requests to load or unload models.',
        'Start it with --model-control-mode=explicit, and allow its repository API.',
      );
      throw userError('control-refused', error, EXIT.failed);
    }
    if (failure.kind === 'timeout')
      throw new SettingError('hung', `The model's ${action} timed out.`);
    if (status === null && action === 'unload') {
      const fix = 'Start it again. The same command resumes the study.';
      throw refusal(reply, 'Triton does not answer.', fix);
    }
    throw new SettingError(status === null ? 'crashed' : 'failed-to-start', failure.message);
  }

  private async request(route: string, body?: JsonObject): Promise<SideReply> {
    const { target, secrets, endpoint, timeoutMs } = this.access;
    this.signal?.throwIfAborted();
    const prober = openProber(target, secrets, endpoint);
    const close = (): void => void prober.close();
    this.signal?.addEventListener('abort', close);
    try {
      const method = body ? 'POST' : 'GET';
      return await prober.fetch({ route, method, body: body && JSON.stringify(body), timeoutMs });
    } finally {
      this.signal?.removeEventListener('abort', close);
      await prober.close();
    }
  }
}
