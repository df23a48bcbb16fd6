import type { HostFacts, JournalEntry } from '../../core/run-data.js';
import type { RunMetrics, RunMetricsData } from './run-metrics.js';

/** One host's results. */
export interface ShardResult {
  readonly host: HostFacts;
  /** The last journal entry. It has no `end` after a crash, and is null after an early crash. */
  readonly last: JournalEntry | null;
  readonly metrics: RunMetrics;
}

/** What a worker's task returns. */
export interface WorkerResult {
  readonly metrics: RunMetricsData;
  /** Why some of its records are not on disk, or null. */
  readonly writeError: string | null;
}
