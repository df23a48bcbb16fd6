import { type AccountEntry, RequestAccounting } from './accounting.js';
import { type BatchRoute, isBatchRoute, readBatchRequest } from './batch-request.js';
import { BatchingReplica } from './batching-replica.js';
import { type CompletionRequest, type Route, readCompletionRequest } from './completion-request.js';
import type { SimConnection } from './connection.js';
import { drawFaults, type Fault } from './faults.js';
import { FixedReplica } from './fixed-replica.js';
import { Generation } from './generation.js';
import { HttpError } from './http-error.js';
import type { HttpRequest } from './http-reader.js';
import { KvCache } from './kv-cache.js';
import { ReplicaMetrics } from './metrics.js';
import type { Prompt } from './prompt.js';
import type { SimReplica } from './replica.js';
import { ReplyFormat } from './reply-format.js';
import { scriptFor } from './reply-script.js';
import type { SimSettings } from './settings.js';
import { SharedTimer, type Timer } from './timer.js';
import { readTranscriptionRequest } from './transcription-request.js';

const FAULT_ERRORS: Partial<Record<Fault, HttpError>> = {
  'http-429': new HttpError(429, 'Simulated fault: too many requests.'),
  'http-500': new HttpError(500, 'Simulated fault: internal error.'),
  'http-503': new HttpError(503, 'Simulated fault: the server is overloaded.'),
};

export function makeReplica({ timing, cache }: SimSettings, timer: Timer): SimReplica {
  return timing.kind === 'fixed'
    ? new FixedReplica(timing, new KvCache(cache), timer)
    : new BatchingReplica(timing, new KvCache(cache), timer);
}

function readRequest(
  route: Route | BatchRoute,
  http: HttpRequest,
  settings: SimSettings,
): CompletionRequest {
  if (isBatchRoute(route)) return readBatchRequest(http.body, route, settings);
  if (route === 'transcriptions') return readTranscriptionRequest(http, settings);
  return readCompletionRequest(http.body, route, settings);
}

/** Routes each completion request to a replica, and records it in the accounting. */
export class Fleet {
  readonly accounting = new RequestAccounting();
  readonly members: readonly ReplicaMetrics[];
  private routedCount = 0;
  private latestCode: string | null = null;
  private readonly formats = new Map<string, ReplyFormat>();

  constructor(private readonly settings: SimSettings) {
    const timer = new SharedTimer();
    const replicas = Array.from({ length: settings.replicas }, () => makeReplica(settings, timer));
    this.members = replicas.map((replica) => new ReplicaMetrics(replica));
  }

  complete(
    route: Route | BatchRoute,
    http: HttpRequest,
    connection: SimConnection,
    arrivalUs: number,
  ): void {
    const { accounting, settings } = this;
    const entry = accounting.arrive(http.headers.get('x-request-id') ?? null, http.body, arrivalUs);
    try {
      this.generate(readRequest(route, http, settings), connection, entry);
    } catch (error) {
      accounting.close(entry, 'failed');
      throw error;
    }
  }

  private generate(
    request: CompletionRequest,
    connection: SimConnection,
    entry: AccountEntry,
  ): void {
    const { accounting, settings } = this;
    const isFaulty = accounting.open > settings.faultAbove;
    const faults = isFaulty ? drawFaults(settings.faults, settings.seed, entry.index) : [];
    for (const fault of faults) {
      accounting.countFault(fault);
      if (FAULT_ERRORS[fault]) throw FAULT_ERRORS[fault];
    }

    const index = this.pickReplica(request.prompt);
    const metrics = this.members[index];
    if (metrics === undefined) throw new Error(`The router chose a missing replica, ${index}.`);
    accounting.countRouted(request.model, index);

    const format = this.formatFor(request);
    const script = scriptFor(faults[0], request.code ?? null, this.latestCode);
    this.latestCode = request.code ?? this.latestCode;
    const { reportsTimings } = settings;
    const job = new Generation({
      request,
      faults,
      script,
      reportsTimings,
      format,
      connection,
      entry,
      accounting,
      metrics,
    });
    const cancel = metrics.replica.submit(job);
    connection.onAbort = () => {
      cancel();
      accounting.close(entry, 'cancelled');
    };
    // When the first token is due at once, the headers go out in the same write.
    const { timing } = settings;
    const isInstant = timing.kind === 'fixed' && timing.ttftUs === 0 && timing.slots === null;
    if (!isInstant) job.sendHead();
  }

  private pickReplica(prompt: Prompt): number {
    const { router, replicas: count } = this.settings;
    if (router === 'prefix-hash') return prompt.routingHash % count;
    const first = this.routedCount++ % count;
    if (router === 'round-robin') return first;

    // Ties rotate, or an idle fleet would send everything to one replica and warm only its cache.
    let best = first;
    for (let step = 1; step < count; step++) {
      const other = (first + step) % count;
      if (this.loadOf(other) < this.loadOf(best)) best = other;
    }
    return best;
  }

  private loadOf(index: number): number {
    const replica = this.members[index]?.replica;
    return replica ? replica.running + replica.waiting : 0;
  }

  private formatFor({ route, model }: CompletionRequest): ReplyFormat {
    const key = `${route} ${model}`;
    const format = this.formats.get(key) ?? new ReplyFormat(route, model);
    this.formats.set(key, format);
    return format;
  }
}
