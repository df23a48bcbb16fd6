/** AIPerf's summary: on the terminal, as CSV and as JSON. */

import { STATUS_CODES } from 'node:http';
import { basename } from 'node:path';
import type { JsonObject } from '../../core/json.js';
import type { RequestRecord } from '../../core/record.js';
import { alignColumns, formatNumber } from '../../io/text.js';
import { optionsToArguments, shellLine, withoutSecrets } from '../../options/command.js';
import { caveatField, pythonCsv } from '../result-files.js';
import { inputConfig } from './config.js';
import { SHOWN_METRICS } from './request-metrics.js';
import type { AiperfResults } from './results.js';
import { CSV_COLUMNS, isTotal, type MetricResult } from './statistics.js';

const SHOWN_COLUMNS = ['avg', 'min', 'max', 'p99', 'p90', 'p50', 'std'];
const SHOWN_TOTALS =
  /^((in|out)put_token_throughput|goodput|request_(throughput|count|error_rate))$/;
const TITLES = {
  generate: 'LLM Metrics',
  embed: 'Embeddings Metrics',
  rank: 'Rankings Metrics',
  transcribe: 'Audio Transcription Metrics',
};

export function aiperfTable({ metrics, settings }: AiperfResults): string {
  const rows = metrics
    .filter(({ tag }) => SHOWN_TOTALS.test(tag) || SHOWN_METRICS.some((it) => it.tag === tag))
    .map(({ header, unit, figures }) => [
      `${header} (${unit})`,
      ...SHOWN_COLUMNS.map((column) => figures[column]).map((figure) =>
        figure === undefined ? 'N/A' : formatNumber(figure, 2),
      ),
    ]);
  const table = alignColumns([['Metric', ...SHOWN_COLUMNS], ...rows]);
  return [TITLES[settings.type.task], ...table].join('\n');
}

/** The order of the rows in AIPerf's CSV files. */
export function byTag(metrics: readonly MetricResult[]): MetricResult[] {
  return metrics.toSorted((one, other) => (one.tag < other.tag ? -1 : 1));
}

export function aiperfCsv({ metrics }: AiperfResults): string {
  const rows = (kept: readonly MetricResult[], columns: readonly string[]) =>
    byTag(kept).map(({ header, unit, figures }) => [
      ['requests', 'count'].includes(unit) ? header : `${header} (${unit})`,
      ...columns.map((column) => figures[column]?.toFixed(2) ?? null),
    ]);
  return pythonCsv([
    ['Metric', ...CSV_COLUMNS],
    ...rows(
      metrics.filter((metric) => !isTotal(metric)),
      CSV_COLUMNS,
    ),
    [],
    ['Metric', 'Value'],
    ...rows(metrics.filter(isTotal), ['avg']),
  ]);
}

export function metricFields(metrics: readonly MetricResult[]): JsonObject {
  return Object.fromEntries(metrics.map(({ tag, unit, figures }) => [tag, { unit, ...figures }]));
}

/** Why a request did not succeed. The type of an HTTP error is the name of its status. */
export function errorDetails({ failure, status }: RequestRecord): JsonObject {
  if (failure === null)
    return { type: 'cancelled', message: 'The run ended before the reply did.' };
  const isHttp = status !== null && failure.kind.startsWith('http-');
  if (!isHttp) return { type: failure.kind, message: failure.message };
  return { code: status, type: STATUS_CODES[status] ?? failure.kind, message: failure.message };
}

function errorSummary({ requests }: AiperfResults): JsonObject[] {
  const errors = new Map<string, { error_details: JsonObject; count: number }>();
  for (const { record } of requests.filter((request) => request.record.outcome === 'failed')) {
    const details = errorDetails(record);
    const key = JSON.stringify(details);
    errors.set(key, { error_details: details, count: (errors.get(key)?.count ?? 0) + 1 });
  }
  return [...errors.values()];
}

export function aiperfJson(results: AiperfResults): JsonObject {
  const { run, options, settings, window } = results;
  const { summary } = run;
  const id = basename(run.folder);
  const command = shellLine(['loadgen', ...optionsToArguments(withoutSecrets(options))]);
  const startMs = Date.parse(summary.started_at ?? '') || 0;
  const scenario = settings.scenario && { scenario: settings.scenario, submission_valid: false };
  return {
    schema_version: '1.4',
    aiperf_version: '0.13.0+loadgen',
    benchmark_id: id,
    ...metricFields(results.metrics),
    input_config: inputConfig(run.plan, settings),
    run_info: {
      benchmark_id: id,
      trial: 0,
      cli_command: command,
      ...scenario,
      ...caveatField(summary),
    },
    was_cancelled: summary.status === 'partial',
    is_complete: summary.status === 'complete',
    error_summary: errorSummary(results),
    start_time: new Date(startMs).toISOString(),
    end_time: new Date(startMs + window.toUs / 1000).toISOString(),
  };
}
