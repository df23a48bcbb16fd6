/** What a run would send, computed without sending it. */

import type { Plan } from '../core/plan.js';
import { meanOf, percentileOf, sumOf } from '../results/stats/statistics.js';
import { isExact, openMix, sizerFor } from './sessions/sources.js';
import { workloadStats } from './stats.js';

const STATS_LIMIT = { requests: 200_000, work: 3_000_000 };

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
  /** The figures are computed from this many requests at the start of the run. */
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
  const at = (percent: number): number => percentileOf(sorted, percent) ?? 0;
  return { mean: meanOf(numbers), min: at(0), p50: at(50), p90: at(90), p99: at(99), max: at(100) };
}

export async function previewWorkload(plan: Plan): Promise<Preview> {
  const sizer = await sizerFor(plan.workload);
  const mix = await openMix(plan, sizer);
  const stats = workloadStats(plan, mix, STATS_LIMIT);
  await mix.close();

  const { input, output, expectedRequests, durationMs } = stats;
  const total = (lengths: readonly number[]): number | null =>
    expectedRequests === null
      ? null
      : Math.round((sumOf(lengths) * expectedRequests) / input.length);
  return {
    expected: {
      requests: expectedRequests,
      input_tokens: total(input),
      output_tokens: total(output),
      duration_s: durationMs === null ? null : durationMs / 1000,
    },
    examined_requests: input.length,
    lengths: isExact(sizer) ? 'tokenizer' : 'estimate',
    input_tokens: spreadOf(input),
    output_tokens: spreadOf(output),
    turns: spreadOf(stats.turns),
    repeated_share: stats.repeats / input.length,
    cacheable_share: stats.cachedTokens / sumOf(input),
    by_model: Object.fromEntries(stats.byModel),
    by_workload: Object.fromEntries(stats.byWorkload),
  };
}
