/** The table that vLLM's benchmark prints, to the character, since scripts search it. */
import type { VllmFigures, VllmMetric } from './figures.js';

const WIDTH = 50;
const HEADINGS: Readonly<Record<VllmMetric, readonly [name: string, heading: string]>> = {
  ttft: ['TTFT', 'Time to First Token'],
  tpot: ['TPOT', 'Time per Output Token (excl. 1st token)'],
  itl: ['ITL', 'Inter-token Latency'],
  e2el: ['E2EL', 'End-to-end Latency'],
  client_queue_time: ['Client Queue Time', 'Client-side Queueing'],
  e2el_including_client_queue: ['E2EL incl. Client Queue', 'Queue-inclusive End-to-end Latency'],
};

function centred(title: string, fill: string): string {
  return title.padStart(Math.floor((WIDTH + title.length) / 2), fill).padEnd(WIDTH, fill);
}

function row(label: string, value: number | null | undefined, decimals = 2): string {
  const shown = value?.toFixed(decimals) ?? 'not measured';
  return `${`${label}:`.padEnd(40)} ${shown.padEnd(10)}`;
}

function totalRows(figures: VllmFigures): string[] {
  const { isCurrent, traffic, goodput } = figures.settings;
  const hasCap = isCurrent && traffic.maxConcurrency !== null;
  const hasRate = isCurrent && Number.isFinite(traffic.rate);
  return [
    row('Successful requests', figures.completed, 0),
    isCurrent && row('Failed requests', figures.failed, 0),
    hasCap && row('Maximum request concurrency', traffic.maxConcurrency, 0),
    hasRate && row('Request rate configured (RPS)', traffic.rate),
    row('Benchmark duration (s)', figures.seconds),
    row('Total input tokens', figures.inputTokens, 0),
    row('Total generated tokens', figures.outputTokens, 0),
    row('Request throughput (req/s)', figures.requestRate),
    goodput !== null && row('Request goodput (req/s)', figures.goodRate),
    row('Output token throughput (tok/s)', figures.outputRate),
    isCurrent && row('Peak output token throughput (tok/s)', figures.peakEventRate),
    isCurrent && row('Peak concurrent requests', figures.peakConcurrency),
    row(`Total ${isCurrent ? 'token' : 'Token'} throughput (tok/s)`, figures.tokenRate),
  ].filter((line) => line !== false);
}

export function vllmTable(figures: VllmFigures): string {
  const metricRows = figures.metrics.flatMap(([metric, statistics]) => {
    const [name, heading] = HEADINGS[metric];
    return [
      centred(heading, '-'),
      row(`Mean ${name} (ms)`, statistics?.mean),
      row(`Median ${name} (ms)`, statistics?.percentile(50)),
      ...figures.settings.percents.map((percent) =>
        row(`P${percent} ${name} (ms)`, statistics?.percentile(percent)),
      ),
    ];
  });
  const title = centred(' Serving Benchmark Result ', '=');
  return [title, ...totalRows(figures), ...metricRows, centred('', '=')].join('\n');
}
