/** The table that SGLang's benchmark prints, reproduced exactly because scripts parse it. */

import type { SampleStatistics } from '../numpy-statistics.js';
import { floatText } from '../result-files.js';
import type { VllmMetric } from '../vllm/results.js';
import { centred, HEADINGS, latencyRows, row } from '../vllm/table.js';
import type { SglangResults } from './results.js';

const OWN_HEADINGS: typeof HEADINGS = {
  ...HEADINGS,
  e2el: ['E2E Latency', 'End-to-End Latency'],
  itl: ['ITL', 'Inter-Token Latency'],
};

function totalRows(results: SglangResults): string[] {
  const { backend, dataset, traffic } = results.translation;
  const { generates = true } = results.settings;
  return [
    row('Backend', backend),
    row('Traffic request rate', dataset === 'mooncake' ? 'trace' : floatText(traffic.rate)),
    row('Max request concurrency', traffic.maxConcurrency ?? 'not set', 0),
    row('Successful requests', results.completed, 0),
    row('Benchmark duration (s)', results.seconds),
    row('Total input tokens', results.inputTokens, 0),
    row('Total input text tokens', results.textTokens, 0),
    dataset === 'image' && row('Total input vision tokens', results.visionTokens, 0),
    generates && row('Total generated tokens', results.outputTokens, 0),
    generates && row('Total generated tokens (retokenized)', results.retokenizedTokens, 0),
    row('Request throughput (req/s)', results.requestRate),
    row('Input token throughput (tok/s)', results.inputRate),
    generates && row('Output token throughput (tok/s)', results.outputRate),
    generates && row('Peak output token throughput (tok/s)', results.peakEventRate),
    row('Peak concurrent requests', results.peakConcurrency, 0),
    generates && row('Total token throughput (tok/s)', results.tokenRate),
    row('Concurrency', results.concurrency),
    results.acceptLength !== null && row('Accept length', results.acceptLength),
  ].filter((line) => line !== false);
}

function goodputRows({ attainment, goodRate }: SglangResults): string[] {
  if (attainment === null) return [];
  const limits = Object.entries(attainment.limitsMs).map((pair) => pair.join(':'));
  return [
    centred('Goodput', '-'),
    row('SLOs (ms)', limits.join(' ')),
    row('Request goodput (req/s)', goodRate),
    row('SLO attainment (%)', attainment.share * 100),
    ...Object.entries(attainment.shareByMetric).map(([metric, share]) =>
      row(`${metric.toUpperCase()} SLO attainment (%)`, share * 100),
    ),
  ];
}

function metricRows({ metrics, settings }: SglangResults): string[] {
  const statisticsOf = new Map<VllmMetric, SampleStatistics | null>(metrics);
  const rowsOf = (metric: VllmMetric): string[] =>
    latencyRows(OWN_HEADINGS[metric], statisticsOf.get(metric) ?? null, settings.percents);
  if (!settings.generates) return rowsOf('e2el');

  const longestGap = statisticsOf.get('itl')?.percentile(100);
  return [...settings.metrics.flatMap(rowsOf), row('Max ITL (ms)', longestGap)];
}

function cacheRows({ cache }: SglangResults): string[] {
  if (cache === null) return [];
  return [
    centred('Cache Hit Details', '-'),
    row('Total prompt tokens', cache.promptTokens, 0),
    row('Total cached tokens', cache.cachedTokens, 0),
    row('Cache hit rate', cache.percent === null ? null : `${cache.percent.toFixed(1)}%`).trimEnd(),
  ];
}

export function sglangTable(results: SglangResults): string {
  return [
    centred(' Serving Benchmark Result ', '='),
    ...totalRows(results),
    ...goodputRows(results),
    ...metricRows(results),
    ...cacheRows(results),
    centred('', '='),
  ].join('\n');
}
