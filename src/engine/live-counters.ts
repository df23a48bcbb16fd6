import type { Progress, RecentLatencies } from '../core/runner.js';
import { COMPLETION, OUTCOMES } from '../core/worker-messages.js';
import type { WorkloadEntry } from '../core/workload.js';

type Recent = Record<keyof RecentLatencies, number[]>;

const MIN_SAMPLE = 20;

function noLatencies(): Recent {
  return { ttft: [], ttft_from_due: [], e2e: [], e2e_from_due: [], tpot: [] };
}

function addMs(list: number[], us: number): void {
  if (!Number.isNaN(us)) list.push(us / 1000);
}

/** Running counts of measured requests, for progress and for stopping early. */
export class LiveCounters {
  succeeded = 0;
  failed = 0;
  outputTokens = 0;
  lastError: string | null = null;
  private recent = noLatencies();
  /** For the workloads that have SLOs of their own, by their index. */
  private readonly workloads = new Map<number, { name: string; counters: LiveCounters }>();

  constructor(parts: readonly WorkloadEntry[] = []) {
    for (const [index, { name, slos }] of parts.entries()) {
      if (name !== null && slos) this.workloads.set(index, { name, counters: new LiveCounters() });
    }
  }

  /** Counts the completion at offset `at` in a worker's batch. */
  add(batch: readonly number[], at: number): void {
    const field = (offset: number): number => batch[at + offset] as number;
    this.workloads.get(field(COMPLETION.workload))?.counters.add(batch, at);
    const outcome = OUTCOMES[field(COMPLETION.outcome)];
    if (outcome === 'failed') this.failed++;
    if (outcome !== 'succeeded') return;

    this.succeeded++;
    this.outputTokens += field(COMPLETION.outputTokens);
    addMs(this.recent.ttft, field(COMPLETION.ttftUs));
    addMs(this.recent.ttft_from_due, field(COMPLETION.ttftUs) + field(COMPLETION.dueToSentUs));
    addMs(this.recent.e2e, field(COMPLETION.e2eUs));
    addMs(this.recent.e2e_from_due, field(COMPLETION.e2eUs) + field(COMPLETION.dueToSentUs));
    addMs(this.recent.tpot, field(COMPLETION.tpotUs));
  }

  takeRecent(): RecentLatencies {
    const { recent } = this;
    this.recent = noLatencies();
    return recent;
  }

  takeWorkloads(): Pick<Progress, 'workloads'> {
    const entries = [...this.workloads.values()].map(({ name, counters }) => {
      const { succeeded, failed } = counters;
      return [name, { succeeded, failed, recent: counters.takeRecent() }];
    });
    return entries.length === 0 ? {} : { workloads: Object.fromEntries(entries) };
  }

  /**
   * Whether the error rate has certainly reached `limit`. Failures complete sooner than successes,
   * so the denominator is all started requests, not only the completed ones.
   */
  hasFailedAtRate(limit: number, started: number): boolean {
    const sample = Math.max(MIN_SAMPLE, limit > 0 ? 1 / limit : 0);
    return (
      this.failed > 0 && this.failed >= limit * Math.max(started, sample) && started >= MIN_SAMPLE
    );
  }
}
