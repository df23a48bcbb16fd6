/** The values read from a server's Prometheus pages, under server-independent names. */

/** Shares run from 0 to 1. */
export type Gauge =
  'waiting' | 'running' | 'kvUsage' | 'prefixHitShare' | 'gpuUse' | 'powerW' | 'acceptanceLength';

export type Counter =
  | 'prefixHits'
  | 'prefixQueries'
  | 'preemptions'
  | 'draftSteps'
  | 'acceptedTokens'
  | 'inputTokens'
  | 'outputTokens'
  | 'ttftSumS'
  | 'ttftCount'
  | 'queueSumS'
  | 'queueCount'
  | 'computeInputSumS'
  | 'computeInferSumS'
  | 'computeOutputSumS'
  | 'energyJ';

/** Here `use` runs from 0 to 1, and `energyJ` is the GPU's own total. */
export type GpuQuantity =
  'use' | 'powerW' | 'powerLimitW' | 'energyJ' | 'memoryUsedBytes' | 'memoryTotalBytes';

export type GpuReading = Readonly<Partial<Record<GpuQuantity, number>>>;

/** One scrape of one page. */
export interface Reading {
  readonly url: string;
  /** When the response arrived, in epoch milliseconds. */
  readonly atMs: number;
  /** Why there are no values, or null. */
  readonly error: string | null;
  /** A counter is its increase since the first scrape, and never decreases. */
  readonly values: Readonly<Partial<Record<Gauge | Counter, number>>>;
  /** Whether a counter of the page decreased since the previous scrape. */
  readonly wasReset: boolean;
  readonly isDcgm: boolean;
  /** A gateway, such as Dynamo's front end, whose requests the engines' pages count again. */
  readonly isFrontEnd?: boolean;
  /** Triton with its vLLM back end, which queues requests inside vLLM. */
  readonly hidesQueue?: boolean;
  /** Triton's part of `values`, for each model that was used. An ensemble's request uses several. */
  readonly models?: Readonly<Record<string, Readonly<Partial<Record<Counter, number>>>>>;
  /** By UUID, where the page names its GPUs. */
  readonly gpus?: Readonly<Record<string, GpuReading>>;
}

/** One reading of each page, always in the same order. */
export type ScrapeRound = readonly Reading[];
