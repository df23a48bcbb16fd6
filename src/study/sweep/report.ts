import { groupBy, type JsonObject } from '../../core/json.js';
import { alignColumns, counted, formatFigure, formatShare } from '../../io/text.js';
import { csvLine } from '../../report/csv.js';
import {
  callout,
  link,
  note,
  runLink,
  section,
  table,
  withColumn,
} from '../../report/html/blocks.js';
import { type ChartSeries, chart, chartGrid } from '../../report/html/chart.js';
import type { Content } from '../../report/html/markup.js';
import { figure } from '../../report/tables.js';
import { tokensPerSPerUser } from '../../results/metrics/interactivity.js';
import { describeDoubts, describeSettings, shownValue } from '../figures.js';
import {
  describeCost,
  interactivityColumns,
  interactivitySection,
  PARETO_LEGEND,
} from '../interactivity/report.js';
import type { StudyPage } from '../study.js';
import { byRisingLoad, type SweepPoint, type SweepResult, type SweepRun } from './result.js';

const COLUMNS: Readonly<Record<string, string>> = {
  requests_per_s: 'requests/s',
  output_tokens_per_s: 'tokens/s',
  ttft_from_due_p50_ms: 'ttft p50',
  ttft_from_due_p99_ms: 'ttft p99',
  tpot_p50_ms: 'tpot p50',
  e2e_from_due_p50_ms: 'e2e p50',
  e2e_from_due_p99_ms: 'e2e p99',
};
const COLUMNS_WITHOUT_TEXT: typeof COLUMNS = {
  requests_per_s: 'requests/s',
  items_per_s: 'items/s',
  input_tokens_per_s: 'input tokens/s',
  e2e_from_due_p50_ms: 'e2e p50',
  e2e_from_due_p99_ms: 'e2e p99',
};
const MARKED_CODES = ['client-limited', 'cap-limited', 'server-saturated', 'stragglers'] as const;

const SWEEP_LEGEND =
  'Latencies are in ms, and ttft and e2e count from the due time. ± is the standard deviation over repeats.\n' +
  `"Per user" and "per GPU" are output tokens/s, and cost/M is the cost of a million of them.\n${PARETO_LEGEND}`;

export function describeRun({ figures }: Pick<SweepRun, 'figures'>): string {
  const errors = figures.error_share ? `, ${formatShare(figures.error_share)} errors` : '';
  const latency = figure(figures.e2e_from_due_p99_ms);
  return `${figure(figures.requests_per_s)} requests/s, e2e p99 ${latency} ms${errors}`;
}

function remarks({ runs }: SweepPoint, isKnee: boolean, isPareto: boolean): string {
  const codes = runs.flatMap((run) => run.findings.map(({ code }) => code));
  return [
    isPareto && 'Pareto',
    isKnee && 'knee',
    runs.length === 0 && 'not run',
    runs.some((run) => run.slo_met === false) && 'SLO missed',
    runs.some((run) => run.slo_met && run.gate?.outcome === 'inconclusive') && 'SLO inconclusive',
    ...MARKED_CODES.filter((code) => codes.includes(code)),
  ]
    .filter(Boolean)
    .join(', ');
}

function hasOnlyItems(points: SweepResult['points']): boolean {
  const isMeasured = (name: string): boolean => points.some(({ mean }) => mean[name]);
  return isMeasured('items_per_s') && !isMeasured('output_tokens_per_s');
}

function legendOf({ points }: SweepResult): string {
  if (!hasOnlyItems(points)) return SWEEP_LEGEND;
  return 'Latencies are in ms from the due time. ± is the standard deviation over repeats.';
}

/** A heading, and a row for each point. */
export function sweepRows({ points, curves, operating_points }: SweepResult): string[][] {
  const isBatch = hasOnlyItems(points);
  const columns = isBatch ? COLUMNS_WITHOUT_TEXT : COLUMNS;
  const [headings = [], ...rates] = isBatch ? [] : interactivityColumns(operating_points);
  const names = Object.keys(points[0]?.settings ?? {});
  const rows = points.map((point, index) => {
    const { settings, mean, deviation } = point;
    const figures = Object.keys(columns).map((name) => {
      const spread = deviation[name] ?? null;
      return figure(mean[name]) + (spread === null ? '' : ` ±${formatFigure(spread)}`);
    });
    const errors = typeof mean.error_share === 'number' ? formatShare(mean.error_share) : 'n/a';
    const isKnee = curves.some((curve) => curve.knee === index);
    const values = names.map((name) => shownValue(settings[name]));
    const remark = remarks(point, isKnee, operating_points[index]?.pareto ?? false);
    return [...values, ...figures, errors, ...(rates[index] ?? []), remark];
  });
  return [[...names, ...Object.values(columns), 'errors', ...headings, ''], ...rows];
}

export function describeKnees({ points, curves }: SweepResult): string[] {
  return curves.map(({ settings, knee, no_knee }) => {
    const point = knee === null ? undefined : points[knee];
    if (point === undefined) {
      const where = describeSettings(settings);
      return `No knee${where && ` for ${where}`}: ${no_knee}.`;
    }
    const miss = point.runs.some((run) => run.slo_met === false) ? ' It MISSES an SLO.' : '';
    return `Knee at ${describeSettings(point.settings)}: ${describeRun({ figures: point.mean })}.${miss}`;
  });
}

export function renderSweep(result: SweepResult): string {
  const settingColumns = Object.keys(result.points[0]?.settings ?? {}).length;
  const table = alignColumns(sweepRows(result), settingColumns);
  return [
    ...table,
    '',
    legendOf(result),
    ...describeKnees(result),
    ...describeDoubts(result.gate),
  ].join('\n');
}

/** One row for each run. */
export function sweepCsv({ points, curves, simulated, operating_points }: SweepResult): string {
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
      output_tokens_per_s_per_user: tokensPerSPerUser(figures.tpot_p50_ms),
      pareto: operating_points[index]?.pareto,
    })),
  );
  // Only some points may have a figure, such as those that send media.
  const names = [...new Set(rows.flatMap(Object.keys))];
  const cells = (row: JsonObject): unknown[] => names.map((name) => row[name] ?? null);
  return [names, ...rows.map(cells)].map(csvLine).join('');
}

const KNEE_LEGEND = 'Past the knee, more load adds more latency than throughput.';

const CHARTED: Readonly<Record<string, string>> = {
  e2e_from_due_mean_ms: 'Mean end-to-end latency',
  ttft_from_due_p99_ms: 'TTFT, p99',
  tpot_p50_ms: 'Time per output token, p50',
};

function seriesOf({ points, curves, operating_points }: SweepResult, name: string): ChartSeries[] {
  const labelled = operating_points.map(({ curve, load, ruled_out }, index) => {
    const mean = points[index]?.mean ?? {};
    const isKnee = curves.some(({ knee }) => knee === index);
    const look = { label: isKnee ? `${load} (knee)` : load, isHollow: ruled_out !== null };
    return { curve, at: [mean.requests_per_s ?? Number.NaN, mean[name] ?? null, look] as const };
  });
  const grouped = groupBy(byRisingLoad(points, labelled), ({ curve }) => curve);
  return [...grouped].map(([curve, members]) => ({
    name: curve || 'measured',
    style: 'path',
    points: members.map(({ at }) => at),
  }));
}

/** The usable point with the most throughput, and how many points missed an SLO. */
function answerBox({ points, operating_points, gate }: SweepResult): Content {
  const missed = points.filter(({ runs }) => runs.some((run) => run.slo_met === false)).length;
  const details = [
    missed > 0 && `An SLO was MISSED at ${missed} of ${counted(points.length, 'point')}.`,
    ...describeDoubts(gate),
  ].filter(Boolean);
  const [best] = operating_points
    .map((point, index) => ({ ...point, ...(points[index] as SweepPoint) }))
    .filter(({ ruled_out, mean }) => ruled_out === null && mean.requests_per_s)
    .map((point) => ({
      ...point,
      rank: point.output_tokens_per_s ?? point.mean.items_per_s ?? point.mean.requests_per_s,
    }))
    .sort((one, other) => (other.rank ?? 0) - (one.rank ?? 0));
  if (best === undefined) return callout('bad', 'No point is usable: the table says why.', details);

  const { output_tokens_per_s: tokens, output_tokens_per_s_per_user: perUser } = best;
  const cost = best.cost_per_million_output_tokens;
  const figures = [
    `${figure(best.mean.requests_per_s)} requests/s`,
    best.mean.items_per_s && `${figure(best.mean.items_per_s)} items/s`,
    tokens && `${figure(tokens)} output tokens/s`,
    perUser && `${figure(perUser)} tokens/s per user`,
    cost && `a cost of ${describeCost(cost)} per million output tokens`,
  ];
  const where = [best.load, best.curve].filter(Boolean).join(', ');
  const headline = `Of the usable points, throughput was highest at ${where}: ${figures.filter(Boolean).join(', ')}.`;
  return callout(details.length > 0 ? 'warn' : 'neutral', headline, details);
}

export function sweepPage(result: SweepResult): StudyPage {
  const { points, label } = result;
  const operating_points = result.operating_points.map((point) => ({
    ...point,
    curve: [label, point.curve].filter(Boolean).join(', '),
  }));
  const charts = Object.entries(CHARTED).map(([name, title]) =>
    chart({
      title,
      x: { label: 'requests/s served' },
      y: { label: 'ms', log: true },
      series: seriesOf({ ...result, operating_points }, name),
    }),
  );
  const knees = result.curves.length > 0 && [KNEE_LEGEND, ...describeKnees(result)].map(note);
  const links = points.map(({ runs }) => runs.map(({ folder }) => runLink(folder)));
  return {
    answer: answerBox(result),
    details: [
      interactivitySection(byRisingLoad(points, operating_points)),
      section('Latency against throughput', knees, chartGrid(charts)),
      section(
        'Points',
        table(withColumn(sweepRows(result), 'runs', links)),
        note([legendOf(result), ' ', link('sweep.csv', 'sweep.csv')]),
      ),
    ],
  };
}
