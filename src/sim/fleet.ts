import { type AccountEntry, RequestAccounting } from './accounting.js';
import { BatchingReplica } from './batching-replica.js';
import { type CompletionRequest, type Route, readCompletionRequest } from './completion-request.js';
import type { SimConnection } from './connection.js';
import { drawFaults, type Fault } from './faults.js';
import { FixedReplica } from './fixed-replica.js';
import { Generation } from './generation.js';
import type { HttpRequest } from './http-reader.js';
import { KvCache } from './kv-cache.js';
import { ReplicaMetrics } from './metrics.js';
import type { Prompt } from './prompt.js';
import { Refusal } from './refusal.js';
import type { SimReplica } from './replica.js';
import { ReplyFormat } from './reply-format.js';
import { makeRouter } from './router.js';
import type { SimSettings } from './settings.js';
import { SharedTimer, type Timer } from './timer.js';

const REFUSALS: Partial<Record<Fault, Refusal>> = {
  'http-429': new Refusal(429, 'Simulated fault: too many requests.'),
  'http-500': new Refusal(500, 'Simulated fault: internal error.'),
  'http-503': new Refusal(503, 'Simulated fault: the server is overloaded.'),
};

export function makeReplica({ timing, cache }: SimSettings, timer: Timer): SimReplica {
  return timing.kind === 'fixed'
    ? new FixedReplica(timing, new KvCache(cache), timer)
    : new BatchingReplica(timing, new KvCache(cache), timer);
}

/** Takes each completion request to a replica, and accounts for it. */
export class Fleet {
  readonly ledger = new RequestAccounting();
  readonly members: readonly ReplicaMetrics[];
  private readonly route: (prompt: Prompt) => number;
  private readonly formats = new Map<string, ReplyFormat>();

  constructor(private readonly settings: SimSettings) {
    const timer = new SharedTimer();
    const replicas = Array.from({ length: settings.replicas }, () => makeReplica(settings, timer));
    this.members = replicas.map((replica) => new ReplicaMetrics(replica));
    this.route = makeRouter(settings.router, replicas.length, (number) => {
      const replica = replicas[number];
      return replica ? replica.running + replica.waiting : 0;
    });
  }

  complete(route: Route, http: HttpRequest, connection: SimConnection, arrivalUs: number): void {
    const { ledger, settings } = this;
    const entry = ledger.arrive(http.headers.get('x-request-id') ?? null, http.body, arrivalUs);
    try {
      this.generate(readCompletionRequest(http.body, route, settings), connection, entry);
    } catch (error) {
      ledger.close(entry, 'failed');
      throw error;
    }
  }

  private generate(
    request: CompletionRequest,
    connection: SimConnection,
    entry: AccountEntry,
  ): void {
    const { ledger, settings } = this;
    const faults = drawFaults(settings.faults, settings.seed, entry.place);
    for (const fault of faults) {
      ledger.countFault(fault);
      if (REFUSALS[fault]) throw REFUSALS[fault];
    }

    const number = this.route(request.prompt);
    const metrics = this.members[number];
    if (metrics === undefined) throw new Error(`The router chose a missing replica, ${number}.`);
    ledger.countRouted(request.model, number);

    const format = this.formatFor(request);
    const job = new Generation({ request, faults, format, connection, entry, ledger, metrics });
    const cancel = metrics.replica.submit(job);
    connection.onAbort = () => {
      cancel();
      ledger.close(entry, 'cancelled');
    };
    // Headers that a token would follow at once share its write.
    const { timing } = settings;
    const isInstant = timing.kind === 'fixed' && timing.ttftUs === 0 && timing.slots === null;
    if (!isInstant) job.sendHead();
  }

  private formatFor({ route, model }: CompletionRequest): ReplyFormat {
    const key = `${route} ${model}`;
    const format = this.formats.get(key) ?? new ReplyFormat(route, model);
    this.formats.set(key, format);
    return format;
  }
}
