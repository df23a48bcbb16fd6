import { hash } from 'node:crypto';
import type { Fault } from './faults.js';

type SimOutcome = 'completed' | 'failed' | 'cancelled';

/** One request's timestamps, from `nowUs`, and its token counts. */
export interface AccountEntry {
  readonly id: string | null;
  readonly arrivalUs: number;
  /** Counts from 0, in order of arrival since the last reset. */
  readonly index: number;
  /** The number of resets before it arrived. */
  readonly period: number;
  firstTokenUs: number | null;
  lastTokenUs: number | null;
  inputTokens: number;
  cachedTokens: number;
  outputTokens: number;
}

/** One row of `GET /sim/requests`. */
export interface LoggedRequest {
  readonly id: string | null;
  readonly arrival_us: number;
  readonly first_token_us: number | null;
  readonly last_token_us: number | null;
  readonly tokens: number;
  readonly outcome: SimOutcome;
}

const DIGEST_DIGITS = 12;

function emptyTotals() {
  return {
    requests: 0,
    outcomes: { completed: 0, failed: 0, cancelled: 0 },
    peakOpen: 0,
    connections: 0,
    firstArrivalUs: null as number | null,
    lastArrivalUs: null as number | null,
    gapMeanUs: 0,
    gapSquares: 0,
    tokens: { input_tokens: 0, cached_tokens: 0, output_tokens: 0 },
    digest: 0,
    byModel: new Map<string, number>(),
    byReplica: new Map<number, number>(),
    faults: new Map<Fault, number>(),
  };
}

function countIn<Key>(counts: Map<Key, number>, key: Key): void {
  counts.set(key, (counts.get(key) ?? 0) + 1);
}

/** The server's record of the requests it received, to check a client's results against. */
export class RequestAccounting {
  private totals = emptyTotals();
  private period = 0;
  open = 0;
  private log: LoggedRequest[] = [];
  private logLimit = 0;
  private dropped = 0;

  /** Requests that are still open count towards the new peak, and towards nothing else. */
  reset(): void {
    this.totals = emptyTotals();
    this.totals.peakOpen = this.open;
    this.period++;
    this.record(this.logLimit);
  }

  /** Starts a new log of at most `limit` requests. */
  record(limit: number): void {
    this.log = [];
    this.logLimit = limit;
    this.dropped = 0;
  }

  countConnection(): void {
    this.totals.connections++;
  }

  countRouted(model: string, replica: number): void {
    countIn(this.totals.byModel, model);
    countIn(this.totals.byReplica, replica);
  }

  countFault(fault: Fault): void {
    countIn(this.totals.faults, fault);
  }

  arrive(id: string | null, body: Buffer, arrivalUs: number): AccountEntry {
    const { totals } = this;
    const index = totals.requests++;
    totals.peakOpen = Math.max(totals.peakOpen, ++this.open);
    // A sum ignores order and, unlike XOR, does not cancel a repeated body.
    const bodyHash = Number.parseInt(hash('sha256', body).slice(0, DIGEST_DIGITS), 16);
    totals.digest = (totals.digest + bodyHash) % 16 ** DIGEST_DIGITS;

    if (totals.lastArrivalUs !== null) {
      // Welford's running mean and variance.
      const gapUs = arrivalUs - totals.lastArrivalUs;
      const deviationUs = gapUs - totals.gapMeanUs;
      totals.gapMeanUs += deviationUs / index;
      totals.gapSquares += deviationUs * (gapUs - totals.gapMeanUs);
    }
    totals.firstArrivalUs ??= arrivalUs;
    totals.lastArrivalUs = arrivalUs;
    return {
      id,
      arrivalUs,
      index,
      period: this.period,
      firstTokenUs: null,
      lastTokenUs: null,
      inputTokens: 0,
      cachedTokens: 0,
      outputTokens: 0,
    };
  }

  close(entry: AccountEntry, outcome: SimOutcome): void {
    this.open--;
    if (entry.period !== this.period) return;
    const { outcomes, tokens } = this.totals;
    outcomes[outcome]++;
    tokens.input_tokens += entry.inputTokens;
    tokens.cached_tokens += entry.cachedTokens;
    tokens.output_tokens += entry.outputTokens;

    if (this.log.length < this.logLimit) {
      this.log.push({
        id: entry.id,
        arrival_us: entry.arrivalUs,
        first_token_us: entry.firstTokenUs,
        last_token_us: entry.lastTokenUs,
        tokens: entry.outputTokens,
        outcome,
      });
    } else if (this.logLimit > 0) {
      this.dropped++;
    }
  }

  /** The body of `GET /sim/requests`. */
  requestLog() {
    return { format: 1, recording: this.logLimit > 0, dropped: this.dropped, requests: this.log };
  }

  /**
   * The body of `GET /sim/stats`. `requests` includes refused ones, which count as `failed`;
   * `cancelled` ones were left by the client. Token totals cover the requests that have ended.
   * `gap_cv` is 0 for constant arrivals and 1 for Poisson. `body_digest` is equal for the same
   * bodies in any order. `busy_s` includes time for which the thread was kept from a core.
   */
  stats() {
    const { totals } = this;
    const gaps = totals.requests - 1;
    const { user, system } = process.cpuUsage();
    return {
      format: 1,
      requests: totals.requests,
      ...totals.outcomes,
      open: this.open,
      peak_open: totals.peakOpen,
      connections: totals.connections,
      first_arrival_us: totals.firstArrivalUs,
      last_arrival_us: totals.lastArrivalUs,
      gap_mean_ms: gaps > 0 ? totals.gapMeanUs / 1000 : null,
      gap_cv: gaps > 1 ? Math.sqrt(totals.gapSquares / (gaps - 1)) / totals.gapMeanUs : null,
      ...totals.tokens,
      body_digest: totals.digest.toString(16).padStart(DIGEST_DIGITS, '0'),
      by_model: Object.fromEntries(totals.byModel),
      by_replica: Object.fromEntries(totals.byReplica),
      faults: Object.fromEntries(totals.faults),
      cpu_s: (user + system) / 1e6,
      busy_s: performance.eventLoopUtilization().active / 1000,
      rss_bytes: process.memoryUsage.rss(),
    };
  }
}
