/** The throughput-interactivity chart, the cost chart beside it, and their columns in a table. */
import { groupBy } from '../../core/json.js';
import { note, section } from '../../report/html/blocks.js';
import { type ChartSeries, chart, chartGrid, GREY } from '../../report/html/chart.js';
import type { Content } from '../../report/html/markup.js';
import { smallFigure } from '../../report/overview.js';
import { figure } from '../../report/tables.js';
import { type OperatingPoint, type ThroughputFigure, throughputFigure } from './points.js';

const PER_USER = 'output_tokens_per_s_per_user';
const COST = 'cost_per_million_output_tokens';
const X_AXIS = { label: 'output tokens/s per user (1,000 ÷ median TPOT in ms)', min: 0 };

export const THROUGHPUT_UNITS: Readonly<Record<ThroughputFigure, string>> = {
  output_tokens_per_s: 'output tokens/s',
  output_tokens_per_s_per_gpu: 'output tokens/s per GPU',
};

export const PARETO_LEGEND =
  'Pareto: no usable point of the same workload gives both more throughput and more tokens/s per user.';

type Figure = ThroughputFigure | typeof COST;

function coordinates(points: readonly OperatingPoint[], y: Figure): ChartSeries['points'] {
  return points.map((point) => [point[PER_USER] ?? Number.NaN, point[y]]);
}

function curveSeries(points: readonly OperatingPoint[], y: Figure): ChartSeries[] {
  const curves = groupBy(points, ({ curve }) => curve);
  return [...curves].map(([name, members], colour) => ({
    name: name || 'measured',
    colour,
    style: 'path',
    points: members.map((point) => [
      point[PER_USER] ?? Number.NaN,
      point[y],
      { label: point.load, isHollow: point.ruled_out !== null },
    ]),
  }));
}

function frontSeries(points: readonly OperatingPoint[], y: Figure): ChartSeries[] {
  const front = points
    .filter(({ pareto }) => pareto)
    .sort((one, other) => (one[PER_USER] ?? 0) - (other[PER_USER] ?? 0));
  const fronts = groupBy(front, ({ workload }) => workload);
  return [...fronts].map(([workload, members]) => ({
    name: fronts.size > 1 ? `Pareto front, ${workload}` : 'Pareto front',
    colour: GREY,
    style: 'highlight',
    points: coordinates(members, y),
  }));
}

/** Each curve's points must be in order of load. */
export function interactivitySection(points: readonly OperatingPoint[]): Content {
  const title = 'Throughput against speed per user';
  if (points.every((point) => !point.output_tokens_per_s)) return null;
  if (points.every((point) => point[PER_USER] === null)) {
    return section(title, note('There is no chart, because no point has a time per output token.'));
  }

  const throughput = throughputFigure(points);
  const isPerGpu = throughput === 'output_tokens_per_s_per_gpu';
  const reasons = [...new Set(points.flatMap((point) => point.ruled_out ?? []))];
  const unpriced = points.filter((point) => point.output_tokens_per_s && point[COST] === null);
  const legend = [
    'Each point is one load. More load gives more throughput, and slows each reply.',
    PARETO_LEGEND,
    reasons.length > 0 && `A hollow point is not usable (${reasons.join(', ')}).`,
    !isPerGpu && 'Throughput is that of the whole server; --gpus gives it per GPU.',
    unpriced.length > 0 && 'A cost needs --gpus and --gpu-price.',
  ];
  const charts = [
    chart({
      title: `${isPerGpu ? 'Throughput per GPU' : 'Throughput'}: up and right is better`,
      isTall: true,
      x: X_AXIS,
      y: { label: THROUGHPUT_UNITS[throughput] },
      series: [...curveSeries(points, throughput), ...frontSeries(points, throughput)],
    }),
    chart({
      title: 'Cost: down and right is better',
      isTall: true,
      x: X_AXIS,
      y: { label: 'cost per million output tokens' },
      series: curveSeries(points, COST),
    }),
  ];
  return section(title, note(legend.filter(Boolean).join(' ')), chartGrid(charts));
}

export function describeCost(cost: number | null | undefined): string {
  return typeof cost === 'number' ? smallFigure(cost) : 'n/a';
}

/** A heading, and a row for each point. A column that no point has is left out. */
export function interactivityColumns(points: readonly OperatingPoint[]): string[][] {
  const columns = [
    { name: PER_USER, heading: 'per user', show: figure },
    { name: 'output_tokens_per_s_per_gpu', heading: 'per GPU', show: figure },
    { name: COST, heading: 'cost/M', show: describeCost },
  ] as const;
  const shown = columns.filter(({ name }) => points.some((point) => point[name] !== null));
  const rows = points.map((point) => shown.map(({ name, show }) => show(point[name])));
  return [shown.map(({ heading }) => heading), ...rows];
}
