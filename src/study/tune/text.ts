import { alignColumns, counted, formatShare } from '../../io/text.js';
import { describeSettings, shownFigure } from '../figures.js';
import type { Evaluation } from './evaluation.js';
import type { Goal, Quantity } from './goal.js';
import type { Ranked, TuneResult } from './result.js';

const SHOWN_ROWS = 15;

export const TUNE_LEGEND =
  'Pareto: no other setting that keeps the constraints is as good in every column, and better in one.';

export function labelOf(settings: Evaluation['settings']): string {
  return settings === null ? 'as found' : describeSettings(settings);
}

/** Costs can be far below 1. */
function shown(value: number | null | undefined): string {
  return value && value < 1 ? String(Number(value.toPrecision(3))) : shownFigure(value);
}

export function describeEvaluation(
  { value, missed, failure }: Evaluation,
  { unit }: Quantity,
): string {
  if (failure !== null) return `${failure.kind}. ${failure.message}`;
  return `${shown(value)} ${unit}${missed.length > 0 ? `, but misses ${missed.join(', ')}` : ''}`;
}

function remarks({ stage, pareto, missed, failure, trustworthy }: Ranked): string {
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

export function rankingRows(ranking: readonly Ranked[], { axes }: Goal): string[][] {
  const columns = axes.filter(({ figure }) =>
    ranking.some(({ figures }) => figures[figure] != null),
  );
  const rows = ranking.map((one) => [
    labelOf(one.settings),
    remarks(one),
    ...columns.map(({ figure }) => shown(one.figures[figure])),
  ]);
  return [['setting', '', ...columns.map(({ name, unit }) => `${name} (${unit})`)], ...rows];
}

function describeGain({ gain, unit, winner }: TuneResult): string {
  if (winner?.is_baseline) return 'No setting beat the baseline.';
  if (gain === null) return 'The gain has not been confirmed yet.';
  const change =
    gain.share === null
      ? ''
      : `, ${formatShare(Math.abs(gain.share))} ${gain.share < 0 ? 'worse' : 'better'}`;
  const verdict = gain.confirmed ? 'Confirmed' : 'Not confirmed';
  return `${verdict} by fresh trials of both: ${shown(gain.winner)} against the baseline's ${shown(gain.baseline)} ${unit}${change}. Repeats differed by up to ${formatShare(gain.noise)}.`;
}

/** The answer, in a few sentences. */
export function describeTuning(result: TuneResult): string[] {
  const { winner, unit, ranking, trials, space_size, search } = result;
  const effort = `The ${search} search took ${counted(trials.length, 'trial')}, in a space of ${counted(space_size, 'setting')}.`;
  if (winner === null) return ['No setting had a full trial that kept the constraints.', effort];

  const baseline = ranking.find(({ stage }) => stage === 'baseline');
  const fault =
    baseline?.failure?.kind ??
    (baseline?.missed.length ? `misses ${baseline.missed.join(', ')}` : null);
  return [
    `Best: ${labelOf(winner.settings)}, with ${shown(winner.value)} ${unit}.`,
    describeGain(result),
    ...(fault === null ? [] : [`The baseline is ruled out: ${fault}.`]),
    effort,
    ...(winner.files.length === 0
      ? []
      : [`To use it: ${winner.files.join(', ')} in the study's folder.`]),
  ];
}

export function renderTuning(result: TuneResult, goal: Goal): string {
  const { ranking } = result;
  const listed = ranking.filter(
    (one, at) => at < SHOWN_ROWS || one.pareto || one.stage === 'baseline',
  );
  const rest =
    listed.length < ranking.length
      ? [`The report has the other ${ranking.length - listed.length}.`]
      : [];
  return [
    ...alignColumns(rankingRows(listed, goal), 2),
    ...rest,
    '',
    TUNE_LEGEND,
    ...describeTuning(result),
  ].join('\n');
}
