import type { Hardware } from '../../core/plan.js';
import type { CostSummary, Summary } from '../../core/summary.js';

/** What the whole run cost, for what it delivered. Failed requests cost time and deliver nothing. */
export function summarizeCost({ gpus, gpuPrice }: Hardware, summary: Summary): CostSummary {
  const { duration_s, tokens, requests, throughput } = summary;
  const spent =
    gpuPrice === null || duration_s === null ? null : (gpuPrice * gpus * duration_s) / 3600;
  const priceOf = (unit: number, delivered: number | null): number | null =>
    spent === null || !delivered ? null : Number(((spent * unit) / delivered).toPrecision(6));
  const allTokens =
    tokens.input === null || tokens.output === null ? null : tokens.input + tokens.output;
  const tokensPerS = throughput.output_tokens_per_s;
  return {
    gpus,
    gpu_price_per_hour: gpuPrice,
    output_tokens_per_s_per_gpu: tokensPerS === null ? null : tokensPerS / gpus,
    per_million_output_tokens: priceOf(1e6, tokens.output),
    per_million_tokens: priceOf(1e6, allTokens),
    per_thousand_requests: priceOf(1000, requests.succeeded),
  };
}
