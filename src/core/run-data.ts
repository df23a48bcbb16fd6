/** What a run writes as it goes. A run has one part for each host that sent load. */
import type { CheckRecord } from './answers.js';
import type { Shard, TimestampSource } from './plan.js';
import type { RequestRecord } from './record.js';

/** Durations in microseconds, as the occupied buckets of an HDR histogram and exact totals. */
export interface HistogramData {
  readonly count: number;
  readonly sum: number;
  readonly min: number;
  readonly max: number;
  /** Pairs: a bucket's lowest value, then its count. */
  readonly buckets: readonly number[];
  /** How many durations were measured, when each was counted several times. Else it is `count`. */
  readonly samples?: number;
}

/** What results are broken down by. */
export type Labels = Pick<
  RequestRecord,
  'model' | 'replica' | 'turn' | 'stage' | 'workload' | 'context'
>;

/** One worker's results for a fraction of a second. Each block can be read alone. */
export interface Block {
  /** When it was closed, from the run's start. */
  readonly atUs: number;
  /** The requests that ended in it. */
  readonly records: readonly RequestRecord[];
  /** The answer checks that ended in it. Absent without any. */
  readonly checks?: readonly CheckRecord[];
  /** The token gaps of those that succeeded. */
  readonly gaps: readonly { readonly labels: Labels; readonly series: HistogramData }[];
  /** How late the worker's heartbeats were. */
  readonly loopDelay: HistogramData;
  readonly connectionsOpened: number;
}

type StopCause = 'interrupted' | 'error-rate' | 'broke';

/** Why a run ended before its plan did. */
export interface Stop {
  readonly cause: StopCause;
  readonly message: string;
}

/** The scheduler's counts at one instant. Warm-up requests are in none but `open` and `peakOpen`. */
export interface JournalEntry {
  readonly atUs: number;
  /** Requests that got a slot. */
  readonly started: number;
  /** Turns that were skipped because an earlier turn did not succeed. */
  readonly unsent: number;
  /** Requests that are due and wait for a slot. At the run's end they are unsent. */
  readonly waiting: number;
  readonly open: number;
  readonly peakOpen: number;
  /** The due time of the latest request that is counted here. */
  readonly lastDueUs: number;
  /** The process's CPU time, and the time that its cgroup was throttled, since load began. */
  readonly cpuUs: number;
  readonly throttledUs: number | null;
  /** Set on the last entry of a run that shut down cleanly. */
  readonly end?: {
    readonly stop: Stop | null;
    /** Why some records are not on disk, if so. */
    readonly diskTrouble: string | null;
    /** How many records were made. Older journals lack it. */
    readonly recorded?: number;
  };
}

export interface HostFacts {
  readonly loadgen: string;
  readonly node: string;
  readonly undici: string;
  readonly platform: string;
  readonly hostname: string;
  readonly cpuModel: string | null;
  /** The least of the affinity mask and the cgroup quota. It may be a fraction. */
  readonly cpus: number;
  readonly memoryBytes: number;
  readonly workers: number;
  readonly shard: Shard;
  /** `user` when absent. */
  readonly timestamps?: TimestampSource;
  /** Why `--timestamps auto` did not give the kernel's, as a clause. */
  readonly timestampsFallback?: string | null;
  /** The wall-clock instant of the run's time 0, in ISO 8601. */
  readonly startedAt: string;
  readonly pid: number;
}
