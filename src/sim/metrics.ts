import type { SimReplica } from './replica.js';

const BOUNDS_S = [
  0.001, 0.005, 0.01, 0.02, 0.04, 0.06, 0.08, 0.1, 0.25, 0.5, 0.75, 1, 2.5, 5, 7.5, 10, 20, 40, 80,
  160, 640,
];

class DurationHistogram {
  count = 0;
  private sumS = 0;
  private readonly counts = new Float64Array(BOUNDS_S.length + 1);

  observe(durationUs: number): void {
    const seconds = durationUs / 1e6;
    let at = 0;
    while (seconds > (BOUNDS_S[at] ?? Number.POSITIVE_INFINITY)) at++;
    this.counts[at] = (this.counts[at] ?? 0) + 1;
    this.count++;
    this.sumS += seconds;
  }

  lines(name: string, labels: string): string[] {
    let below = 0;
    const buckets = Array.from(this.counts, (count, at) => {
      below += count;
      return `${name}_bucket{${labels},le="${BOUNDS_S[at] ?? '+Inf'}"} ${below}`;
    });
    return [...buckets, `${name}_count{${labels}} ${below}`, `${name}_sum{${labels}} ${this.sumS}`];
  }
}

/** One replica's counters and histograms since the simulator started. */
export class ReplicaMetrics {
  readonly ttft = new DurationHistogram();
  readonly tokenGap = new DurationHistogram();
  readonly endToEnd = new DurationHistogram();
  readonly queueTime = new DurationHistogram();
  promptTokens = 0;
  cachedTokens = 0;

  constructor(readonly replica: SimReplica) {}

  countStart(queuedUs: number, promptTokens: number, cachedTokens: number): void {
    this.queueTime.observe(queuedUs);
    this.promptTokens += promptTokens;
    this.cachedTokens += cachedTokens;
  }
}

const SERIES: Readonly<Record<string, (metrics: ReplicaMetrics) => number | DurationHistogram>> = {
  num_requests_running: ({ replica }) => replica.running,
  num_requests_waiting: ({ replica }) => replica.waiting,
  kv_cache_usage_perc: ({ replica }) => replica.cache.usedShare,
  num_preemptions_total: ({ replica }) => replica.preemptions,
  prefix_cache_queries_total: ({ promptTokens }) => promptTokens,
  prefix_cache_hits_total: ({ cachedTokens }) => cachedTokens,
  prompt_tokens_total: ({ promptTokens }) => promptTokens,
  generation_tokens_total: ({ ttft, tokenGap }) => ttft.count + tokenGap.count,
  request_success_total: ({ endToEnd }) => endToEnd.count,
  time_to_first_token_seconds: ({ ttft }) => ttft,
  inter_token_latency_seconds: ({ tokenGap }) => tokenGap,
  e2e_request_latency_seconds: ({ endToEnd }) => endToEnd,
  request_queue_time_seconds: ({ queueTime }) => queueTime,
};

function typeOf(name: string): string {
  if (name.endsWith('_seconds')) return 'histogram';
  return name.endsWith('_total') ? 'counter' : 'gauge';
}

/** Prometheus text under vLLM's names, with one `engine` label for each replica. */
export function renderMetrics(replicas: readonly ReplicaMetrics[], model: string): string {
  const lines = Object.entries(SERIES).flatMap(([series, read]) => {
    const name = `vllm:${series}`;
    const samples = replicas.flatMap((metrics, engine) => {
      const labels = `engine="${engine}",model_name=${JSON.stringify(model)}`;
      const value = read(metrics);
      return typeof value === 'number' ? `${name}{${labels}} ${value}` : value.lines(name, labels);
    });
    return [`# TYPE ${name} ${typeOf(name)}`, ...samples];
  });
  return `${lines.join('\n')}\n`;
}
