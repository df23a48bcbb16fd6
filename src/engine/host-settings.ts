import type { Shard } from '../core/plan.js';
import type { Stop } from '../core/run-data.js';

/** How this host plays its part. None of it changes what is sent. */
export interface HostSettings {
  readonly workers: number;
  readonly shard: Shard;
  /**
   * Called once the workers are ready. It gives the reading of `nowUs` at which load, with any
   * warm-up, begins. Without it, load begins at once.
   */
  readonly barrier?: () => Promise<number>;
  /** True when the barrier's instant was fixed ahead, so that nothing may delay the call. */
  readonly isStartFixed?: boolean;
  /** Asked before anything is sent, so that a host that was frozen can refuse its backlog. */
  readonly veto?: () => Stop | null;
}
