export interface Ramp {
  readonly strategy: 'linear' | 'exponential';
  /** Per second, at the first and the last request. */
  readonly start: number;
  readonly end: number;
}

/** The load as vLLM's flags give it, and as its result repeats it. */
export interface Traffic {
  readonly requests: number;
  /** Infinity when all requests are released at once. */
  readonly rate: number;
  readonly burstiness: number;
  readonly maxConcurrency: number | null;
  readonly ramp: Ramp | null;
}

/** The rate once a share of the requests has been sent. */
export function rampRate({ strategy, start, end }: Ramp, share: number): number {
  return strategy === 'linear' ? start + (end - start) * share : start * (end / start) ** share;
}
