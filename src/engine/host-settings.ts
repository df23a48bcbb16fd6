import type { Shard } from '../core/plan.js';
import type { Stop } from '../core/run-data.js';

/** How this host runs its shard. These settings do not affect the requests that are sent. */
export interface HostSettings {
  readonly workers: number;
  readonly shard: Shard;
  /**
   * Called once the workers are ready. Resolves to the `nowUs` time at which the load, including
   * any warm-up, starts. Without a barrier the load starts immediately.
   */
  readonly barrier?: () => Promise<number>;
  /** True when the start time was fixed in advance, so nothing may delay the call to `barrier`. */
  readonly isStartFixed?: boolean;
  /** Checked before each dispatch, so that a host that was frozen stops without a late burst. */
  readonly veto?: () => Stop | null;
}
