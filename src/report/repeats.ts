import type { Summary } from '../core/summary.js';
import { alignColumns, counted, formatNumber } from '../io/text.js';
import { CONFIDENCE } from '../results/analysis/window.js';
import { meanOf, studentT, varianceOf } from '../results/stats/statistics.js';
import { leadingRates } from './overview.js';
import { figure, withoutEmptyColumns } from './tables.js';

const COLUMNS: Readonly<Record<string, (summary: Summary) => number | null | undefined>> = {
  'requests/s': (summary) => leadingRates(summary).throughput.requests_per_s,
  'tokens/s': (summary) => leadingRates(summary).throughput.output_tokens_per_s,
  'items/s': (summary) => leadingRates(summary).throughput.items_per_s,
  'ttft p50': ({ latency_ms }) => latency_ms.ttft?.p50,
  'ttft p99': ({ latency_ms }) => latency_ms.ttft?.p99,
  'tpot p50': ({ latency_ms }) => latency_ms.tpot?.p50,
  'e2e p50': ({ latency_ms }) => latency_ms.e2e?.p50,
};

function marginOfError(values: readonly number[]): number {
  return studentT(CONFIDENCE, values.length - 1) * Math.sqrt(varianceOf(values) / values.length);
}

/** Repeats side by side, with each figure's mean and its 95% confidence interval. */
export function renderRepeats(summaries: readonly Summary[]): string {
  const readers = Object.values(COLUMNS);
  const columns = readers.map((read) => summaries.flatMap((summary) => read(summary) ?? []));
  const rows = summaries.map((summary, index) => [
    `${index + 1}${leadingRates(summary).isSteady ? ' (steady rates)' : ''}`,
    ...readers.map((read) => figure(read(summary))),
    formatNumber(summary.requests.due - summary.requests.succeeded),
  ]);
  const mark = summaries.some(({ simulated }) => simulated) ? 'SIMULATED. ' : '';
  const table = alignColumns(
    withoutEmptyColumns([
      ['Run', ...Object.keys(COLUMNS), 'not ok'],
      ...rows,
      ['mean', ...columns.map((values) => figure(values.length > 0 ? meanOf(values) : null))],
      [
        '± (95%)',
        ...columns.map((values) => figure(values.length > 1 ? marginOfError(values) : null)),
      ],
    ]),
  );
  const title = `${mark}${counted(summaries.length, 'repeat')}, with latencies in ms:`;
  return [title, ...table].join('\n');
}
