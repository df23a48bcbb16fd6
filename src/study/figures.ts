import type { Gate } from '../core/gate.js';
import type { JsonObject } from '../core/json.js';
import type { Plan } from '../core/plan.js';
import type { Summary } from '../core/summary.js';
import { printable } from '../io/text.js';
import { leadingRates } from '../report/overview.js';

const LATENCIES = ['ttft', 'ttft_from_due', 'tpot', 'itl', 'e2e', 'e2e_from_due'] as const;

/** A run's headline numbers, by column name. Null means not measured. */
export type Figures = Readonly<Record<string, number | null>>;

export function figuresOf(summary: Summary): Figures {
  const { requests, latency_ms } = summary;
  const { throughput } = leadingRates(summary);
  const latencies = LATENCIES.flatMap((metric) =>
    (['mean', 'p50', 'p90', 'p99'] as const).map((statistic) => [
      `${metric}_${statistic}_ms`,
      latency_ms[metric]?.[statistic] ?? null,
    ]),
  );
  return {
    requests_per_s: throughput.requests_per_s,
    output_tokens_per_s: throughput.output_tokens_per_s,
    goodput_rps: throughput.goodput_rps,
    ...(summary.media && {
      audio_s_per_s: summary.media.audio_s_per_s,
      upload_mean_ms: summary.media.upload_ms?.mean ?? null,
    }),
    error_share: requests.due === 0 ? null : (requests.due - requests.succeeded) / requests.due,
    ...Object.fromEntries(latencies),
    items_per_s: throughput.items_per_s ?? null,
    input_tokens_per_s: throughput.input_tokens_per_s ?? null,
  };
}

/** The hourly cost of the run's hardware, or null without a price. */
export function hourlyPrice({ hardware }: Plan): number | null {
  return hardware?.gpuPrice == null ? null : hardware.gpus * hardware.gpuPrice;
}

export function costPerMillion(perHour: number | null, tokensPerS: number | null): number | null {
  if (perHour === null || !tokensPerS) return null;
  return Number(((perHour * 1e6) / (tokensPerS * 3600)).toPrecision(4));
}

/** One sentence for an inconclusive study, and none for any other. */
export function describeDoubts({ outcome, reasons }: Gate): string[] {
  return outcome === 'inconclusive' ? [`INCONCLUSIVE. ${reasons.join(' ')}`] : [];
}

export function shownValue(value: unknown): string {
  return printable(typeof value === 'string' ? value : JSON.stringify(value), 80);
}

/** Such as `rate=10 input-tokens=512`. */
export function describeSettings(settings: JsonObject): string {
  return Object.entries(settings)
    .map(([name, value]) => `${printable(name)}=${shownValue(value)}`)
    .join(' ');
}

/** Such as `45 s`, `12 min` or `1.5 h`. */
export function roughTime(seconds: number): string {
  if (seconds < 100) return `${Math.ceil(seconds)} s`;
  return seconds < 5400 ? `${Math.round(seconds / 60)} min` : `${(seconds / 3600).toFixed(1)} h`;
}
