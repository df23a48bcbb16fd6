import { alignColumns, counted, formatShare } from '../../io/text.js';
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
import { describeDoubts, describeSettings } from '../figures.js';
import type { StudyPage } from '../study.js';
import type { Evaluation } from './evaluation.js';
import type { Goal, Quantity } from './goal.js';
import type { RankedSetting, TuneResult } from './result.js';

const SHOWN_ROWS = 15;

const TUNE_LEGEND =
  'Pareto: no other setting that meets the constraints is as good in every column, and better in one.';

export function labelOf(settings: Evaluation['settings']): string {
  return settings === null ? 'as found' : describeSettings(settings);
}

/** Keeps three significant digits below 1, where costs often are. */
function formatValue(value: number | null | undefined): string {
  return value && value < 1 ? String(Number(value.toPrecision(3))) : figure(value);
}

export function describeEvaluation(
  { value, missed, failure }: Evaluation,
  { unit }: Quantity,
): string {
  if (failure !== null) return `${failure.kind}. ${failure.message}`;
  return `${formatValue(value)} ${unit}${missed.length > 0 ? `, but misses ${missed.join(', ')}` : ''}`;
}

function remarks({ stage, pareto, missed, failure, trustworthy }: RankedSetting): string {
  return [
    stage === 'baseline' && 'baseline',
    pareto && 'Pareto',
    failure?.kind,
    missed.length > 0 && `misses ${missed.join(', ')}`,
    stage === 'screen' && 'short trial',
    !trustworthy && 'client-limited',
  ]
    .filter(Boolean)
    .join('; ');
}

function rankingRows(ranking: readonly RankedSetting[], { axes }: Goal): string[][] {
  const columns = axes.filter(({ figure }) =>
    ranking.some(({ figures }) => figures[figure] != null),
  );
  const rows = ranking.map((one) => [
    labelOf(one.settings),
    remarks(one),
    ...columns.map(({ figure }) => formatValue(one.figures[figure])),
  ]);
  return [['setting', '', ...columns.map(({ name, unit }) => `${name} (${unit})`)], ...rows];
}

function describeGain({ gain, unit, winner }: TuneResult): string {
  if (winner?.is_baseline) return 'No setting beat the baseline.';
  if (gain === null) return 'The gain has not been confirmed yet.';
  const direction = (gain.share ?? 0) < 0 ? 'worse' : 'better';
  const change = gain.share === null ? '' : `, ${formatShare(Math.abs(gain.share))} ${direction}`;
  const verdict = gain.confirmed ? 'Confirmed' : 'Not confirmed';
  return `${verdict} by fresh trials of both: ${formatValue(gain.winner)} against the baseline's ${formatValue(gain.baseline)} ${unit}${change}. Repeats differed by up to ${formatShare(gain.noise)}.`;
}

/** A headline, followed by sentences of detail. */
function describeTuning(result: TuneResult): string[] {
  const { winner, unit, ranking, trials, space_size, search } = result;
  const effort = `The ${search} search took ${counted(trials.length, 'trial')}, in a space of ${counted(space_size, 'setting')}.`;
  if (winner === null) return ['No setting had a full trial that met the constraints.', effort];

  const baseline = ranking.find(({ stage }) => stage === 'baseline');
  const missed = baseline?.missed.join(', ');
  const fault = baseline?.failure?.kind ?? (missed ? `misses ${missed}` : null);
  const files = winner.files.join(', ');
  return [
    `Best: ${labelOf(winner.settings)}, with ${formatValue(winner.value)} ${unit}.`,
    describeGain(result),
    ...describeDoubts(result.gate),
    ...(fault === null ? [] : [`The baseline is ruled out: ${fault}.`]),
    effort,
    ...(files === '' ? [] : [`To use it: ${files} in the study's folder.`]),
  ];
}

export function renderTuning(result: TuneResult, goal: Goal): string {
  const listed = result.ranking.filter(
    (one, at) => at < SHOWN_ROWS || one.pareto || one.stage === 'baseline',
  );
  const lines = alignColumns(rankingRows(listed, goal), 2);
  const omitted = result.ranking.length - listed.length;
  if (omitted > 0) lines.push(`The report has the other ${omitted}.`);
  return [...lines, '', TUNE_LEGEND, ...describeTuning(result)].join('\n');
}

function frontChart({ ranking }: TuneResult, x: Quantity, y: Quantity): Content {
  const dots = (name: string, test: (one: RankedSetting) => boolean): ChartSeries => ({
    name,
    style: 'dots',
    points: ranking
      .filter(test)
      .map(({ figures, settings }) => [
        figures[x.figure] ?? Number.NaN,
        figures[y.figure] ?? null,
        { label: labelOf(settings) },
      ]),
  });
  return chart({
    title: `${y.name} against ${x.name}`,
    isTall: true,
    x: { label: x.unit, min: 0 },
    y: { label: y.unit },
    series: [
      dots(
        'meets the constraints',
        (one) => one.feasible && !one.pareto && one.stage !== 'baseline',
      ),
      dots('baseline', ({ stage }) => stage === 'baseline'),
      dots('Pareto front', ({ pareto, stage }) => pareto && stage !== 'baseline'),
      dots('misses a constraint', ({ feasible, stage }) => !feasible && stage !== 'baseline'),
    ],
  });
}

export function tunePage(result: TuneResult, goal: Goal): StudyPage {
  const [headline = '', ...details] = describeTuning(result);
  const [work, latency, cost] = goal.axes;
  const { winner, gain, trials, ranking } = result;
  const header = ['setting', 'stage', 'result'];
  const rows = trials.map((one) => [
    labelOf(one.settings),
    one.stage,
    describeEvaluation(one, goal.objective),
  ]);
  const links = trials.map(({ runs, log }) => [
    runs.map(runLink),
    log !== null && link(log, 'log'),
  ]);
  const answer = [
    callout(
      winner === null ? 'bad' : gain?.confirmed && result.gate.outcome === 'pass' ? 'good' : 'warn',
      headline,
      details,
    ),
    note(winner?.files.map((file) => link(file, file))),
  ];
  const evidence = [
    chartGrid([frontChart(result, work, latency), frontChart(result, work, cost)]),
    section('Ranking', table(rankingRows(ranking, goal), 2), note(TUNE_LEGEND)),
    section('Trials', table(withColumn([header, ...rows], 'runs', links), 4)),
  ];
  return { answer, details: evidence };
}
