/** A summary's tables as rows of text, header first, for the terminal and for HTML alike. */
import {
  type Groups,
  METRICS,
  type Metric,
  type PercentileIntervals,
  type SteadySummary,
  type Summary,
  type TokenTotals,
} from '../core/summary.js';
import { formatFigure, formatNumber, formatShare, printable } from '../io/text.js';

const STATISTICS = ['mean', 'min', 'p50', 'p90', 'p95', 'p99', 'max'] as const;
const LEADING_METRICS = ['ttft', 'tpot', 'e2e'] as const;

export function figure(value: number | null | undefined): string {
  return value === null || value === undefined ? 'n/a' : formatFigure(value);
}

export function cachedShare({ cached, input }: TokenTotals): number | null {
  return cached !== null && input ? cached / input : null;
}

/** False for a metric of output tokens in a run whose replies hold no text. */
export function isMeaningful(metric: string, { generates_text }: Summary): boolean {
  return generates_text !== false || !/^(ttf|tpot|itl)/.test(metric);
}

/** Without reasoning, the time to the answer only repeats TTFT. An earlier release has none. */
export function reportedMetrics({ latency_ms: { ttft, ttfa } }: Summary): Metric[] {
  const isSame = ttfa === undefined || (ttfa?.mean === ttft?.mean && ttfa?.count === ttft?.count);
  const metrics = [...new Set([...LEADING_METRICS, ...METRICS])];
  return metrics.filter((metric) => !isSame || !metric.startsWith('ttfa'));
}

export function latencyRows(summary: Summary): string[][] {
  const { latency_ms } = summary;
  const rows = reportedMetrics(summary).map((metric) => {
    const statistics = latency_ms[metric];
    if (statistics === null) return [metric, 'n/a'];
    const cells = STATISTICS.map((name) => figure(statistics[name]));
    return [metric, ...cells, formatNumber(statistics.count)];
  });
  return [
    ['Latency (ms)', ...STATISTICS, 'samples'],
    ...rows.filter(([metric = '']) => isMeaningful(metric, summary)),
  ];
}

export function steadyRows(
  steady: SteadySummary,
  percentiles: readonly (keyof PercentileIntervals)[],
): string[][] {
  const rows = Object.entries(steady.interval_ms).map(([metric, intervals]) => {
    const statistics = steady.latency_ms[metric as Metric];
    const cells = percentiles.flatMap((name) => {
      const [low, high] = intervals[name];
      const range = high === null ? `${figure(low)} or more` : `${figure(low)} to ${figure(high)}`;
      return [figure(statistics?.[name]), range];
    });
    return [metric, figure(statistics?.mean), ...cells];
  });
  const header = ['Steady (ms)', 'mean', ...percentiles.flatMap((name) => [name, '95% interval'])];
  return [header, ...rows];
}

/** The breakdowns (by model, replica and so on) that have more than one group. */
export function breakdownsOf(summary: Summary): (readonly [title: string, groups: Groups])[] {
  const all = {
    Model: summary.by_model,
    Replica: summary.by_replica,
    Workload: summary.by_workload,
    Stage: summary.by_stage,
    Context: summary.by_context,
    Turn: summary.by_turn,
  };
  return Object.entries(all).flatMap(([title, groups = {}]) =>
    Object.keys(groups).length > 1 ? [[title, groups] as const] : [],
  );
}

/** Leaves out each column in which nothing was measured, such as TTFT for embeddings. */
export function withoutEmptyColumns(table: readonly string[][]): string[][] {
  const rows = table.slice(1);
  const isKept = (column: number): boolean =>
    rows.length === 0 || rows.some((row) => row[column] !== 'n/a');
  return table.map((row) => row.filter((_, column) => isKept(column)));
}

export function groupRows(title: string, groups: Groups, nameWidth: number): string[][] {
  const rows = Object.entries(groups).map(([name, { requests, latency_ms, tokens }]) => {
    const { ttft, tpot, e2e } = latency_ms;
    const cached = cachedShare(tokens);
    return [
      printable(name, nameWidth),
      formatNumber(requests.succeeded),
      formatNumber(requests.failed + requests.cancelled),
      ...[ttft?.p50, ttft?.p99, tpot?.p50, e2e?.p50].map(figure),
      cached === null ? 'n/a' : formatShare(cached),
    ];
  });
  const header = [title, 'ok', 'not ok', 'ttft p50', 'ttft p99', 'tpot p50', 'e2e p50', 'cached'];
  return withoutEmptyColumns([header, ...rows]);
}
