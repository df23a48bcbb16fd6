/** The table that vLLM's benchmark prints, reproduced exactly because scripts parse it. */
import type { SampleStatistics } from '../numpy-statistics.js';
import type { VllmMetric, VllmResults } from './results.js';

type Heading = readonly [name: string, title: string];

const WIDTH = 50;
export const HEADINGS: Readonly<Record<VllmMetric, Heading>> = {
  ttft: ['TTFT', 'Time to First Token'],
  tpot: ['TPOT', 'Time per Output Token (excl. 1st token)'],
  itl: ['ITL', 'Inter-token Latency'],
  e2el: ['E2EL', 'End-to-end Latency'],
  client_queue_time: ['Client Queue Time', 'Client-side Queueing'],
  e2el_including_client_queue: ['E2EL incl. Client Queue', 'Queue-inclusive End-to-end Latency'],
};

export function centred(title: string, fill: string): string {
  return title.padStart(Math.floor((WIDTH + title.length) / 2), fill).padEnd(WIDTH, fill);
}

export function row(
  label: string,
  value: string | number | null | undefined,
  decimals = 2,
): string {
  const shown = typeof value === 'number' ? value.toFixed(decimals) : (value ?? 'not measured');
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
    !generates && row('Input throughput (inputs/s)', results.itemRate),
    generates && goodput !== null && row('Request goodput (req/s)', results.goodRate),
    generates && row('Output token throughput (tok/s)', results.outputRate),
    generates && isCurrent && row('Peak output token throughput (tok/s)', results.peakEventRate),
    generates && isCurrent && row('Peak concurrent requests', results.peakConcurrency),
    results.audioRate !== 0 && row('RTFx (Inverse Real-Time Factor)', results.audioRate),
    row(`Total ${isCurrent ? 'token' : 'Token'} throughput (tok/s)`, results.tokenRate),
  ].filter((line) => line !== false);
}

export function latencyRows(
  [name, title]: Heading,
  statistics: SampleStatistics | null,
  percents: readonly number[],
): string[] {
  return [
    centred(title, '-'),
    row(`Mean ${name} (ms)`, statistics?.mean),
    row(`Median ${name} (ms)`, statistics?.percentile(50)),
    ...percents.map((percent) => row(`P${percent} ${name} (ms)`, statistics?.percentile(percent))),
  ];
}

export function vllmTable(results: VllmResults): string {
  const metricRows = results.metrics.flatMap(([metric, statistics]) =>
    latencyRows(HEADINGS[metric], statistics, results.settings.percents),
  );
  const title = centred(' Serving Benchmark Result ', '=');
  return [title, ...totalRows(results), ...metricRows, centred('', '=')].join('\n');
}
