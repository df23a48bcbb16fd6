/** A run in progress, in Prometheus's text format. */
import type { Progress, RecentLatencies } from '../core/runner.js';

const BOUNDS_S = [0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 25, 60, 150, 600];

const COUNTS = {
  requests_started_total: 'started',
  requests_succeeded_total: 'succeeded',
  requests_failed_total: 'failed',
  output_tokens_total: 'outputTokens',
  requests_open: 'open',
  requests_waiting: 'waiting',
} as const;

class Histogram {
  private readonly counts = new Float64Array(BOUNDS_S.length + 1);
  private sumS = 0;

  observe(seconds: number): void {
    const bucket = BOUNDS_S.findLastIndex((bound) => bound < seconds) + 1;
    this.counts[bucket] = (this.counts[bucket] ?? 0) + 1;
    this.sumS += seconds;
  }

  lines(name: string): string[] {
    const lines = [`# TYPE ${name} histogram`];
    let total = 0;
    for (const [bucket, count] of this.counts.entries()) {
      total += count;
      lines.push(`${name}_bucket{le="${BOUNDS_S[bucket] ?? '+Inf'}"} ${total}`);
    }
    return [...lines, `${name}_sum ${this.sumS}`, `${name}_count ${total}`];
  }
}

export class Exposition {
  private readonly histograms = new Map<keyof RecentLatencies, Histogram>();
  private latest: Progress | null = null;

  constructor(private readonly isSimulated: boolean) {}

  add(progress: Progress): void {
    this.latest = progress;
    for (const metric of Object.keys(progress.recent) as (keyof RecentLatencies)[]) {
      const histogram = this.histograms.get(metric) ?? new Histogram();
      for (const ms of progress.recent[metric]) histogram.observe(ms / 1000);
      this.histograms.set(metric, histogram);
    }
  }

  text(): string {
    const scalar = (name: string, value: number): string[] => [
      `# TYPE loadgen_${name} ${name.endsWith('_total') ? 'counter' : 'gauge'}`,
      `loadgen_${name} ${value}`,
    ];
    const lines = [
      ...scalar('simulated', Number(this.isSimulated)),
      ...Object.entries(COUNTS).flatMap(([name, field]) => scalar(name, this.latest?.[field] ?? 0)),
      ...[...this.histograms].flatMap(([metric, one]) => one.lines(`loadgen_${metric}_seconds`)),
    ];
    return `${lines.join('\n')}\n`;
  }
}
