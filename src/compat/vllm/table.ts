/** The table that vLLM's benchmark prints, reproduced exactly because scripts parse it. */
import type { VllmMetric, VllmResults } from './results.js';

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

function totalRows(results: VllmResults): string[] {
  const { isCurrent, traffic, goodput, generates = true } = results.settings;
  const hasCap = isCurrent && traffic.maxConcurrency !== null;
  const hasRate = isCurrent && Number.isFinite(traffic.rate);
  return [
    row('Successful requests', results.completed, 0),
    isCurrent && row('Failed requests', results.failed, 0),
    hasCap && row('Maximum request concurrency', traffic.maxConcurrency, 0),
    hasRate && row('Request rate configured (RPS)', traffic.rate),
    row('Benchmark duration (s)', results.seconds),
    row('Total input tokens', results.inputTokens, 0),
    generates && row('Total generated tokens', results.outputTokens, 0),
    row('Request throughput (req/s)', results.requestRate),
    goodput !== null && row('Request goodput (req/s)', results.goodRate),
    generates && row('Output token throughput (tok/s)', results.outputRate),
    generates && isCurrent && row('Peak output token throughput (tok/s)', results.peakEventRate),
    generates && isCurrent && row('Peak concurrent requests', results.peakConcurrency),
    results.audioRate !== 0 && row('RTFx (Inverse Real-Time Factor)', results.audioRate),
    row(`Total ${isCurrent ? 'token' : 'Token'} throughput (tok/s)`, results.tokenRate),
  ].filter((line) => line !== false);
}

export function vllmTable(results: VllmResults): string {
  const metricRows = results.metrics.flatMap(([metric, statistics]) => {
    const [name, heading] = HEADINGS[metric];
    return [
      centred(heading, '-'),
      row(`Mean ${name} (ms)`, statistics?.mean),
      row(`Median ${name} (ms)`, statistics?.percentile(50)),
      ...results.settings.percents.map((percent) =>
        row(`P${percent} ${name} (ms)`, statistics?.percentile(percent)),
      ),
    ];
  });
  const title = centred(' Serving Benchmark Result ', '=');
  return [title, ...totalRows(results), ...metricRows, centred('', '=')].join('\n');
}
