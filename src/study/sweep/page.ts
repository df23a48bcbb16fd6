import { note, section, table } from '../../report/html/blocks.js';
import { type ChartSeries, chart, chartGrid } from '../../report/html/chart.js';
import type { Content } from '../../report/html/markup.js';
import { describeSettings } from '../figures.js';
import { link, runLink, withColumn } from '../page.js';
import type { SweepResult } from './result.js';
import { describeKnees, SWEEP_LEGEND, sweepRows } from './text.js';

const CHARTED: Readonly<Record<string, string>> = {
  e2e_from_due_mean_ms: 'Mean end-to-end latency',
  ttft_from_due_p99_ms: 'TTFT, p99',
  tpot_p50_ms: 'Time per output token, p50',
};

function seriesOf({ points, curves }: SweepResult, figure: string): ChartSeries[] {
  const coordinatesOf = (indexes: readonly number[]): ChartSeries['points'] =>
    indexes.map((index) => {
      const mean = points[index]?.mean ?? {};
      return [mean.requests_per_s ?? Number.NaN, mean[figure] ?? null];
    });
  if (curves.length === 0) {
    return points.map(({ settings }, index) => ({
      name: describeSettings(settings),
      points: coordinatesOf([index]),
      style: 'dots',
    }));
  }
  const lines = curves.map((curve): ChartSeries => {
    const name = describeSettings(curve.settings) || 'measured';
    return { name, points: coordinatesOf(curve.points), style: 'marked' };
  });
  const knees = coordinatesOf(curves.flatMap(({ knee }) => knee ?? []));
  return [...lines, { name: 'knee', points: knees, style: 'dots' }];
}

export function sweepPage(result: SweepResult): Content {
  const charts = Object.entries(CHARTED).map(([figure, title]) =>
    chart({
      title,
      x: { label: 'requests/s served' },
      y: { label: 'ms', log: true },
      series: seriesOf(result, figure),
    }),
  );
  const links = result.points.map(({ runs }) => runs.map(({ folder }) => runLink(folder)));
  return [
    section('Latency against throughput', describeKnees(result).map(note), chartGrid(charts)),
    section(
      'Points',
      table(withColumn(sweepRows(result), 'runs', links)),
      note([SWEEP_LEGEND, ' ', link('sweep.csv', 'sweep.csv')]),
    ),
  ];
}
