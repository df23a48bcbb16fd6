import { loadBackend } from '../backends/load.js';
import { nowUs } from '../core/clock.js';
import { errorMessage, UserError, userError } from '../core/errors.js';
import { tryParseJson } from '../core/json.js';
import type { Endpoint, Plan, Secrets, Target } from '../core/plan.js';
import type { ProbeOptions, ProbeResult, Prober, SideReply } from '../core/probe.js';
import type { ResponseHeaders } from '../core/transport.js';
import type { Turn } from '../core/turn.js';
import { endpointUrl } from '../core/url.js';
import { openProber } from '../engine/exchange/prober.js';
import { formatMs, printable } from '../io/text.js';
import { unlessAborted } from '../io/wait.js';
import { withFirstColumns, withProbeMedia, withTemplateMedia } from './probes/probe-turn.js';
import type { PreflightSettings } from './settings.js';

/** The timeout for model lists and server settings, which need no inference and so come quickly. */
const SIDE_TIMEOUT_MS = 10_000;
const MAX_OPEN_PROBES = 32;
const FIRST_STATUS_MS = 3000;
const STATUS_EVERY_MS = 15_000;
const TRANSCRIPT_LINE_CHARACTERS = 300;
const TRANSCRIPT_BODY_LINES = 6;

/** One endpoint of a plan, with an open prober. */
export interface Replica {
  readonly plan: Plan;
  readonly secrets: Secrets;
  readonly settings: PreflightSettings;
  readonly endpoint: Endpoint;
  readonly prober: Prober;
  /** Sends one request through the run's back end, by default with the run's timeout. */
  probe(target: Target, turn: Turn, options?: Partial<ProbeOptions>): Promise<ProbeResult>;
  /** GETs a path from the server's root. */
  get(path: string, timeoutMs?: number): Promise<SideReply>;
}

export type Replicas = readonly [Replica, ...Replica[]];

export function sideTimeoutMs(plan: Plan): number {
  return Math.min(SIDE_TIMEOUT_MS, plan.load.timeoutMs);
}

/** The parsed body of a successful reply, else undefined. */
export function replyJson(reply: SideReply): unknown {
  return reply.failure === null ? tryParseJson(reply.text) : undefined;
}

/** The path under which a server keeps the routes that are not part of its `/v1` API. */
export function serverRoot(endpoint: Endpoint): string {
  return endpoint.base.replace(/\/v1$/, '');
}

function headerLines(headers: ResponseHeaders): string[] {
  return Object.entries(headers).map(([name, value]) => `${name}: ${value}`);
}

/** Cuts the middle out of a long line, since a request's parameters come after its prompt. */
function shorten(line: string): string {
  if (line.length <= TRANSCRIPT_LINE_CHARACTERS) return printable(line);
  const half = TRANSCRIPT_LINE_CHARACTERS / 2;
  return `${printable(line.slice(0, half))} … ${printable(line.slice(-half))}`;
}

/** A probe and the start of its reply, as `-v` shows them. */
function transcript(result: ProbeResult): string {
  const request = [`${result.method} ${result.url}`, ...headerLines(result.requestHeaders)];
  const isGrpc = [result.requestHeaders, result.responseHeaders].some((headers) =>
    String(headers['content-type']).startsWith('application/grpc'),
  );
  if (result.requestBody !== '') request.push(isGrpc ? '(protobuf)' : result.requestBody);

  const body = isGrpc
    ? [`(protobuf, with the text: ${result.text})`]
    : result.responseBody.split(/[\r\n\0]+/).filter((line) => line !== '');
  const reply =
    result.status === null
      ? [`no answer: ${result.failure?.message ?? 'cancelled'}`]
      : [
          `${result.status}`,
          ...headerLines(result.responseHeaders),
          ...body.slice(0, TRANSCRIPT_BODY_LINES),
        ];
  if (body.length > TRANSCRIPT_BODY_LINES) reply.push('…');

  const marked = (mark: string, lines: string[]) => lines.map((line) => `${mark} ${shorten(line)}`);
  return [...marked('>', request), ...marked('<', reply), ''].join('\n');
}

/** Keeps probes within the run's concurrency limit, and reports one that is slow to answer. */
class ProbeLimiter {
  private readonly open = new Set<{ readonly url: string; readonly sinceUs: number }>();
  private readonly queue: (() => void)[] = [];
  private readonly timer = setInterval(() => this.report(), 500);
  private free: number;
  private quietUntilUs = 0;
  private isClosed = false;

  constructor(
    private readonly plan: Plan,
    private readonly settings: PreflightSettings,
  ) {
    this.free = Math.min(plan.load.maxConcurrency ?? MAX_OPEN_PROBES, MAX_OPEN_PROBES);
  }

  async run(url: string, send: () => Promise<ProbeResult>): Promise<ProbeResult> {
    if (this.free > 0) this.free--;
    else await new Promise<void>((resolve) => this.queue.push(resolve));
    this.throwIfClosed();

    const entry = { url, sinceUs: nowUs() };
    this.open.add(entry);
    const result = await send().finally(() => {
      this.open.delete(entry);
      const next = this.queue.shift();
      if (next) next();
      else this.free++;
    });
    this.throwIfClosed();
    if (this.settings.verbose) this.settings.notifier.status(transcript(result));
    return result;
  }

  close(): void {
    this.isClosed = true;
    clearInterval(this.timer);
  }

  /** After preflight has failed, the remaining probes must not be sent or printed. */
  private throwIfClosed(): void {
    if (this.isClosed) throw new Error('Preflight has ended.');
  }

  private report(): void {
    const [oldest] = this.open;
    const waitedMs = oldest ? (nowUs() - oldest.sinceUs) / 1000 : 0;
    if (!oldest || waitedMs < FIRST_STATUS_MS || nowUs() < this.quietUntilUs) return;

    this.quietUntilUs = nowUs() + STATUS_EVERY_MS * 1000;
    this.settings.notifier.status(
      `Waiting for ${oldest.url} to answer a probe: ${formatMs(waitedMs)} so far, of the ` +
        `${formatMs(this.plan.load.timeoutMs)} that --timeout allows. It may be busy, or starting the model.`,
    );
  }
}

/** A user's module can throw as it encodes a request. */
function throwNotBuilt(error: unknown): never {
  if (error instanceof UserError) throw error;
  throw userError('request-not-built', {
    problem: 'The back end could not build a request.',
    evidence: printable(errorMessage(error)),
    fix: 'Check the template or module in --backend.',
  });
}

/** Opens every endpoint of the plan for `work`, and leaves no request open when that ends. */
export async function withReplicas<Result>(
  plan: Plan,
  secrets: Secrets,
  settings: PreflightSettings,
  work: (replicas: Replicas) => Promise<Result>,
): Promise<Result> {
  settings.signal?.throwIfAborted();
  const { timeoutMs } = plan.load;

  const open = (endpoint: Endpoint): Replica => {
    const prober = openProber(plan.target, secrets, endpoint);
    const probe: Replica['probe'] = async (target, turn, options) => {
      const backend = await loadBackend(target, secrets);
      const filled = await withFirstColumns(withTemplateMedia(turn, target, backend), plan);
      const loaded = await withProbeMedia(target, filled).catch(throwNotBuilt);
      const send = () =>
        prober.probe(backend, loaded, { timeoutMs, ...options }).catch(throwNotBuilt);
      return limiter.run(endpointUrl(endpoint), send);
    };
    const get: Replica['get'] = (route, limitMs = SIDE_TIMEOUT_MS) =>
      prober.fetch({ route, fromRoot: true, timeoutMs: Math.min(limitMs, timeoutMs) });
    return { plan, secrets, settings, endpoint, prober, probe, get };
  };

  const [first, ...others] = plan.target.endpoints.map(open);
  if (!first) throw new Error('A plan needs an endpoint.');
  const replicas: Replicas = [first, ...others];
  const limiter = new ProbeLimiter(plan, settings);
  try {
    return await unlessAborted(work(replicas), settings.signal);
  } finally {
    limiter.close();
    await Promise.all(replicas.map((replica) => replica.prober.close()));
  }
}
