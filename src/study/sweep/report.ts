import { alignColumns, formatFigure, formatShare } from '../../io/text.js';
import { csvLine } from '../../report/csv.js';
import { link, note, runLink, section, table, withColumn } from '../../report/html/blocks.js';
import { type ChartSeries, chart, chartGrid } from '../../report/html/chart.js';
import type { Content } from '../../report/html/markup.js';
import { figure } from '../../report/tables.js';
import { describeDoubts, describeSettings, shownValue } from '../figures.js';
import type { SweepPoint, SweepResult, SweepRun } from './result.js';

const COLUMNS: Readonly<Record<string, string>> = {
  requests_per_s: 'requests/s',
  output_tokens_per_s: 'tokens/s',
  ttft_from_due_p50_ms: 'ttft p50',
  ttft_from_due_p99_ms: 'ttft p99',
  tpot_p50_ms: 'tpot p50',
  e2e_from_due_p50_ms: 'e2e p50',
  e2e_from_due_p99_ms: 'e2e p99',
};
const MARKED_CODES = ['client-limited', 'cap-limited', 'server-saturated', 'stragglers'] as const;

const SWEEP_LEGEND =
  'Latencies are in ms, and ttft and e2e count from the due time. ± is the standard deviation over repeats.';

export function describeRun({ figures }: Pick<SweepRun, 'figures'>): string {
  const errors = figures.error_share ? `, ${formatShare(figures.error_share)} errors` : '';
  const latency = figure(figures.e2e_from_due_p99_ms);
  return `${figure(figures.requests_per_s)} requests/s, e2e p99 ${latency} ms${errors}`;
}

function remarks({ runs }: SweepPoint, isKnee: boolean): string {
  const codes = runs.flatMap((run) => run.findings.map(({ code }) => code));
  return [
    isKnee && 'knee',
    runs.length === 0 && 'not run',
    runs.some((run) => run.slo_met === false) && 'SLO missed',
    runs.some((run) => run.slo_met && run.gate?.outcome === 'inconclusive') && 'SLO inconclusive',
    ...MARKED_CODES.filter((code) => codes.includes(code)),
  ]
    .filter(Boolean)
    .join(', ');
}

/** A heading, and a row for each point. */
export function sweepRows({ points, curves }: SweepResult): string[][] {
  const names = Object.keys(points[0]?.settings ?? {});
  const rows = points.map((point, index) => {
    const { settings, mean, deviation } = point;
    const figures = Object.keys(COLUMNS).map((name) => {
      const spread = deviation[name] ?? null;
      return figure(mean[name]) + (spread === null ? '' : ` ±${formatFigure(spread)}`);
    });
    const errors = typeof mean.error_share === 'number' ? formatShare(mean.error_share) : 'n/a';
    const isKnee = curves.some((curve) => curve.knee === index);
    const values = names.map((name) => shownValue(settings[name]));
    return [...values, ...figures, errors, remarks(point, isKnee)];
  });
  return [[...names, ...Object.values(COLUMNS), 'errors', ''], ...rows];
}

export function describeKnees({ points, curves }: SweepResult): string[] {
  return curves.map(({ settings, knee, no_knee }) => {
    const point = knee === null ? undefined : points[knee];
    if (point === undefined) {
      const where = describeSettings(settings);
      return `No knee${where && ` for ${where}`}: ${no_knee}.`;
    }
    return `Knee at ${describeSettings(point.settings)}: ${describeRun({ figures: point.mean })}.`;
  });
}

export function renderSweep(result: SweepResult): string {
  const settingColumns = Object.keys(result.points[0]?.settings ?? {}).length;
  const table = alignColumns(sweepRows(result), settingColumns);
  return [
    ...table,
    '',
    SWEEP_LEGEND,
    ...describeKnees(result),
    ...describeDoubts(result.gate),
  ].join('\n');
}

/** One row for each run. */
export function sweepCsv({ points, curves, simulated }: SweepResult): string {
  const rows = points.flatMap(({ settings, runs }, index) =>
    runs.map(({ figures, slo_met, trustworthy, folder }, repeat) => ({
      ...settings,
      repeat: repeat + 1,
      ...figures,
      slo_met,
      trustworthy,
      knee: curves.some((curve) => curve.knee === index),
      simulated,
      folder,
    })),
  );
  return [Object.keys(rows[0] ?? {}), ...rows.map(Object.values)].map(csvLine).join('');
}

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
    describeDoubts(result.gate).map(note),
    section('Latency against throughput', describeKnees(result).map(note), chartGrid(charts)),
    section(
      'Points',
      table(withColumn(sweepRows(result), 'runs', links)),
      note([SWEEP_LEGEND, ' ', link('sweep.csv', 'sweep.csv')]),
    ),
  ];
}
