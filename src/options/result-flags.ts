import type { FlagGroup, OneOrMore, Typed } from '../io/flags.js';

export interface ResultOptions {
  readonly out?: string;
  readonly slo?: OneOrMore<string>;
  readonly goodput?: OneOrMore<string>;
  readonly serverMetrics?: OneOrMore<string>;
  readonly scrapeInterval?: Typed;
  readonly gpus?: Typed;
  readonly gpuPrice?: Typed;
  readonly recordEvents?: boolean;
}

export const RESULT_FLAGS: FlagGroup = {
  title: 'Results',
  flags: [
    { usage: '--out <folder>', help: 'new or empty (default: loadgen-runs/<time>)' },
    {
      usage: '--slo <limit>',
      help: 'such as ttft.p99=500ms or errors=1%; a miss exits with 3; repeatable',
      repeatable: true,
    },
    {
      usage: '--goodput <limit>',
      help: 'a limit on each request, such as ttft=500ms, tpot=50ms or e2e=10s; repeatable',
      repeatable: true,
    },
    {
      usage: '--server-metrics <url>',
      help: 'a Prometheus page to scrape, or a path on each --url, such as /metrics; repeatable',
      repeatable: true,
    },
    { usage: '--scrape-interval <duration>', help: 'between scrapes (default: 1s)' },
    { usage: '--gpus <n>', help: 'how many GPUs serve the load, for tokens/s per GPU' },
    { usage: '--gpu-price <per-hour>', help: 'of one GPU, for the cost per million tokens' },
    { usage: '--record-events', help: "also store each event's time and the reply text" },
  ],
};
