/** What a run would send, worked out without sending it. */
import type { Plan } from '../core/plan.js';
import { openMix } from './sessions/sources.js';
import { isExact, sizerFor } from './sizing.js';
import { sum, workloadStats } from './stats.js';

const CENSUS_LIMIT = { requests: 200_000, work: 3_000_000 };

export interface Spread {
  readonly mean: number;
  readonly min: number;
  readonly p50: number;
  readonly p90: number;
  readonly p99: number;
  readonly max: number;
}

/** Named as `--dry-run --json` prints it. */
export interface Preview {
  /** Null where it depends on the server. */
  readonly expected: {
    readonly requests: number | null;
    readonly input_tokens: number | null;
    readonly output_tokens: number | null;
    readonly duration_s: number | null;
  };
  /** The requests that all the figures are taken from: the run's first. */
  readonly examined_requests: number;
  readonly lengths: 'tokenizer' | 'estimate';
  readonly input_tokens: Spread;
  readonly output_tokens: Spread;
  readonly turns: Spread;
  readonly repeated_share: number;
  readonly cacheable_share: number;
  readonly by_model: Readonly<Record<string, number>>;
  readonly by_workload: Readonly<Record<string, number>>;
}

function spreadOf(numbers: readonly number[]): Spread {
  const sorted = Float64Array.from(numbers).sort();
  const at = (share: number): number => sorted[Math.ceil(share * sorted.length) - 1] ?? 0;
  const mean = sum(numbers) / numbers.length;
  return { mean, min: sorted[0] ?? 0, p50: at(0.5), p90: at(0.9), p99: at(0.99), max: at(1) };
}

export async function previewWorkload(plan: Plan): Promise<Preview> {
  const sizer = await sizerFor(plan.workload);
  const mix = await openMix(plan, sizer);
  const census = workloadStats(plan, mix, CENSUS_LIMIT);
  await mix.close();

  const { input, output, expectedRequests, durationMs } = census;
  const inAll = (lengths: readonly number[]): number | null =>
    expectedRequests === null ? null : Math.round((sum(lengths) * expectedRequests) / input.length);
  return {
    expected: {
      requests: expectedRequests,
      input_tokens: inAll(input),
      output_tokens: inAll(output),
      duration_s: durationMs === null ? null : durationMs / 1000,
    },
    examined_requests: input.length,
    lengths: isExact(sizer) ? 'tokenizer' : 'estimate',
    input_tokens: spreadOf(input),
    output_tokens: spreadOf(output),
    turns: spreadOf(census.turns),
    repeated_share: census.repeats / input.length,
    cacheable_share: census.cachedTokens / sum(input),
    by_model: Object.fromEntries(census.byModel),
    by_workload: Object.fromEntries(census.byWorkload),
  };
}
